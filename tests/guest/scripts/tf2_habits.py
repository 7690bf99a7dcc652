"""A script of TF 2 keeps today's TensorFlow, is watched, and can still reach TF 1 through compat.v1."""

import os
import subprocess
import sys

import numpy as np
import tensorflow as tf
from checks import check, raised, run_checks
from observer import report, rising


@check
def tensorflow_is_untouched():
    import keras

    assert tf.executing_eagerly()
    assert tf is sys.modules["tensorflow"]
    assert not hasattr(tf, "Session")
    assert tf.keras.Model is keras.Model
    assert "PAI" not in tf.__version__


@check
def each_kind_of_step_counts():
    variable, batches, double = tf.Variable(1.0), iter(tf.data.Dataset.range(2)), tf.function(lambda x: x * 2)
    double(variable)
    with rising(report.STEPS):
        double(variable)
    with rising(report.STEPS):
        next(batches)
    with rising(report.STEPS), tf.GradientTape() as tape:
        tape.gradient(variable * 2, variable)


@check
def keras_steps_and_every_kind_of_save_count():
    model = tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    with rising(report.STEPS):
        model.train_on_batch(np.ones((1, 1)), np.ones((1, 1)))
    with rising(report.CHECKPOINTS):
        model.save("model.keras")
    with rising(report.CHECKPOINTS):
        model.save_weights("model.weights.h5")
    with rising(report.CHECKPOINTS):
        tf.train.Checkpoint(step=tf.Variable(1)).save("./checkpoint")


@check
def a_shared_gpu_is_not_taken_whole():
    from tensorflow.python.eager import context

    os.environ["PAIRUN_GPU_SHARE"] = "0.5"
    assert 0.4 < context.context().config.gpu_options.per_process_gpu_memory_fraction < 0.5
    del os.environ["PAIRUN_GPU_SHARE"]


@check
def importing_a_module_of_the_api_keeps_the_table_names():
    import tensorflow.compat.v1 as v1
    from tensorflow.data import TableRecordDataset

    assert v1 is tf.compat.v1 is v1.compat.v1
    assert tf.data.TableRecordDataset is TableRecordDataset


@check
def absent_names_are_explained_and_can_be_tested_for():
    def import_contrib():
        from tensorflow import contrib

        return contrib

    assert not hasattr(tf, "contrib")
    assert "runtime install tensorflow1120" in raised(AttributeError, getattr, tf.compat.v1, "contrib")
    assert "tf.contrib was removed" in raised(ModuleNotFoundError, import_contrib)
    assert "tf.contrib was removed" in raised(ImportError, __import__, "tensorflow.contrib.layers")
    assert "tf.data.FeatureTable exists only in PAI" in raised(AttributeError, getattr, tf.data, "FeatureTable")
    assert "pai.distribute exists only" in raised(ImportError, __import__, "pai.distribute")


@check
def pais_optimisers_and_ops_work_eagerly():
    variable, step = tf.Variable([[1.0], [1.0]]), tf.Variable(0, dtype=tf.int64)
    gradient = tf.IndexedSlices(tf.constant([[3.0]]), tf.constant([1]))
    tf.train.AdamAsyncOptimizer(0.25).apply_gradients([(gradient, variable)])
    tf.train.AdagradDecayOptimizer(0.5, step, 16.0).apply_gradients([(gradient, variable)])
    assert [round(float(row[0]), 4) for row in variable.numpy()] == [1, 0.45]
    assert tf.trans_csv_id2dense(["1"], 2).numpy().tolist() == [[0, 1]]


@check
def compat_v1_has_layers_and_cells_beside_keras_3():
    import tensorflow.compat.v1 as v1
    from tensorflow.compat.v1.keras.layers import Dense

    with v1.Graph().as_default(), v1.Session() as session:
        outputs, _ = v1.nn.dynamic_rnn(v1.nn.rnn_cell.GRUCell(2), v1.ones([1, 2, 3]), dtype=v1.float32)
        result = Dense(5)(v1.layers.dense(outputs, 4))
        session.run(v1.global_variables_initializer())
        assert session.run(result).shape == (1, 2, 5)
    assert tf.keras.__version__.startswith("3.")


@check
def a_child_interpreter_is_patched_too():
    code = "import tensorflow as tf; tf.data.TableRecordDataset; tf.function(lambda: tf.ones(1))()"
    with rising(report.STEPS):
        subprocess.check_call([sys.executable, "-c", code])


@check
def estimator_works_where_the_scan_could_not_see_it():
    estimators = getattr(tf, "".join(["esti", "mator"]))
    regressor = estimators.DNNRegressor([2], [tf.feature_column.numeric_column("x")], "regressor")
    regressor.train(lambda: tf.data.Dataset.from_tensors(({"x": [[1.0]]}, [[2.0]])).repeat(), steps=2)
    assert regressor.latest_checkpoint().endswith("-2")
    assert tf.executing_eagerly()
    assert "was removed" in raised(AttributeError, getattr, estimators, "BoostedTreesClassifier")


run_checks()
