"""The process in which an xflow's Lua runs. It imports nothing of pairun, so that it starts in milliseconds.

A hook inside Lua cannot interrupt one slow call of string.find, so the time limit is a timer that ends this process.
Requests come on stdin and replies go to stdout, as one JSON list a line.
"""

import json
import os
import signal
import sys


def _receive() -> list:  # type: ignore[type-arg]  # importing typing would double the start
    return json.loads(sys.stdin.readline() or "[]")  # type: ignore[no-any-return]


def _send(texts: list[bytes]) -> None:
    print(json.dumps([text.decode(errors="surrogateescape") for text in texts]), flush=True)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _ask(*question: bytes) -> tuple[bool, bytes]:
    """Nothing may be raised from here: Lua could catch it, and so hold a Python object."""
    try:
        _send(list(question))
        ok, answer = _receive()
        return ok, _encoded(answer)
    except BaseException:
        os._exit(1)


def _refuse_attribute(*_: object) -> None:
    os._exit(1)


def main(lupa_root: str, cpu_seconds: str, memory_bytes: str) -> None:
    sys.path.append(lupa_root)
    from lupa.lua51 import LuaMemoryError, LuaRuntime

    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    with open(os.path.join(os.path.dirname(__file__), "sandbox.lua"), "rb") as file:
        prelude = file.read()
    while request := _receive():
        files, function, arguments, result_count = request
        signal.setitimer(signal.ITIMER_PROF, float(cpu_seconds))
        lua = LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            unpack_returned_tuples=True,
            attribute_filter=_refuse_attribute,
            max_memory=int(memory_bytes),
        )
        try:
            sources = lua.table_from([lua.table_from([_encoded(each) for each in file]) for file in files])
            given = None if arguments is None else lua.table_from([_encoded(each) for each in arguments])
            _send(list(lua.execute(prelude, _ask)(sources, _encoded(function), given, result_count).values()))
        except LuaMemoryError:
            _send([b"error", b"not enough memory"])


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
