"""The names of PAI's own build, with their numbers worked out again in numpy."""

import glob
import os
import tempfile

import numpy as np
import pai
import tensorflow as tf
from checks import check, raised, run_checks

START = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
TOUCHED = [[0, 0, 1], [1], [], [2, 0], [1], [2]]  # the rows looked up at each step


def trained(make_optimizer, is_sparse, use_resource):
    """Minimises half the sum of the squares of the rows that are looked up."""
    with tf.Graph().as_default():
        step = tf.train.get_or_create_global_step()
        table = tf.get_variable("table", initializer=START, use_resource=use_resource)
        ids = tf.placeholder(tf.int32, [None])
        rows = tf.gather(table, ids) if is_sparse else tf.matmul(tf.one_hot(ids, 3, dtype=tf.float64), table)
        train = make_optimizer(step).minimize(tf.reduce_sum(rows**2) / 2, step)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            for touched in TOUCHED:
                session.run(train, {ids: touched})
            return session.run(table)


def steps(table, is_sparse):
    for number, touched in enumerate(TOUCHED, 1):
        gradient = table * np.array([[touched.count(row)] for row in range(3)])
        rows = sorted(set(touched)) if is_sparse else [0, 1, 2]
        if rows:
            yield number, rows, gradient[rows]


def assert_trains_like(expected, make_optimizer, is_sparse):
    for use_resource in (False, True):
        np.testing.assert_allclose(trained(make_optimizer, is_sparse, use_resource), expected, rtol=1e-9)


@check
def adam_async_moves_only_the_touched_rows():
    for is_sparse in (False, True):
        table, m, v = START.copy(), np.zeros((3, 2)), np.zeros((3, 2))
        for count, (_, rows, gradient) in enumerate(steps(table, is_sparse), 1):
            m[rows] = 0.9 * m[rows] + 0.1 * gradient
            v[rows] = 0.999 * v[rows] + 0.001 * gradient**2
            table[rows] -= 0.1 * np.sqrt(1 - 0.999**count) / (1 - 0.9**count) * m[rows] / (np.sqrt(v[rows]) + 1e-8)
        assert_trains_like(table, lambda _: tf.train.AdamAsyncOptimizer(0.1), is_sparse)
        adam = trained(lambda _: tf.train.AdamOptimizer(0.1), is_sparse, False)
        assert np.allclose(adam, table, rtol=1e-4) != is_sparse


@check
def adam_async_may_use_rmsprop_for_sparse_steps():
    table, m, v = START.copy(), np.zeros((3, 2)), np.zeros((3, 2))
    for _, rows, gradient in steps(table, True):
        v[rows] = 0.999 * v[rows] + 0.001 * gradient**2
        m[rows] = 0.9 * m[rows] + 0.01 * gradient / np.sqrt(v[rows] + 1e-8)
        table[rows] -= m[rows]
    assert_trains_like(table, lambda _: tf.train.AdamAsyncOptimizer(0.01, apply_sparse_rmsprop=True), True)


@check
def adagrad_decays_each_row_once_a_step_at_most():
    for is_sparse in (False, True):
        table, accumulator, decays = START.copy(), np.full((3, 2), 2.0), [0, 0, 0]
        for number, rows, gradient in steps(table, is_sparse):
            for row in rows:
                if number // 2 > decays[row]:
                    accumulator[row], decays[row] = np.maximum(accumulator[row] * 0.25, 2.0), decays[row] + 1
            accumulator[rows] += gradient**2
            table[rows] -= 0.5 * gradient / np.sqrt(accumulator[rows])
        assert_trains_like(table, lambda step: tf.train.AdagradDecayOptimizer(0.5, step, 2.0, 2, 0.25), is_sparse)


@check
def both_save_and_restore_a_partitioned_variable():
    with tf.Graph().as_default():
        step = tf.train.get_or_create_global_step()
        table = tf.get_variable("table", [6, 2], partitioner=tf.fixed_size_partitioner(2))
        loss = tf.reduce_sum(tf.nn.embedding_lookup(table, [0, 1]))
        optimizers = tf.train.AdamAsyncOptimizer(), tf.train.AdagradDecayOptimizer(0.1, step)
        train = [optimizer.minimize(loss) for optimizer in optimizers]
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            saved = tf.train.Saver().save(session, os.path.join(tempfile.mkdtemp(), "model"))
            before = session.run(loss)
            session.run(train)
            assert session.run(loss) < before
            tf.train.Saver().restore(session, saved)
            assert session.run(loss) == before


@check
def csv_records_become_matrices():
    with tf.Graph().as_default(), tf.Session() as session:
        ids = session.run(tf.trans_csv_id2sparse(["9, 2,2", "", "+0,"], 10))
        assert (ids.indices.tolist(), ids.values.tolist()) == ([[0, 2], [0, 2], [0, 9], [2, 0]], [2, 2, 9, 0])
        assert ids.dense_shape.tolist() == [3, 10] and ids.values.dtype == np.int32
        pairs = session.run(tf.trans_csv_kv2sparse(["3:-1.5e+1 1:.5", " 0:2  "], 2**40, " "))
        assert (pairs.indices.tolist(), pairs.values.tolist()) == ([[0, 1], [0, 3], [1, 0]], [0.5, -15, 2])
        for dense, expected in (
            (tf.trans_csv_id2dense(["2,0,2", "1"], 3), [[1, 0, 1], [0, 1, 0]]),
            (tf.trans_csv_id2dense(["2|1"], 3, True, "|", 0.5), [[0, 1, 2]]),
            (tf.trans_csv_id2dense(["", ""], 2), [[0, 0], [0, 0]]),
            (tf.trans_csv_kv2dense([["1:7,1:3"], ["0 : 4"]], 2, outtype=tf.int64), [[0, 7], [4, 0]]),
            (tf.trans_csv_to_dense(["0.5,-1", "2"], 3), [[0.5, -1, 0], [2, 0, 0]]),
        ):
            assert session.run(dense).tolist() == expected and dense.shape == np.shape(expected)
        assert session.run(tf.trans_csv_to_dense(["1,2", "3"], -1048575)).shape == (2, 2)
        for record in ("1,,2", "1.5", "-1", "a", "3"):
            for parse in (tf.trans_csv_id2dense, tf.trans_csv_id2sparse):
                raised(tf.errors.InvalidArgumentError, session.run, parse([record], 3))


@check
def prefetching_is_the_identity():
    features = {"x": 1}
    assert (
        pai.data.prefetch(features=features, capacity=4) is features and tf.staged(features, num_threads=2) is features
    )


@check
def metrics_become_summaries():
    folder = tempfile.mkdtemp()
    writer = tf.summary.MetricsWriter(folder, flush_secs=10)
    writer.add_scalar("auc", np.float32(0.75), np.int64(3))
    writer.close()
    events = tf.train.summary_iterator(glob.glob(folder + "/*")[0])
    assert [(e.step, v.tag, v.simple_value) for e in events for v in e.summary.value] == [(3, "auc", 0.75)]


@check
def a_summary_hook_needs_no_folder():
    with tf.Graph().as_default():
        train = tf.assign_add(tf.train.get_or_create_global_step(), 1)
        hook = tf.train.SummarySaverHook(save_steps=1, summary_op=tf.summary.scalar("one", 1))
        with tf.train.MonitoredSession(hooks=[hook]) as session:
            assert session.run(train) == 1


@check
def an_empty_job_is_dropped():
    cluster = tf.train.ClusterSpec({"ps": ["localhost:0"], "worker": []})
    assert cluster.as_dict() == {"ps": ["localhost:0"]} and cluster.num_tasks("worker") == 0
    assert tf.train.Server(cluster, job_name="ps").target
    os.environ["TF_CONFIG"] = '{"cluster": {"chief": ["a:1"], "worker": []}, "task": {"type": "chief", "index": 0}}'
    assert tf.estimator.RunConfig().num_worker_replicas == 1
    del os.environ["TF_CONFIG"]


@check
def classes_take_pais_arguments():
    tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(), 1, sparse_accumulator_type="multi_map")
    strategies = tf.contrib.distribute if tf.__version__.startswith("1.") else tf.distribute
    strategy = strategies.MirroredStrategy(all_dense=True, cross_tower_ops_type="default", iter_size=1)
    assert tf.estimator.RunConfig(distribute=strategy).train_distribute is strategy
    assert "multiply the batch size" in raised(ValueError, strategies.MirroredStrategy, iter_size=2)


run_checks()
