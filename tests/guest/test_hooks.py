"""The hooks in scripts that never import TensorFlow."""

import subprocess
import sys

import pytest

from pairun.runtimes.guest import stage_guest


def test_a_script_without_tensorflow_loads_none_of_its_patches(site):
    outcome = site.run(
        """
        import importlib.util, sys

        assert importlib.util.find_spec("tensor" + "flow").origin.endswith("__init__.py")
        loaded = [name for name in sys.modules if name.startswith(("tensor" + "flow", "numpy", "_pairun.watching"))]
        assert not loaded, loaded
        """
    )
    assert outcome.status == 0, outcome.log


def test_a_trapped_signal_is_reported_and_the_script_sees_its_own_handler(site):
    outcome = site.run(
        """
        import os, signal

        report = __import__("_pairun.protocol.report").protocol.report
        seen = []
        report.Reporter.event = lambda self, fact: seen.append(fact)

        def handler(number, frame):
            seen.append("handled")

        for number in (signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, handler)
            assert signal.getsignal(number) is handler
            signal.raise_signal(number)
        assert seen == [{"kind": "signalled", "signal": 15}, "handled", "handled"], seen

        if not os.fork():
            signal.raise_signal(signal.SIGTERM)
            os._exit(len(seen))
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 4, "a helper's signal is not the task's"
        assert signal.signal(signal.SIGTERM, signal.SIG_DFL) is handler
        """
    )
    assert outcome.status == 0, outcome.log


@pytest.mark.parametrize(("arguments", "status"), [("--log_dir=mine", 0), ("--log_dir=mine --typo=1", 1)])
def test_absl_ignores_injected_flags_but_not_the_users(site, arguments, status):
    outcome = site.run(
        """
        from absl import app, flags

        flags.DEFINE_string("log_dir", "", "")
        flags.DEFINE_string("job_name", "", "")
        app.run(lambda argv: print("got", flags.FLAGS.log_dir, flags.FLAGS.job_name))
        """,
        cluster='{"worker":{"count":1}}',
        userDefinedParameters=arguments,
    )
    assert outcome.status == status
    assert ("Unknown command line flag 'typo'" if status else "got mine worker") in outcome.log


def test_the_jobs_own_module_wins_over_pais(site):
    outcome = site.run(
        """
        with open("paiio.py", "w") as file:
            file.write("MINE = True")
        assert __import__("paiio").MINE
        """
    )
    assert outcome.status == 0, outcome.log


@pytest.mark.parametrize("environment", [{}, {"PAIRUN_RUN_DIR": "/nonexistent"}])
@pytest.mark.parametrize("old", [False, True])
def test_another_interpreter_keeps_its_own_sitecustomize(tmp_path, request, environment, old):
    (tmp_path / "sitecustomize.py").write_text("THEIRS = 1")
    path = f"{stage_guest(str(tmp_path))}:{tmp_path}"
    python = request.getfixturevalue("tf112_py27") if old else sys.executable
    code = "import sys, sitecustomize, _pairun; sys.stdout.write(str(sitecustomize.THEIRS))"
    result = subprocess.run([python, "-c", code], env={"PYTHONPATH": path, **environment}, capture_output=True)
    assert (result.stdout, result.stderr) == (b"1", b"")
