"""The one tree of verbs and options, from which the command line is parsed and completed."""

from __future__ import annotations

from collections.abc import Collection
from importlib import import_module

from pairun.cli import run_options
from pairun.cli.arguments import Parser
from pairun.cli.verbs import VERBS


def command_tree(verbs: Collection[str] = VERBS) -> Parser:
    """The root takes the options of a run. Verbs that are not asked for are left out, since each costs its imports."""
    root = Parser("pairun", add_help=False)
    run_options.add_run_options(root)
    run_options.add_text_options(root)
    if verbs:
        branches = root.add_subparsers()
        for verb in verbs:
            import_module(f"pairun.cli.{verb}").configure(branches.add_parser(verb, prog=f"pairun {verb}"))
    return root
