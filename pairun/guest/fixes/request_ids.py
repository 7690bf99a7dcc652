"""Keeps TensorFlow 2 from refusing a step as a repeat of an earlier one. See `native/request_ids.c`."""

from __future__ import annotations

import ctypes

from ..protocol import context
from ..protocol.wire import native_text

# The dynamic linker prefers what was loaded globally before TensorFlow was.
ctypes.CDLL(native_text(context.job()["native_library"]), ctypes.RTLD_GLOBAL)
