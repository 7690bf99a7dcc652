"""Loads every module that the guest patches, and prints each module or target that is not there."""

import importlib
import json

imports, wrapping = (importlib.import_module("_pairun." + name) for name in ("imports", "wrapping"))
landed, missing = [], set()
replace = wrapping.replace


def find(module, path):
    for name in path.split("."):
        module = getattr(module, name, None)
    return getattr(module, "__func__", module)


def watched_replace(module, path, decorate):
    before = find(module, path)
    replace(module, path, decorate)
    if find(module, path) is before:
        missing.add(module.__name__ + ":" + path)
    else:
        landed.append(path)


wrapping.replace = watched_replace
import tensorflow as tf  # noqa: E402

assert tf.estimator.Estimator
for name in sorted(imports._after):
    try:
        importlib.import_module(name)
    except ImportError:
        missing.add(name)
print("patches " + json.dumps({"landed": len(landed), "missing": sorted(missing)}))
