"""pairun completion: shell completion, with candidates taken from the verbs' own help."""

from __future__ import annotations

import io
import re
from contextlib import redirect_stdout, suppress
from importlib import import_module

from pairun.base.errors import PairunError
from pairun.cli.arguments import Parser
from pairun.cli.help import OPTIONS
from pairun.cli.verbs import VERBS
from pairun.config.settings import Settings, describe, load_settings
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


def main(argv: list[str]) -> int:
    if argv[:1] == ["--words"]:
        *before, current = argv[1:] or [""]
        print("\n".join(word for word in sorted(set(_candidates(before, current))) if word.startswith(current)))
        return 0
    parser = Parser("pairun completion", 'Print a completion script. For bash: eval "$(pairun completion bash)"')
    parser.add_argument("shell", choices=SCRIPTS)
    print(SCRIPTS[parser.parse_args(argv).shell])
    return 0


def _candidates(before: list[str], current: str) -> list[str]:
    verb = before[0] if before and before[0] in VERBS else None
    if verb is None or (verb == "rerun" and before[1:]):
        setting = before[-1].removeprefix("--").replace("-", "_") if before else ""
        if setting in Settings._fields:
            return list(describe(setting)[1].choices)
        if current.startswith("-"):
            options = (text.split()[0] for text in OPTIONS)
            return ["-name", "-project", "-e", "-f", *options, *(f"-D{key}=" for key in PARAMETERS)]
        return [] if before else list(VERBS)
    if verb in _TAKE_A_JOB and not current.startswith("-"):
        return _job_words(verb, before[1:])
    actions = re.search(r"([a-z|]+) \.\.\.$", _help(verb, []), re.MULTILINE)  # the usage ends "cp|ls|rm ..."
    known = actions[1].split("|") if actions else []
    if current.startswith("-"):
        return re.findall(r"(?<![\w-])--[a-z][\w-]*", _help(verb, [word for word in before[1:2] if word in known]))
    return [] if before[1:] else known


def _job_words(verb: str, given: list[str]) -> list[str]:
    home = load_settings().home
    if verb == "logs" and given:
        return [task["task"] for task in (find_job(home, given[0]).stored_status() or {}).get("tasks", [])]
    recent = [status for _, status in all_jobs(home)[:_RECENT_JOBS]]
    # A name that the shell would interpret is not offered.
    names = [status["name"] for status in recent if re.fullmatch(r"[\w.-]+", status["name"])]
    return ["last", *names, *(status["id"] for status in recent)]


def _help(verb: str, words: list[str]) -> str:
    with redirect_stdout(io.StringIO()) as text, suppress(SystemExit, PairunError):
        import_module(f"pairun.cli.{verb}").main([*words, "--help"])
    return text.getvalue()
