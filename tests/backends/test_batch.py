"""Whole jobs on Slurm and on LSF's stand-ins, for what only batch schedulers do."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.scheduler import PROBE, probed, role, write_profile
from tests.support.site import wait_for

pytestmark = pytest.mark.system


@pytest.fixture(params=["slurm", "lsf"])
def batch(request):
    return request.getfixturevalue(f"{request.param}_site")


TRAPPING_SCORER = """
    import signal, sys, time
    import common_io

    writer = common_io.table.TableWriter("odps://p/tables/scores")

    def finish(number, frame):
        writer.close()
        sys.exit(0)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, finish)
    writer.write([(2,)], (0,))
    print("half-way")
    time.sleep(1000)
"""


@pytest.mark.parametrize(
    ("backend", "command", "reason"),
    [
        ("slurm", ["scancel"], "preempted"),
        ("slurm", ["scancel", "--batch", "--signal=USR1"], "timeout"),
        ("lsf", ["bkill"], "preempted"),
        ("lsf", ["bkill", "-s", "USR2"], "timeout"),
    ],
)
def test_exiting_0_on_the_schedulers_signal_is_no_success(request, backend, command, reason):
    site = request.getfixturevalue(f"{backend}_site")
    table = site.make_table("p.scores", {"id": [1]})
    job = site.start(TRAPPING_SCORER, cluster={"worker": role(1)}, outputs=table, enableDynamicCluster="true")
    job.wait_for_log("half-way")
    site.scheduler.run(*command, site.scheduler.id_of(site.status()["id"]))
    outcome = job.wait()
    assert (outcome.status, outcome.json["state"], outcome.json["reason"]) == (1, "failed", reason), outcome
    assert site.rows(table) == [(1,)]
    wait_for(lambda: not site.scheduler.processes())


def test_a_lost_host_is_named_and_the_secret_is_shown_nowhere(batch):
    job = batch.start("import time; print('asleep'); time.sleep(1000)", cluster={"worker": role(2, cpu=500)})
    for task in ("worker-0", "worker-1"):
        job.wait_for_log(f"[{task}] asleep")
    agents = [each for each in batch.scheduler.processes("batch.agent") if each.cmdline()[0] == sys.executable]
    secret = agents[0].environ()["PAIRUN_SECRET"]
    assert not batch.scheduler.processes(secret)

    victim = agents[-1].environ()
    agents[-1].send_signal(signal.SIGKILL)
    outcome = job.wait()
    assert (outcome.status, outcome.json["reason"]) == (1, "lost"), outcome
    name = victim.get("SLURMD_NODENAME") or victim["STAND_IN_HOST"]
    assert outcome.json["message"] == f"host {name} was lost, and with it {outcome.json['root_cause']}"
    wait_for(lambda: not batch.scheduler.processes())
    assert not [path for path in batch.root.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_a_profile_gives_tasks_their_environment_and_leaves_pairuns_alone(batch):
    """The module's PYTHONPATH would break pairun's data service. The home's name would trip a careless script."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", batch.root / "env"], check=True)
    batch.write("module/pyarrow.py", "raise ImportError('the module has leaked')")
    batch.write("module/site_package.py", "")
    module = f'module() {{ export LOADED="$*" PYTHONPATH={batch.root}/module CUDA_VISIBLE_DEVICES=9; }}'
    write_profile(
        batch, setup=[module], modules=["cuda/12"], venv=str(batch.root / "env"), env={"NOTE": "$HOME 'as is'"}
    )
    table = batch.make_table("p.t", {"id": [1]})
    batch.env.update(PAIRUN_HOME=str(batch.root / "it's 100%j $x"), PAIRUN_WAREHOUSE=batch.settings.warehouse)
    outcome = batch.run("import site_package" + PROBE, cluster={"worker": role(2)}, outputs=table)
    for seen in probed(outcome).values():
        assert seen["python"] == str(batch.root / "env/bin/python")
        assert (seen["LOADED"], seen["NOTE"], seen["CUDA_VISIBLE_DEVICES"]) == ("load cuda/12", "$HOME 'as is'", "")


def test_a_launcher_that_fails_ends_the_job_with_its_words(batch):
    for name in ("srun", "blaunch"):
        batch.write(f"broken/{name}", "#!/bin/sh\necho 'no credential for this node' >&2; exit 3").chmod(0o755)
    path = f"{batch.root}/broken:{batch.env['PATH']}"
    outcome = batch.run("pass", cluster={"worker": role(2)}, env={"PATH": path})
    assert outcome.status == 1 and "ended with status 3 before the host of worker-" in outcome.json["message"], outcome
    assert "no credential for this node" in outcome.json["message"]


@pytest.mark.parametrize(("backend", "program"), [("slurm", "sbatch"), ("lsf", "bsub")])
def test_only_a_real_run_needs_the_scheduler(site, backend, program):
    command = [*site.command("pass"), "--backend", backend]
    no_scheduler = {"PATH": os.devnull}
    shown = json.loads(site.pairun(*command, "--dry-run", "--json", env=no_scheduler, check=0).stdout)
    assert shown["backend"] == backend and f"\n{program} " in shown["submission"]
    assert not (site.root / "home/jobs").exists()
    assert f"{program} cannot be run" in site.pairun(*command, env=no_scheduler, check=2).stderr
    assert "needs an allocation" in site.pairun(*command, "--in-allocation", check=2).stderr


@pytest.mark.parametrize(("backend", "program"), [("slurm", "sbatch"), ("lsf", "bsub")])
def test_a_dry_run_shows_exactly_what_is_sent(site, backend, program):
    """The scheduler here records what it gets, and gives an answer that cannot be read."""
    recorder = f'#!/bin/sh\n{{ echo "$0" "$PWD"; printf "%s\\n" "$@"; cat; }} >>{site.root}/sent; echo busy'
    for name in (program, "scancel", "bkill"):
        site.write(f"bin/{name}", recorder).chmod(0o755)
    site.env["PATH"] = f"{site.root}/bin:{site.env['PATH']}"
    write_profile(site, queue="a b", arguments=["$(touch pwned)"], setup=": '\nSCRIPT\n'")
    command = [*site.command("pass", jobName="x`touch pwned`[1-9]"), "--backend", backend]

    shown = json.loads(site.pairun(*command, "--dry-run", "--json", check=0).stdout)
    example_id = shown["tasks"][0]["environment"]["PAIRUN_JOB_ID"]
    assert (
        "refused the job:\n  busy\n  it was asked for 1 host with 6 cores, 30" in site.pairun(*command, check=2).stderr
    )
    job_id, sent = site.status()["id"], (site.root / "sent").read_text()
    (site.root / "sent").unlink()
    subprocess.run(["sh", "-ec", shown["submission"].replace(example_id, job_id)], env=site.env, check=True)
    submission = (site.root / "sent").read_text()
    assert sent.startswith(submission) and not list(site.root.rglob("pwned"))
    assert f"x_touch_pwned_1-9-{job_id}" in sent.removeprefix(submission)  # withdrawn, in case it was taken after all


def test_a_job_that_ran_though_its_submission_seemed_to_fail_is_followed(batch):
    table = batch.make_table("p.t", {"id": [1]})
    for name in ("sbatch", "bsub"):
        wrapper = f"""\
            #!/bin/sh
            PATH=${{PATH#*:}}; {name} "$@" > /dev/null
            while [ ! -e began.json ]; do sleep 0.1; done
            echo "no reply from the controller" >&2; exit 1
        """
        batch.write(f"lossy/{name}", wrapper).chmod(0o755)
    script = "import common_io\nwith common_io.table.TableWriter('odps://p/tables/t') as w: w.write([(2,)], [0])"
    env = {"PATH": f"{batch.root}/lossy:{batch.env['PATH']}"}
    outcome = batch.run(script, cluster={"worker": role(1)}, outputs=table, env=env)
    assert (outcome.status, batch.status()["state"], batch.rows(table)) == (0, "succeeded", [(2,)]), outcome


def test_a_checkpoint_folder_that_a_host_does_not_share_is_refused(slurm_site):
    folder = slurm_site.root / "checkpoints"
    hide = f'mount -t tmpfs none {folder}; exec "$@"'
    wrapper = f"""\
        #!/bin/bash
        PATH=${{PATH#*:}}; while [[ $1 == --* ]]; do options+=("$1"); shift; done
        exec srun "${{options[@]}}" unshare --mount sh -c '{hide}' sh "$@"
    """
    slurm_site.write("apart/srun", wrapper).chmod(0o755)
    job = {"script": "print('it ran')", "cluster": {"worker": role(2)}, "checkpointDir": folder}
    assert slurm_site.run(**job).status == 0 and list(folder.iterdir()) == []
    outcome = slurm_site.run(**job, env={"PATH": f"{slurm_site.root}/apart:{slurm_site.env['PATH']}"})
    assert f"does not share {folder}" in outcome.json["message"] and "it ran" not in outcome.log


def test_a_profiles_own_memory_option_runs_on_slurm(slurm_site):
    write_profile(slurm_site, backend="slurm", arguments=["--mem=600"])
    assert slurm_site.run("pass", cluster={"worker": role(2)}).status == 0


def test_a_job_that_lsf_stops_and_resumes_goes_on(lsf_site):
    script = f"import os, time\nprint('began')\nwhile not os.path.exists('{lsf_site.root}/go'): time.sleep(0.1)"
    env = {"PAIRUN_HOST_TIMEOUT_SECONDS": "4"}
    job = lsf_site.start(script, cluster={"worker": role(2)}, maxHungTimeBeforeGCInSeconds=5, env=env)
    job.wait_for_log("[worker-1] began")
    scheduler_id = lsf_site.scheduler.id_of(lsf_site.status()["id"])
    lsf_site.scheduler.run("bkill", "-s", "TSTP", scheduler_id)
    time.sleep(7)
    lsf_site.write("go", "")
    lsf_site.scheduler.run("bkill", "-s", "CONT", scheduler_id)
    assert job.wait().status == 0, job.log
