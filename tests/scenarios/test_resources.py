import os
import uuid

import pytest

from tests.support.plain_jobs import cluster

SHOW = "mark(TASK, dict(os.environ))\nif TASK == 'ps-0': sleep_for_ever()\nawait_mark('ps-0')"


def devices(marks, *tasks):
    return [marks[task]["CUDA_VISIBLE_DEVICES"] for task in tasks]


def test_workers_get_disjoint_gpus_and_the_ps_none(site, marks, gpus):
    gpus.install(4)
    assert site.run(marks.script(SHOW), cluster=cluster(2, ps=1, gpu=200)).status == 0
    assert devices(marks, "ps-0", "worker-0", "worker-1") == ["", "0,1", "2,3"]


def test_two_halves_share_one_gpu(site, marks, gpus):
    gpus.install(2)
    assert site.run(marks.script(SHOW), cluster=cluster(2, ps=1, gpu=50)).status == 0
    assert devices(marks, "worker-0", "worker-1") == ["0", "0"]
    assert marks["worker-1"]["PAIRUN_GPU_SHARE"] == "0.5"


@pytest.mark.parametrize("given", ["5,7", f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, 'a')},MIG-b", ""])
def test_the_users_devices_pass_through_unchanged(site, marks, gpus, given):
    gpus.install(8)
    job = site.run(marks.script(SHOW), cluster=cluster(3, ps=1, gpu=100), env={"CUDA_VISIBLE_DEVICES": given})
    assert job.status == 0
    assert devices(marks, "worker-0", "worker-1", "worker-2") == [*(given or ",").split(","), ""]


def test_two_jobs_do_not_take_the_same_gpu(site, marks, gpus):
    gpus.install(2)
    script = marks.script("mark(FLAGS['as'], os.environ['CUDA_VISIBLE_DEVICES']); await_mark('go')")
    small = {"cpuRequired": 50, "memRequired": 500}
    jobs, seen = [], []
    for name, env in (("a", {}), ("b", {"CUDA_VISIBLE_DEVICES": ",".join(gpus.uuids)}), ("c", {})):
        jobs.append(site.start(script, userDefinedParameters=f"--as={name}", **small, env=env))
        seen.append(marks[name])
    strict = site.run(script, "--strict", **small)
    marks.set("go")
    assert seen == ["0", gpus.uuids[1], ""]
    assert "held by other jobs" in [job.wait() for job in jobs][2].log
    assert strict.status == 2 and "held by other jobs" in strict.log


def test_pais_defaults_run_anyway_with_one_notice_and_strict_refuses(site, marks):
    big = {"ps": {"count": 1}, "worker": {"count": 2, "cpu": 100000}}
    job = site.run(marks.script(SHOW), cluster=big)
    assert job.status == 0 and job.log.count("pairun: ") == 1 and "running anyway" in job.log
    assert int(marks["worker-0"]["OMP_NUM_THREADS"]) <= len(os.sched_getaffinity(0))
    refused = site.run("print('ran')", "--strict", cluster=big)
    assert refused.status == 2 and "2 GPUs (none here)" in refused.log and "ran\n" not in refused.log


MEMORY_HOG = """
    if TASK == "ps-0":
        await_mark("worker-0")
        mark("cgroup", open("/proc/self/cgroup").read())
        hoard = [b"x" * 10**7 for _ in range(40)]
        mark("survived")
        sleep_for_ever()
    mark(TASK)
    sleep_for_ever()
"""


@pytest.mark.parametrize("cgroups", [pytest.param("true", marks=pytest.mark.system), "false"])
def test_passing_the_memory_limit_is_oom(site, marks, cgroups):
    limited = {"ps": {"count": 1, "memory": 150}, "worker": {"count": 1}}
    job = site.run(marks.script(MEMORY_HOG), cluster=limited, env={"PAIRUN_CGROUPS": cgroups})
    assert (job.status, job.json["reason"], job.json["root_cause"]) == (1, "oom", "ps-0"), job
    assert "ps-0 ran out of memory (peak " in job.log and "limit 150 MB)" in job.log
    assert 'raise "memory" under "ps"' in job.log
    assert (f"pairun-{job.json['id']}-ps-0" in marks["cgroup"]) == (cgroups == "true")


@pytest.mark.parametrize("cgroups", [pytest.param("true", marks=pytest.mark.system), "false"])
def test_a_plain_kill_is_not_oom(site, marks, cgroups):
    job = site.run(marks.script("die()"), memRequired=150, env={"PAIRUN_CGROUPS": cgroups})
    assert (job.json["reason"], job.json["message"]) == ("error", "worker-0 was killed by SIGKILL")


def test_memory_is_never_scaled_down_to_an_even_share(site, marks):
    machine_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    workers = min(60, machine_mb // 400)
    script = marks.script(f"""
        if TASK == "ps-0":
            hoard = b"x" * ({machine_mb // (workers + 1) + 100} << 20)
            time.sleep(1.5)
            mark("survived")
            sleep_for_ever()
        if TASK == "worker-0":
            await_mark("survived")
    """)
    assert site.run(script, cluster=cluster(workers, ps=1)).status == 0


def test_the_pages_of_a_mapped_file_are_not_counted(site):
    with open(site.root / "embedding", "wb") as file:
        file.truncate(400 << 20)
    script = f"""
        import mmap, time
        with open("{site.root}/embedding", "rb") as file:
            pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        sum(pages[::4096]); time.sleep(1)
    """
    job = site.run(script, memRequired=150, env={"PAIRUN_CGROUPS": "false"})
    assert (job.status, job.json["tasks"][0]["memory_limit_by"]) == (0, "polling"), job
