"""Reading what tasks printed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pairun.base.errors import InputError, did_you_mean
from pairun.history.folder import JobFolder
from pairun.history.status import Status

STACKS_FOLLOW = "is hung. Its stacks:"

_STACK_LINES = 14
_TAIL_BYTES = 64 * 1024
_TRACEBACK_LINES = 30
_PLAIN_LINES = 10
_TRACEBACK_STARTS = ("Traceback (most recent call last)", "Fatal Python error")


def choose(status: Status, task: str | None, attempt: int | None) -> list[tuple[str, int]]:
    """The task and attempt of each log that was asked for."""
    attempts = {each["task"]: each["attempts"] for each in status["tasks"]}
    if task is not None and task not in attempts:
        raise InputError(f'job {status["id"]} has no task "{task}"{did_you_mean(task, attempts)}')
    names = list(attempts) if task is None else [task]
    chosen = [(name, n) for name in names for n in range(1, attempts[name] + 1) if attempt in (None, n)]
    if attempt is not None and not chosen:
        raise InputError(f"there is no attempt {attempt}; the last is {max(attempts[name] for name in names)}")
    return chosen


def read_all(folder: JobFolder, chosen: Sequence[tuple[str, int]], with_names: bool) -> Iterator[str]:
    for task, attempt in chosen:
        label = task if attempt == 1 else f"{task}, attempt {attempt}"
        with suppress(FileNotFoundError), open(folder.log_path(task, attempt), "rb") as file:
            while lines := file.readlines(1 << 20):
                text = b"".join(lines).decode(errors="replace")
                yield prefixed(label, text) if with_names else text.removesuffix("\n") + "\n"


def prefixed(task: str, text: str) -> str:
    """A line that redraws itself, as a progress bar does, is shown as it last stood."""
    lines = text.removesuffix("\n").split("\n")
    shown = (line.replace("\b", "").rstrip("\r").rpartition("\r")[2] for line in lines)
    return "".join(f"[{task}] {line}\n" for line in shown)


def tail(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return file.read().decode(errors="replace").splitlines()
    except FileNotFoundError:
        return []


def last_words(path: str) -> list[str]:
    """The top of a hung task's stacks, or the last traceback of a log, or else its last few lines."""
    lines = [line[:500] for line in tail(path) if line.strip()]
    if dumps := [number for number, line in enumerate(lines) if line.endswith(STACKS_FOLLOW)]:
        return lines[dumps[-1] + 1 :][:_STACK_LINES]  # the innermost frames come first
    starts = [number for number, line in enumerate(lines) if line.startswith(_TRACEBACK_STARTS)]
    if not starts:
        return lines[-_PLAIN_LINES:]
    traceback = lines[starts[-1] :]
    if len(traceback) <= _TRACEBACK_LINES:
        return traceback
    # TensorFlow follows its message with the stack that built the op, so the end alone may not hold the message.
    message = next((n for n, line in enumerate(traceback) if n and not line.startswith(" ")), len(traceback))
    frames = traceback[:message]
    if len(frames) > 22:
        frames = [*frames[:9], "  ...", *frames[-12:]]
    return frames + traceback[message : message + 8]
