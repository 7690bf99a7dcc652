"""What scripts written for TF 1 contain. Every check also holds on the real TF 1."""

import collections
import importlib
import os
import sys
import tempfile

import numpy as np
import tensorflow as tf
from checks import check, raised, run_checks

FLAGS = tf.app.flags.FLAGS
tf.app.flags.DEFINE_integer("steps", 1, "")
tf.flags.DEFINE_string("log_dir", "mine", "a name that absl has too")
STEPS_AT_IMPORT = FLAGS.steps
tf.app.flags.DEFINE_float("late", 0.0, "declared after the first read")


def run(fetches, feed=None):
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer(), tf.tables_initializer()])
        return session.run(fetches, feed)


@check
def flags_are_tolerant():
    assert (STEPS_AT_IMPORT, FLAGS.late, FLAGS.log_dir) == (7, 0.5, "mine")
    FLAGS._parse_flags()


@check
def behaviour_is_that_of_tf1():
    assert not tf.executing_eagerly()
    x = tf.placeholder(tf.float32, [None, 3])
    assert x.shape[1].value == 3
    assert x in {x: 1}
    assert tf.get_variable("v", [1]).op.type == "VariableV2"


@check
def every_spelling_of_import_gives_the_same_api():
    import tensorflow.keras.backend as K
    import tensorflow.python.platform.gfile
    from tensorflow import Session, app, feature_column, gfile, layers, logging
    from tensorflow.core.framework import graph_pb2
    from tensorflow.keras.layers import Dense
    from tensorflow.python.client import device_lib, timeline
    from tensorflow.python.framework import graph_util
    from tensorflow.python.lib.io import file_io
    from tensorflow.python.platform import flags, tf_logging
    from tensorflow.train import AdamOptimizer

    assert tensorflow.Session is Session is importlib.import_module("tensorflow").Session
    assert __import__("tensorflow").placeholder is tf.placeholder
    assert (AdamOptimizer, Dense) == (tf.train.AdamOptimizer, tf.keras.layers.Dense)
    assert flags.FLAGS.steps == app.flags.FLAGS.steps
    assert all([feature_column.input_layer, gfile.GFile, layers.dense, logging.info, K.get_session, graph_pb2.GraphDef])
    assert all([timeline.Timeline, graph_util, file_io.FileIO, tf_logging.info, device_lib.list_local_devices()])
    assert "nonsense" in raised(ImportError, importlib.import_module, "tensorflow.nonsense")
    namespace = {}
    exec("from tensorflow.train import *", namespace)
    assert namespace["Saver"] is tf.train.Saver


@check
def internal_modules_keep_their_names():
    from tensorflow.python.estimator import estimator, model_fn
    from tensorflow.python.estimator.canned import head, optimizers
    from tensorflow.python.feature_column.feature_column import _LazyBuilder
    from tensorflow.python.framework import ops
    from tensorflow.python.keras import backend, initializers
    from tensorflow.python.keras.layers import Layer
    from tensorflow.python.keras.utils import tf_utils
    from tensorflow.python.layers.core import Dense
    from tensorflow.python.ops import array_ops, control_flow_ops, rnn, rnn_cell_impl
    from tensorflow.python.ops.rnn_cell import GRUCell, RNNCell

    assert estimator.Estimator is tf.estimator.Estimator
    assert model_fn.EstimatorSpec is tf.estimator.EstimatorSpec
    assert Layer is tf.keras.layers.Layer
    assert all([head._binary_logistic_head_with_sigmoid_cross_entropy_loss, optimizers.get_optimizer_instance])
    assert all([_LazyBuilder, backend.dot, initializers.Zeros, tf_utils.shape_type_conversion, rnn_cell_impl.LSTMCell])
    x = control_flow_ops.cond(tf.constant(True), lambda: array_ops.stack([1.0, 2.0]), lambda: tf.zeros(2))
    assert isinstance(x, ops.Tensor)
    assert issubclass(GRUCell, RNNCell)
    outputs, _ = rnn.dynamic_rnn(GRUCell(3), tf.ones([2, 4, 5]), dtype=tf.float32)
    assert run(Dense(2)(outputs)).shape == (2, 4, 2)


@check
def names_that_have_moved_are_found():
    from tensorflow.python import pywrap_tensorflow
    from tensorflow.python.keras.layers.recurrent import LSTM
    from tensorflow.python.layers.normalization import BatchNormalization
    from tensorflow.python.training import training_ops

    assert LSTM is tf.keras.layers.LSTM
    assert all([pywrap_tensorflow.NewCheckpointReader, BatchNormalization, training_ops.apply_adam])


@check
def layers_share_variables_through_scopes():
    def tower(x):
        with tf.variable_scope("tower", reuse=tf.AUTO_REUSE, partitioner=tf.fixed_size_partitioner(2)):
            x = tf.layers.dense(x, 4, tf.nn.relu, kernel_regularizer=tf.nn.l2_loss, name="dense")
        with tf.variable_scope("tower", reuse=tf.AUTO_REUSE):
            return tf.layers.dropout(tf.layers.batch_normalization(x, training=True, name="norm"), 0.1)

    x = tf.random_normal([8, 4])
    first, second = run([tower(x), tower(x)])
    assert np.allclose(first, second)
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    assert tf.losses.get_regularization_losses()
    image = tf.layers.max_pooling2d(tf.layers.conv2d(tf.ones([1, 8, 8, 1]), 2, 3), 2, 2)
    assert run(tf.layers.flatten(image)).shape == (1, 18)


@check
def recurrent_cells_train():
    cells = tf.nn.rnn_cell
    forward = cells.MultiRNNCell([cells.DropoutWrapper(cells.BasicLSTMCell(4), 0.9), cells.LSTMCell(4)])
    embedded = tf.nn.embedding_lookup(tf.get_variable("embedding", [10, 3]), [[1, 2, 3]])
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(forward, cells.GRUCell(4), embedded, [2], dtype=tf.float32)
    run(tf.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum(outputs), tf.train.get_or_create_global_step()))


@check
def feature_columns_parse_and_feed():
    columns = tf.feature_column
    city = columns.categorical_column_with_hash_bucket("city", 10)
    kind = columns.categorical_column_with_vocabulary_list("kind", ["a", "b"])
    age = columns.bucketized_column(columns.numeric_column("age"), [18, 30])
    features = dict(zip(["city", "kind", "age"], tf.decode_csv(["x,a,20"], [[""], [""], [0.0]])))
    dense = [columns.indicator_column(kind), age] + columns.shared_embedding_columns([city], 3)
    wide = columns.linear_model(features, [columns.crossed_column(["city", age], 20)])
    assert run(columns.input_layer(features, dense) + wide).shape == (1, 8)


@check
def datasets_queues_and_metrics_run():
    dataset = tf.data.Dataset.range(4).map(lambda x: tf.py_func(lambda n: n * 2, [x], tf.int64)).batch(4)
    assert list(run(dataset.make_one_shot_iterator().get_next())) == [0, 2, 4, 6]
    assert run(tf.metrics.auc(tf.constant([0, 1]), tf.constant([0.1, 0.9]))[1]) > 0.99
    assert list(run(tf.string_split(["a b"], " ").values)) == [b"a", b"b"]
    generated = tf.data.Dataset.from_generator(lambda: iter([5]), tf.int32).make_one_shot_iterator().get_next()
    batch = tf.train.batch([tf.train.range_input_producer(4, shuffle=False).dequeue()], 3)
    with tf.train.MonitoredSession() as session:
        assert (list(session.run(batch)), session.run(generated)) == ([0, 1, 2], 5)


@check
def keras_fits_in_a_graph():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[1])])
    model.compile(tf.keras.optimizers.Adam(lr=0.1), "mse")
    x = np.linspace(-1, 1, 64).reshape(-1, 1)
    assert model.fit(x, 2 * x, epochs=40, verbose=0).history["loss"][-1] < 0.1


@check
def a_model_is_summarised_frozen_and_exported():
    folder = tempfile.mkdtemp(dir=".")
    x = tf.placeholder(tf.float32, [None, 1])
    y = tf.identity(tf.layers.dense(x, 1), "y")
    with tf.Session() as session:
        tf.initialize_all_variables().run()
        with tf.summary.FileWriter(folder, session.graph) as writer:
            writer.add_summary(tf.summary.scalar("one", 1).eval())
        assert tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"]).node
        tf.saved_model.simple_save(session, os.path.join(folder, "export"), {"x": x}, {"y": y})
    assert tf.saved_model.loader.maybe_saved_model_directory(os.path.join(folder, "export"))


@check
def a_graph_for_a_gpu_runs_without_one():
    with tf.device("/gpu:0"):
        assert run(tf.get_variable("on_gpu", initializer=2.0) * 3) == 6


@check
def old_names_of_other_libraries_work():
    assert np.zeros(1, np.float).astype(np.int).astype(np.object)[0] == 0
    assert isinstance([], collections.Iterable)


@check
def private_names_stay_absent():
    assert not hasattr(tf, "get_embedding_variable")
    assert not hasattr(tf.data, "FeatureTable")
    assert "only in PAI" in raised(ImportError, __import__, "paisoar")


def main(argv):
    assert FLAGS.steps == 7, sys.argv
    run_checks(lambda: tf.Graph().as_default())


if __name__ == "__main__":
    assert FLAGS.late == 0.5
    tf.app.run()
