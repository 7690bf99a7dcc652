"""pairun kill: cancels a job."""

from __future__ import annotations

import json

from pairun.cli.arguments import Parser
from pairun.display.summary import summary
from pairun.runner.follow import cancel


def main(argv: list[str]) -> int:
    parser = Parser("pairun kill", "Cancel a job, and wait until it has stopped. Its outputs are left as they were.")
    parser.add_job()
    parser.add_argument("--json", action="store_true", help="print its last status as JSON")
    options = parser.parse_args(argv)
    status = cancel(parser.job(options))
    print(json.dumps(status, indent=2) if options.json else summary(status))
    return 0
