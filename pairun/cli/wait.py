"""pairun wait: returns when a job has ended, with the exit status that running it would have had."""

from __future__ import annotations

import argparse
import json

from pairun.base.printing import echo
from pairun.cli.arguments import Parser, named_job
from pairun.display.summary import summary
from pairun.history.status import exit_status
from pairun.runner.follow import wait


def configure(parser: Parser) -> None:
    parser.description = "Wait for a job. Exits 0 if it succeeded, 1 if it failed, 130 if it was cancelled."
    parser.add_job()
    parser.add_argument("--json", action="store_true", help="print its last status as JSON")


def main(options: argparse.Namespace) -> int:
    status = wait(named_job(options))
    echo(json.dumps(status, indent=2) if options.json else summary(status))
    return exit_status(status)
