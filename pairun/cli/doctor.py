"""`pairun doctor`: checks the installation, and says what to do about each fault."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from functools import partial

from pairun.base.errors import InputError, PairunError
from pairun.base.printing import echo
from pairun.cli.arguments import Parser
from pairun.cli.jobs import start_job
from pairun.config.settings import Settings, load_settings
from pairun.display.terminal import Terminal
from pairun.doctor import checks, job
from pairun.doctor.checks import Check, attempt
from pairun.history.folder import JobFolder


class _NoticesOnly(Terminal):
    """The job's output and its ending become checks. Why it waits in a queue is worth telling at once."""

    def say(self, text: str) -> None:
        pass

    def output(self, task: str, text: str) -> None:
        pass

    def notice(self, text: str) -> None:
        Terminal().notice(text)


def configure(parser: Parser) -> None:
    parser.description = "Check the versions, the storage, the scheduler, and what a tiny job sees."
    parser.add_argument("--profile", metavar="NAME", help="check this site profile, with the job on a compute node")
    parser.add_argument("--backend", metavar="NAME", help="local, slurm, lsf or kubernetes")
    parser.add_argument("--python", metavar="PATH", help="the interpreter that runs the job")
    parser.add_argument("--gpus", type=int, metavar="N", help="how many GPUs the job asks for")
    parser.add_argument("--json", action="store_true", help="print the checks as JSON")


def main(options: argparse.Namespace) -> int:
    if options.gpus is not None and not 0 <= options.gpus <= job.MAX_GPUS:
        raise InputError(f"--gpus must be from 0 to {job.MAX_GPUS}")
    settings = load_settings(profile=options.profile, backend=options.backend, python=options.python)
    usual_gpus = job.gpus_to_try(settings)  # a bad profile is bad input, so it is read before anything is checked

    done = []
    for check in _examine(settings, usual_gpus if options.gpus is None else options.gpus):
        done.append(check)
        if not options.json:
            detail = check.detail.replace("\n", "\n" + " " * 20)
            echo(f"{'ok' if check.passed else 'FAILED':<8}{check.name:<12}{detail}", flush=True)
    if options.json:
        echo(json.dumps([check._asdict() for check in done], indent=2))
    return 0 if all(check.passed for check in done) else 1


def _examine(settings: Settings, gpus: int) -> Iterator[Check]:
    installation = attempt("pairun", checks.installation)
    yield installation
    if not installation.passed:
        return
    yield (home := attempt("home", partial(checks.home, settings)))
    yield attempt("buckets", partial(checks.buckets, settings))
    yield attempt("warehouse", partial(checks.warehouse, settings))
    yield (backend := attempt("backend", partial(checks.scheduler, settings)))
    if not (home.passed and backend.passed):
        yield Check("job", False, "not tried\nmend what failed above, and run pairun doctor again")
        return
    try:
        prepared = job.prepare_job(settings, gpus)
        status = start_job(prepared, _NoticesOnly())
    except PairunError as error:
        yield Check("job", False, str(error))
        return
    if status["state"] == "cancelled":
        raise KeyboardInterrupt
    yield from job.findings(JobFolder.of(prepared.spec), status, gpus)
