"""Shows a script what its own agent is told."""

import contextlib
import threading
import time

report = __import__("_pairun.protocol.report").protocol.report
counters = report.reporter().counters
events = []
_send = report.Reporter.event


def _record(reporter, fact):
    events.append(fact)
    _send(reporter, fact)


report.Reporter.event = _record


@contextlib.contextmanager
def rising(slot):
    before = counters[slot]
    yield
    assert counters[slot] > before


def wait_for(condition):
    end = time.time() + 60
    while not condition():
        assert time.time() < end, "waited in vain"
        time.sleep(0.01)


def in_background(function, *args):
    thread = threading.Thread(target=function, args=args)
    thread.daemon = True
    thread.start()
    return thread
