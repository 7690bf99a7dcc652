"""pairun rerun: runs a past job's stored code again."""

from __future__ import annotations

from pairun.base.errors import InputError
from pairun.cli import jobs
from pairun.cli.run_options import split_options
from pairun.config.settings import load_settings
from pairun.display.terminal import Terminal
from pairun.history.index import find_job
from pairun.language.argv import parse_argv
from pairun.runner.rerun import CARRIED_SETTINGS, prepare_again

HELP = """\
usage: pairun rerun ID [-Dkey=value ...] [OPTIONS]

Run a past job again, with the very code and hyperparameters that it ran, whatever has become of their files.
Each -D replaces that parameter. The options are those of a run, such as --detach, --dry-run, --json and --backend."""


def main(argv: list[str]) -> int:
    options = split_options(argv)
    if options.wants_help:
        print(HELP)
        return 0
    if not options.words or options.words[0].startswith("-") or options.values.keys() & {"-e", "-f"}:
        raise InputError("name the job first, then what to change: pairun rerun last -Dkey=value")
    earlier = find_job(load_settings().home, options.words[0]).spec(with_secrets=True)
    settings = options.settings(**{name: getattr(earlier.settings, name) for name in CARRIED_SETTINGS})
    terminal = Terminal(json_only="--json" in options.switches)
    changes = parse_argv(["-name", earlier.job.algorithm, *options.words[1:]])
    prepared = prepare_again(earlier, changes, options.variables, settings, terminal, "--dry-run" in options.switches)
    return jobs.run_one(prepared, terminal, options.switches)
