"""`pairun demo`: a whole PAI job on real data, with no server and no download."""

from __future__ import annotations

import argparse
import os
import sys

from pairun.base.printing import echo
from pairun.cli import run
from pairun.cli.arguments import Parser
from pairun.cli.tree import command_tree
from pairun.config.settings import load_settings
from pairun.display.terminal import Terminal


def configure(parser: Parser) -> None:
    parser.description = "Train a digit reader on 1 ps and 2 workers, and score held-out rows."
    parser.add_argument("--kill-worker", action="store_true", help="kill a worker half-way, to show failover")


def main(options: argparse.Namespace) -> int:
    from pairun.demo import prepare

    settings, terminal = load_settings(), Terminal()
    prepare.upload_code(settings, terminal)
    echo(f"uploaded the code to {prepare.ARCHIVE}")
    echo(f"imported {prepare.import_digits(settings, terminal):,} rows into {prepare.DIGITS.name}")
    echo("  (UCI handwritten digits, by E. Alpaydin and C. Kaynak, CC BY 4.0)")
    command = prepare.command_file(options.kill_worker)
    echo(f"\n{command}\n", flush=True)

    # TensorFlow's C++ side logs a missing GPU as an error, and much else that would bury the demo's few lines.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # pairun's own TensorFlow, on this machine, whatever runtimes and schedulers the settings name.
    if status := run.main(command_tree([]).read(["--backend", "local", "--python", sys.executable, "-e", command])):
        return status
    echo(f"\nthe scores:       pairun table show {prepare.SCORES.name}")
    echo(f"the checkpoints:  pairun oss ls {prepare.CHECKPOINTS}")
    echo("the logs:         pairun logs last")
    return 0
