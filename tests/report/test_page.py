"""The page as `pairun report` writes it and as Chromium shows it."""

import os
import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.past_jobs import PastJob
from tests.support.plain_jobs import cluster
from tests.support.site import wait_for

pytestmark = pytest.mark.system

MARKUP = "</pre></title>\"'><script>document.title='ran'</script><img src=missing.png><b id=injected>{{7*7}}"
SAMPLE_OFTEN = {"PAIRUN_WAIT_GRACE_SECONDS": "1"}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on PATH; on Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def report(site, browser):
    """Opens the report of some jobs, and holds it to what is true of every report."""
    context = browser.new_context(offline=True)

    def open_report(*ids):
        path = site.root / "report.html"
        site.pairun("report", *ids, "-o", path, check=0)
        page, requests, complaints = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.locator("script, img, #injected").count() == 0
        for width in (400, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_report
    context.close()


def text(page, selector):
    return "\n".join(page.locator(selector).all_text_contents())


def await_samples(site, task, attempt=1, count=3):
    def enough():
        lines = "".join(path.read_text() for path in site.root.glob("home/jobs/*/samples.jsonl"))
        return lines.count(f'"task": "{task}", "attempt": {attempt}') >= count

    wait_for(enough)


def test_a_job_with_a_killed_worker_while_it_runs_and_afterwards(site, marks, report):
    script = marks.script(f"""
        held = b"x" * 300 * 2**20
        print({MARKUP!r}, FLAGS["password"], flush=True)
        if (INDEX, ATTEMPT) == (1, 1):
            die()
        mark(TASK)
        await_mark("finish")
    """)
    arguments = f"--password=hunter2222 {shlex.quote('--note=' + MARKUP)}"
    params = {"cluster": cluster(2, cpu=100_000), "enableDynamicCluster": True, "userDefinedParameters": arguments}
    job = site.start(script, env=SAMPLE_OFTEN, jobName=MARKUP, **params)
    assert marks["worker-0"] and marks["worker-1"]
    await_samples(site, "worker-1", attempt=2)
    page = report("last")
    assert (text(page, "header .state"), page.locator(".bar.running").count()) == ("running", 2)

    marks.set("finish")
    assert job.wait().status == 0
    page = report("last")
    assert text(page, "h1") == MARKUP
    assert page.title().startswith(MARKUP)
    assert "<img src=missing.png>" in text(page, ".command pre")
    assert text(page, ".logs pre").split("\n") == [f"{MARKUP} ***"] * 3
    assert "hunter2222" not in page.content()
    assert "worker-1, attempt 1, was killed by SIGKILL" in text(page, ".endings")
    killed, replacement = (bar.bounding_box() for bar in page.locator(".lane").nth(1).locator(".bar").all())
    assert killed["x"] < replacement["x"]
    assert page.locator(".use .cpu svg, .use .memory_mb svg").count() == 4
    assert "Threads were scaled" in text(page, ".fit")

    again = site.pairun("rerun", "last", *shlex.split(text(page, ".paste")), check=0).stderr
    assert "out of memory" not in again
    assert text(report(job.wait().json["id"], "last"), ".differences th[scope=row]") == "-Dcluster"


def test_a_job_that_ran_out_of_memory_leads_with_that_and_its_suggestion_works(site, report):
    script = "import time; held = b'x' * 150 * 2**20; time.sleep(2)"
    assert site.run(script, memRequired=100, gpuRequired=0).json["reason"] == "oom"
    page = report("last")
    assert "worker-0 ran out of memory" in text(page, "section:first-of-type")
    site.pairun("rerun", "last", *shlex.split(text(page, ".paste")), check=0)


def test_a_job_of_pairun_train_has_its_own_command_and_no_memory_limit(site, marks, report):
    script = site.write("my model.py", marks.script("sleep_for_ever()"))
    site.pairun("train", "-p", "0", "--detach", script, "--", "--token", "hunter2222", check=0, env=SAMPLE_OFTEN)
    try:
        await_samples(site, "worker-0")
    finally:
        site.pairun("kill", "last", check=0)
    page = report("last")
    assert text(page, "header .state") == "cancelled"
    assert text(page, ".command pre") == f"pairun train -p 0 -c 1 '{script}' -- --token '***'"
    assert "no limit" in text(page, ".fit")
    assert " of " not in text(page, ".use .memory_mb")


def test_pending_lost_and_finished_jobs_are_compared(site, report):
    fast, lost, pending = (PastJob(site.settings, tags=tags) for tags in ("fast", MARKUP, ""))
    fast.run("worker-0", steps_per_second=40, gpu=90)
    fast.end()
    lost.start(0, "worker-0")
    lost.sample(range(1, 121), "worker-0", steps_per_second=20, gpu=None)
    pending.folder.lock()
    try:
        page = report(fast.id, lost.id, pending.id, fast.id)
        assert "No task has started" in text(report(pending.id), ".fit")
    finally:
        pending.folder.unlock()
    assert page.locator("summary .state").all_text_contents() == ["succeeded", "failed", "pending"]
    assert page.locator(".differences tr:not(:first-child) > *").all_text_contents() == ["-Dtags", "fast", MARKUP, "–"]
    for words in ("2.00 times the first", "supervisor was killed", "40/s", "20/s", "90%"):
        assert words in text(page, ".outcomes")
    widths = [path.bounding_box()["width"] for path in page.locator("figure").first.locator("path").all()[:2]]
    assert widths[1] / widths[0] == pytest.approx(2, abs=0.1)
    assert "could not be read" in text(page, f"#job-{lost.id} .use")


def test_a_night_of_hundreds_of_tasks_makes_a_small_page_that_keeps_the_culprit(site, report):
    job = PastJob(site.settings, cluster='{"worker":{"count":300}}')
    night = 12 * 3600
    noisy = dict.fromkeys(("cpu", "memory_mb", "gpu", "steps_per_second", "rows_per_second"), lambda at: at * 7919 % 97)
    for number in range(300):
        job.start(0, f"worker-{number}")
        job.sample(range(0, night, 360), f"worker-{number}", **noisy)
        job.folder.append(job.folder.log_path(f"worker-{number}", 1), "loss 0.25 " * 20 + "\n" + "step\n" * 5000)
    for at in range(0, night, 30):
        job.event(at, "checkpoint", task="worker-0", attempt=1)
        job.event(at, "notice", text=f"notice {at}")
    job.folder.append(job.folder.log_path("worker-299", 1), "the last words\n")
    job.exit(night, "worker-299", reason="error", message="worker-299 exited with status 1")
    job.end(night, "failed", root_cause="worker-299")
    page = report(job.id)
    assert os.path.getsize(site.root / "report.html") < 1_000_000
    assert "256 of 300 tasks" in text(page, ".timeline")
    assert "worker-299" in text(page, ".use th")
    assert text(page, ".logs details[open] pre").endswith("the last words")


def test_where_the_page_goes_and_what_is_refused(site):
    job = PastJob(site.settings, userDefinedParameters="--name=\udcff")
    job.end(0, "cancelled")
    site.pairun("report", "last", check=0)
    assert job.id in (site.root / f"report-{job.id}.html").read_text()
    assert site.pairun("report", "-o", "-", "last", check=0).stdout.startswith("<!doctype html>")
    assert "cannot write no/page.html" in site.pairun("report", "last", "-o", "no/page.html", check=2).stderr
    assert "at most 8" in site.pairun("report", *["last"] * 9, check=2).stderr
    assert 'did you mean "main"' in site.pairun("report", "last", "mainn", "-o", "page.html", check=2).stderr
    assert not (site.root / "page.html").exists()
