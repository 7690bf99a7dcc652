"""The script of the doctor's job. It runs on any runtime, from TensorFlow 1.12 on Python 2.7 up."""

import json
import os
import platform
import sys

try:
    import tensorflow as tf
    from tensorflow.python.client import device_lib, session
    from tensorflow.python.ops import array_ops
except ImportError as error:
    print(sys.executable + " cannot import TensorFlow: " + str(error))
    sys.exit("run `pip install tensorflow` there, or choose another interpreter with --python or a profile")


def try_kernels(device):
    # type: (str) -> None
    """A fed value cannot be folded away. A product needs cuBLAS, and a convolution cuDNN."""
    with tf.Graph().as_default():
        fed = array_ops.placeholder(tf.float32, [1, 1])
        with tf.device(device):
            image = tf.reshape(tf.matmul(fed, fed), [1, 1, 1, 1]) * tf.ones([1, 4, 4, 1])
            total = tf.reduce_sum(tf.nn.conv2d(image, tf.ones([2, 2, 1, 1]), [1, 1, 1, 1], "VALID"))
        result = session.Session().run(total, {fed: [[2.0]]})
    assert result == 144, device + " worked out " + str(result) + " in place of 144"


if __name__ == "__main__":
    devices = [each for each in device_lib.list_local_devices() if each.device_type in ("CPU", "GPU")]
    for each in devices:
        try_kernels(each.name)
    seen = {
        "host": os.environ.get("SLURMD_NODENAME") or platform.node(),
        "python": sys.executable,
        "python_version": platform.python_version(),
        "tensorflow": tf.__version__,
        "built_with_cuda": tf.test.is_built_with_cuda(),
        "granted": os.environ["CUDA_VISIBLE_DEVICES"],
        "devices": {each.name.replace("/device:", ""): each.physical_device_desc for each in devices},
    }
    print("seen: " + json.dumps(seen))
