import shlex

import pytest

from pairun.base.feedback import Feedback
from pairun.job.build import build_job
from pairun.job.model import Role
from pairun.language.argv import parse_argv
from pairun.language.text import parse_text
from pairun.report.fit import fit_request
from tests.support.past_jobs import PastJob

CLUSTER = '{"ps":{"count":1},"worker":{"count":2,"memory":8000}}'


def pasted(fit, site):
    """The cluster that the suggestion gives, which is the same in a shell and in the console."""
    command = f"-name tensorflow -Dscript=/main.py {fit.parameters}"
    statements = (parse_argv(shlex.split(command)), parse_text(f"pai {command};")[0])
    in_shell, in_console = (build_job(each, site.settings, Feedback()).cluster for each in statements)
    assert in_shell == in_console
    return in_shell


def test_each_role_fits_its_busiest_task_with_headroom(site):
    job = PastJob(site.settings, cluster=CLUSTER)
    job.run("ps-0", cpu=0.1, memory_mb=20)
    job.run("worker-0", cpu=lambda at: 16 if at == 1 else 1, memory_mb=lambda at: 3000 if at == 30 else 500, gpu=80)
    job.run("worker-1", cpu=2.1, gpu=0)
    assert pasted(fit_request(job.end()), site) == {"ps": Role(1, 50, 0, 200), "worker": Role(2, 300, 100, 3800)}


def test_a_standalone_job_gets_its_own_parameters_and_a_peak_between_samples_counts(site):
    job = PastJob(site.settings)
    job.start(0, "worker-0")
    job.sample(range(1, 60), "worker-0")
    job.exit(60, "worker-0", peak=4000)
    fit = fit_request(job.end())
    assert "-Dcluster" not in fit.parameters
    assert pasted(fit, site) == {"worker": Role(1, 150, 0, 5000)}
    assert "given no GPU" in " ".join(fit.notes)


@pytest.mark.parametrize(("peak", "fitted"), [(8100, 16200), (1500, 8000)], ids=["its limit", "the machine's"])
def test_a_task_killed_for_memory_never_gets_less_even_if_it_was_never_sampled(site, peak, fitted):
    job = PastJob(site.settings, cluster=CLUSTER)
    job.start(0, "worker-1")
    job.exit(1, "worker-1", peak=peak, reason="oom", message="worker-1 ran out of memory")
    fit = fit_request(job.end(1, "failed", reason="oom", root_cause="worker-1"))
    assert pasted(fit, site) == {"ps": Role(1, 600, 0, 30000), "worker": Role(2, 600, 100, fitted)}
    assert "true need is unknown" in fit.notes[0]


def test_a_job_that_its_scheduler_killed_for_memory_gets_more_than_it_asked_for(site):
    job = PastJob(site.settings, memRequired="4000")
    job.start(0, "worker-0")
    job.sample(range(1, 60), "worker-0", memory_mb=300)
    assert pasted(fit_request(job.end(60, "failed", reason="oom")), site)["worker"].memory == 8000


def test_a_job_too_short_to_sample_gets_no_suggestion(site):
    job = PastJob(site.settings)
    job.run("worker-0", seconds=2, memory_mb=5)
    fit = fit_request(job.end(2))
    assert fit.parameters is None
    assert "too briefly" in fit.notes[0]


@pytest.mark.parametrize(
    ("utilisation", "state", "gpu"),
    [
        (0, "succeeded", 0),
        (0, "cancelled", 200),
        (None, "succeeded", 200),
        (lambda at: 5 if at == 9 else 0, "succeeded", 200),
    ],
)
def test_a_gpu_is_dropped_only_if_it_was_seen_idle_to_the_end(site, utilisation, state, gpu):
    job = PastJob(site.settings, gpuRequired="200")
    job.run("worker-0", gpu=utilisation)
    assert pasted(fit_request(job.end(60, state)), site)["worker"].gpu == gpu
