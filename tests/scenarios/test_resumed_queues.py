"""A WorkQueue goes on where its checkpoint was."""

import re

import pytest

from tests.support.tensorflow_jobs import OWN, TF112_PY27, runtime_options

GRAPH = """
    import sys
    import pai
    import tensorflow as tf

    def run(name, items, steps, as_dataset):
        with tf.Graph().as_default():
            queue = pai.data.WorkQueue([str(item) for item in range(items)], name=name, num_clients=2)
            assert len(queue) == items
            item = queue.input_dataset().make_one_shot_iterator().get_next() if as_dataset else queue.take()
            step = tf.assign_add(tf.train.get_or_create_global_step(), 1)
            taken = []
            folder = "oss://b/" + name
            with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, save_checkpoint_steps=1) as session:
                while len(taken) < steps and not session.should_stop():
                    taken.append(session.run(item).decode())
                    session.run(step)
            print("took %s: %s." % (name, " ".join(taken)))

    steps = int(sys.argv[-1])
    run("take", 12, steps, False)
    run("dataset", 12, steps, True)
    run("changed", steps, 4 if steps < 12 else steps, False)
"""
EAGER = """
    import sys
    import pai
    import tensorflow as tf

    manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=tf.Variable(0)), "oss://b/model", max_to_keep=1)
    manager.restore_or_initialize()
    taken = []
    queue = pai.data.WorkQueue([str(item) for item in range(12)])
    for _ in range(int(sys.argv[-1])):
        taken.append(queue.take().numpy().decode())
        manager.save()
    print("took eager: %s." % " ".join(taken))
"""


def taken(site, script, steps, *options, **params):
    outcome = site.run(script, *options, userDefinedParameters=str(steps), **params)
    assert outcome.status == 0, outcome
    return {name: list(map(int, items.split())) for name, items in re.findall(r"took (\w+): (.*)\.", outcome.log)}


@pytest.mark.parametrize("runtime", [OWN, TF112_PY27])
def test_a_later_job_takes_what_is_left_and_the_one_after_it_everything(site, request, runtime):
    first, second, third = (taken(site, GRAPH, steps, *runtime_options(request, runtime)) for steps in (5, 20, 20))
    everything = list(range(12))
    assert sorted(first["take"] + second["take"]) == everything
    # What may have lain in a dataset's buffers is taken again.
    assert sorted(first["dataset"][:3] + second["dataset"]) == everything
    assert sorted(second["changed"]) == list(range(20))
    assert sorted(third["take"]) == sorted(third["dataset"]) == everything


def test_eager_checkpoints_and_jobs_with_outputs(site):
    first, second = (taken(site, EAGER, steps)["eager"] for steps in (3, 4))
    assert len(set(first + second)) == 7
    assert len(list((site.root / "home/oss/b/model").glob("*.work_queues"))) == 2, (
        "older ones go with their checkpoints"
    )
    assert sorted(taken(site, EAGER, 12, outputs="odps://p/tables/out")["eager"]) == list(range(12))
