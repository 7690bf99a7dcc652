import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairun.backends import slurm
from pairun.backends.batch import placement
from pairun.config.profile import Profile
from pairun.job.model import Job, Role

roles = st.builds(
    Role, st.integers(1, 9), st.integers(1, 900), st.sampled_from([0, 30, 50, 100, 250]), st.integers(1, 9000)
)
clusters = st.fixed_dictionaries({"worker": roles}, optional={"ps": roles, "evaluator": roles})


def job_of(cluster):
    return Job("tensorflow", None, "job", "job.py", cluster, standalone=False)


def assert_each_task_once(job, hosts):
    assert all(hosts) and sorted(task for host in hosts for task in host) == sorted(job.tasks)


@given(clusters, st.none() | st.integers(1, 4))
def test_every_task_has_one_place_that_is_large_enough(cluster, tasks_per_host):
    job = job_of(cluster)
    for groups in (placement.by_role(job, tasks_per_host), [placement.uniform(job, tasks_per_host)]):
        assert len(groups) <= len(cluster)
        assert_each_task_once(job, [host for group in groups for host in group.hosts])
        for group in groups:
            for host in group.hosts:
                gpu, cpu, memory = (
                    sum(getattr(task.request, key) for task in host) for key in ("gpu", "cpu", "memory")
                )
                assert gpu <= group.each.gpus * 100 and cpu <= group.each.cores * 100 and memory <= group.each.memory_mb


@given(clusters, st.lists(st.integers(1, 64), min_size=1, max_size=12))
def test_a_granted_allocation_is_used_with_no_empty_host(cluster, cores):
    job = job_of(cluster)
    hosts = placement.spread(job, cores)
    assert_each_task_once(job, hosts)
    assert len(hosts) == min(len(cores), len(job.tasks))


@pytest.mark.parametrize(
    ("ps", "worker", "expected"),
    [
        (Role(2, 600, 0, 30000), Role(4, 600, 0, 30000), [(6, 0, 6, 30000)]),
        (Role(1, 600, 0, 30000), Role(8, 600, 100, 30000), [(8, 1, 6, 30000), (1, 0, 6, 30000)]),
        (Role(4, 200, 0, 1000), Role(4, 600, 100, 8000), [(4, 1, 8, 9000)]),
        (Role(1, 100, 0, 500), Role(3, 600, 0, 4000), [(3, 0, 7, 4500)]),
    ],
)
def test_slurm_is_asked_for_each_role_apart_only_where_that_saves_much(ps, worker, expected):
    groups = slurm.BACKEND.groups(job_of({"ps": ps, "worker": worker}), Profile())
    assert [(len(group.hosts), *group.each) for group in groups] == expected
