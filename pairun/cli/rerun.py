"""pairun rerun: runs a past job's stored code again."""

from __future__ import annotations

from argparse import Namespace
from functools import partial

from pairun.base.errors import InputError
from pairun.cli import jobs
from pairun.cli.arguments import Parser
from pairun.cli.run import run_script
from pairun.cli.run_options import add_run_options, settings_of, variables_of
from pairun.config.settings import load_settings
from pairun.history.index import find_job
from pairun.language.argv import parse_argv
from pairun.runner.rerun import CARRIED_SETTINGS, Rerun, prepare_in_place


def configure(parser: Parser) -> None:
    parser.usage = "pairun rerun ID [-Dkey=value ...] [OPTIONS]"
    parser.description = (
        "Run a past job again, with the very code and hyperparameters that it ran, whatever has become of their "
        "files. Each -D replaces that parameter."
    )
    add_run_options(parser)


def main(options: Namespace) -> int:
    if not options.words or options.words[0].startswith("-"):
        raise InputError("name the job first, then what to change: pairun rerun last -Dkey=value")
    folder = find_job(load_settings().home, options.words[0])
    earlier = folder.spec(with_secrets=True)
    settings = settings_of(options, **{name: getattr(earlier.settings, name) for name in CARRIED_SETTINGS})
    changes = parse_argv(
        ["-name", earlier.origin.name if earlier.origin else earlier.job.algorithm, *options.words[1:]]
    )
    if earlier.program.in_place:
        return jobs.run_one(partial(prepare_in_place, earlier, changes, settings), options)
    return run_script(Rerun(folder, changes, variables_of(options), settings), options)
