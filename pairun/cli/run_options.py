"""Separates pairun's own --options from the words of a PAI command."""

from collections.abc import Sequence
from typing import NamedTuple

from pairun.base.errors import InputError, did_you_mean
from pairun.config.settings import Settings, load_settings

_SETTING_SWITCHES = ("--strict", "--in-allocation")
_SWITCHES = ("--dry-run", "--json", "--detach", *_SETTING_SWITCHES, "--help", "-h")
_SETTINGS = ("--python", "--tf-api", "--tf-config", "--max-restarts", "--backend", "--profile", "--project")
_VALUED = (*_SETTINGS, "--var", "-e", "-f")


class RunOptions(NamedTuple):
    words: list[str]  # the rest, in order
    switches: set[str]
    values: dict[str, str]
    variables: dict[str, str]

    @property
    def wants_help(self) -> bool:
        return not self.switches.isdisjoint(("--help", "-h"))

    def settings(self, **fallbacks: object) -> Settings:
        given: dict[str, object] = {name: value for name, value in self.values.items() if name in _SETTINGS}
        given.update(dict.fromkeys(self.switches.intersection(_SETTING_SWITCHES), True))
        return load_settings(**{**fallbacks, **{name[2:].replace("-", "_"): value for name, value in given.items()}})


def split_options(argv: Sequence[str]) -> RunOptions:
    """Written by hand, since argparse would take -Dkey=value and -name apart."""
    options = RunOptions([], set(), {}, {})
    remaining = iter(argv)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word in _SWITCHES:
            options.switches.add(word)
        elif name in _VALUED:
            given = value if equals else next(remaining, None)
            if given is None:
                raise InputError(f"{name} needs a value after it")
            _store(options, name, given)
        elif word.startswith("--") and not _continues_a_value(options.words):
            hint = did_you_mean(name, _SWITCHES + _VALUED)
            advice = "a script's own flags go in -DuserDefinedParameters; see: pairun --help"
            raise InputError(f"unknown option {name[:60]}{hint}\n{advice}")
        else:
            options.words.append(word)
    return options


def _store(options: RunOptions, name: str, value: str) -> None:
    if name == "--var":
        variable, equals, text = value.partition("=")
        if not variable or not equals:
            raise InputError("--var takes NAME=VALUE, as in --var ds=20260101")
        options.variables[variable] = text
    elif name in ("-e", "-f") and not options.values.keys().isdisjoint(("-e", "-f")):
        raise InputError("give one -e or -f; statements are separated by semicolons")
    else:
        options.values[name] = value


def _continues_a_value(words: Sequence[str]) -> bool:
    """After `-Dkey=`, or inside curly quotes, which a shell does not know and so cuts at every blank."""
    text = " ".join(words)
    return text.endswith("=") or max(map(text.rfind, "\u201c\u2018")) > max(map(text.rfind, "\u201d\u2019"))
