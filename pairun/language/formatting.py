"""Statements back to console text."""

from __future__ import annotations

from pairun.base.secrets import mask_params
from pairun.language.quoting import in_quotes
from pairun.language.statements import Pai


def format_command(pai: Pai) -> str:
    """The statement as console text, a parameter a line, with its secrets masked."""
    named = {"-name": pai.name, "-project": pai.project, "-jobname": pai.job_name}
    head = " ".join(f"{option} {_console_word(value)}" for option, value in named.items() if value)
    lines = [f"-D{_console_word(key)}={_console_word(value)}" for key, value in mask_params(pai.params).items()]
    return "\n    ".join(["pai " + head, *lines]) + ";"


def _console_word(text: str) -> str:
    if text.isascii() and text.replace("_", "").isalnum():
        return text
    return "".join(each if each.isprintable() or each > "\uffff" else f"\\u{ord(each):04x}" for each in in_quotes(text))
