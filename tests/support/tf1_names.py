"""Prints the names that only TF 1 has. Its output is pairun/code/scan/tf1_names.txt."""

import types

DROPPED_FROM_COMPAT = ["contrib"]


def only_in_v1(old, counterparts, prefix=""):
    for name in dir(old):
        if name.startswith("_") or prefix + name in ("compat", "keras"):
            continue
        present = [getattr(module, name) for module in counterparts if hasattr(module, name)]
        if not present:
            yield prefix + name
        elif isinstance(getattr(old, name), types.ModuleType) and getattr(old, name) not in present:
            yield from only_in_v1(getattr(old, name), present, f"{prefix}{name}.")


def main():
    import keras
    import tensorflow as tf
    from tf_keras.api._v1 import keras as v1_keras
    from tf_keras.api._v2 import keras as v2_keras

    from pairun.guest import imports
    from pairun.guest.legacy import estimator

    # In TF 2 these lead to Keras, of which there are two.
    legacy = types.SimpleNamespace(**{name: getattr(v2_keras, name) for name in ("initializers", "losses", "metrics")})
    names = {*only_in_v1(tf.compat.v1, [tf, legacy]), *only_in_v1(v1_keras, [keras, v2_keras], "keras.")}
    imports.install()
    estimator.serve(tf)
    names.update(only_in_v1(tf.compat.v1.estimator, [tf.estimator], "estimator."), DROPPED_FROM_COMPAT)
    print("\n".join(sorted(names)))


if __name__ == "__main__":
    main()
