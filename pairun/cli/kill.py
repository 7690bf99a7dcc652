"""pairun kill: cancels a job."""

from __future__ import annotations

import argparse
import json

from pairun.base.printing import echo
from pairun.cli.arguments import Parser, named_job
from pairun.display.summary import summary
from pairun.runner.follow import cancel


def configure(parser: Parser) -> None:
    parser.description = "Cancel a job, and wait until it has stopped. Its outputs are left as they were."
    parser.add_job()
    parser.add_argument("--json", action="store_true", help="print its last status as JSON")


def main(options: argparse.Namespace) -> int:
    status = cancel(named_job(options))
    echo(json.dumps(status, indent=2) if options.json else summary(status))
    return 0
