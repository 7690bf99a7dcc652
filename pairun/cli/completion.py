"""pairun completion: shell completion, with candidates taken from the tree of options."""

from __future__ import annotations

import argparse
import re

from pairun.cli.arguments import Parser
from pairun.cli.tree import command_tree
from pairun.cli.verbs import VERBS
from pairun.config.schema import describe
from pairun.config.settings import Settings, load_settings
from pairun.history.index import all_jobs, find_job
from pairun.job.parameters import PARAMETERS

_BASH = """\
_pairun() {
    local IFS=$'\\n'
    COMPREPLY=($(pairun completion --words "${COMP_WORDS[@]:1:$COMP_CWORD}" 2>/dev/null))
    if [[ ${COMPREPLY[0]} == *= && -n $BASH_VERSION ]]; then compopt -o nospace 2>/dev/null; fi
    return 0
}
complete -o default -F _pairun pairun"""

SCRIPTS = {
    "bash": _BASH,
    "zsh": "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n" + _BASH,
    "fish": "complete -c pairun -a '(pairun completion --words (commandline -opc)[2..] (commandline -ct)\"\")'",
}
_TAKE_A_JOB = ("status", "logs", "wait", "kill", "rerun", "report")
_RECENT_JOBS = 30


def configure(parser: Parser) -> None:
    parser.description = 'Print a completion script. For bash: eval "$(pairun completion bash)"'
    wanted = parser.add_mutually_exclusive_group(required=True)
    wanted.add_argument("shell", choices=SCRIPTS, nargs="?")
    wanted.add_argument("--words", dest="typed", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(options: argparse.Namespace) -> int:
    if options.shell:
        print(SCRIPTS[options.shell])
        return 0
    *before, current = options.typed or [""]
    print("\n".join(word for word in sorted(set(_candidates(before, current))) if word.startswith(current)))
    return 0


def _candidates(before: list[str], current: str) -> list[str]:
    verb = before[0] if before and before[0] in VERBS else None
    parser, given = command_tree([verb] if verb else []), before
    while given and given[0] in parser.branches:
        parser, given = parser.branches[given[0]], given[1:]
    if given and (option := parser.options.get(given[-1])) and option.nargs != 0:
        return list(
            describe(Settings, option.dest)[1].choices if option.dest in Settings._fields else option.choices or ()
        )
    if current.startswith("-"):
        command = ["-name", "-project", *(f"-D{key}=" for key in PARAMETERS)] if parser.takes_command else []
        return [*(name for name, option in parser.options.items() if option.help != argparse.SUPPRESS), *command]
    if verb in _TAKE_A_JOB:
        return _job_words(verb, given)
    return [] if given else list(parser.branches or ([] if verb else VERBS))


def _job_words(verb: str, given: list[str]) -> list[str]:
    home = load_settings().home
    if verb == "logs" and given:
        return [task.name for task in find_job(home, given[0]).spec().job.tasks]
    recent = [status for _, status in all_jobs(home)[:_RECENT_JOBS]]
    # A name that the shell would interpret is not offered.
    names = [status["name"] for status in recent if re.fullmatch(r"[\w.-]+", status["name"])]
    return ["last", *names, *(status["id"] for status in recent)]
