"""`pairun runtime`: builds, lists and removes PAI's old TensorFlow runtimes."""

from __future__ import annotations

import argparse
import sys

from pairun.base.errors import InputError
from pairun.cli.arguments import Parser
from pairun.config.settings import Settings, load_settings
from pairun.display.terminal import Terminal
from pairun.runtimes.candidates import Candidate, known_runtimes
from pairun.runtimes.install import RECIPES, added_packages, install_runtime, recipe_name, remove_runtime
from pairun.runtimes.interpreter import inspect_interpreter


def configure(parser: Parser) -> None:
    parser.description = "Build, list and remove the TensorFlow 1 runtimes that PAI's names stand for."
    verbs = parser.add_subparsers(required=True, metavar="install|ls|rm")

    installing = verbs.add_parser("install", help="build a runtime")
    installing.add_argument("name", metavar="NAME", help=", ".join(RECIPES))
    installing.add_argument("packages", metavar="PACKAGE", nargs="*", help="more pip requirements, such as 'jieba'")
    installing.set_defaults(act=_install)

    verbs.add_parser("ls", help="list the runtimes").set_defaults(act=_list)

    removing = verbs.add_parser("rm", help="remove an installed runtime")
    removing.add_argument("name", metavar="NAME")
    removing.set_defaults(act=_remove)


def main(arguments: argparse.Namespace) -> int:
    arguments.act(arguments, load_settings(), Terminal())
    return 0


def _install(arguments: argparse.Namespace, settings: Settings, terminal: Terminal) -> None:
    python = install_runtime(arguments.name, arguments.packages, settings, terminal)
    terminal.result(f"jobs with -name {recipe_name(arguments.name)} now run on {python}")


def _list(_: argparse.Namespace, settings: Settings, terminal: Terminal) -> None:
    runtimes = {**known_runtimes(settings), "(pairun's own)": sys.executable}
    width = max(map(len, runtimes))
    for name, python in runtimes.items():
        try:
            held = inspect_interpreter(Candidate(name, python).executable(settings), settings).describe()
        except InputError:
            held = "cannot be run"
        added = [] if name in settings.runtimes else added_packages(name, settings)
        terminal.result(f"{name:<{width}}  {held:<34}  {python}" + (f"  with {', '.join(added)}" if added else ""))
    if len(runtimes) == 1:
        terminal.notice("no old runtime is installed; `pairun runtime install --help` names those it can build")


def _remove(arguments: argparse.Namespace, settings: Settings, terminal: Terminal) -> None:
    terminal.result(f"removed {remove_runtime(arguments.name, settings)}")
