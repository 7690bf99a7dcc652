"""Gets a syntax tree out of source that may be Python 2, or broken."""

from __future__ import annotations

import ast
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
# The closing quote is optional, so that no match fails and the search stays linear.
_STRING_OR_COMMENT = re.compile(
    r"""\#[^\n]*|(?:\b[uU](?=[rR]))?((?:\b[rRbBuUfF]{1,2})?)(('''|\"\"\")(?:[^\\]|\\.)*?(?:\3|\\?\Z)"""
    r"""|(['"])(?:[^\\\n]|\\.)*?(?:\4|\\?(?=\n|\Z)))""",
    re.DOTALL,
)
_PYTHON2_FORMS = [
    ("a print statement", r"(?<![.\w])print(?:[ \t]*>>|(?=[ \t]+[\w`\[{+~\\-]|[ \t]*\0))", "_ = "),
    ("an exec statement", r"(?<![.\w])exec(?=[ \t]+\w|[ \t]*\0)", "_ = "),
    ("`except Error, name`", r"(\bexcept\b[ \t]*(?:\([^()]*\)|[\w.]+(?:\(\))?))[ \t]*,", r"\1 as "),
    ("`raise Error, value`", r"\braise([ \t]+[\w.\[\]]+[ \t]*,)", r"_ = \1"),
    ("backquotes", r"`([^`\n]*)`", r"(\1)"),
    ("a long or octal number", r"(?<![\w.])(?:(0[xX][\da-fA-F]+)[lL]|0*([1-9]\d*|0)[lL]?)(?![\w.])", r"\1\2"),
    ("the <> operator", r"<>", "!="),
    ("a tuple parameter", r"\blambda[ \t]*\(([\w, ]*)\)", r"lambda \1"),
    ("a tuple parameter", r"(\bdef[ \t]+\w+\([\w, ]*)\(([\w, ]*)\)", r"\1\2"),
    ("async or await as a name", r"\b(async|await)\b(?=[ \t]*[=,.)])", r"\1_"),
]


class Parsed(NamedTuple):
    tree: ast.Module
    text: str
    fault: str | None = None  # why Python 3 refuses it
    line: int = 0
    is_python2: bool = False


def parse_source(source: bytes, compiles: bool = False) -> Parsed:
    """Only with `compiles` does it find faults such as `return` outside a function."""
    text = re.sub(r"\r\n?", "\n", source.decode("utf-8-sig", errors="replace"))
    try:
        return Parsed(_parse(source, compiles), text)
    except _UNPARSABLE as error:
        mixes_tabs = isinstance(error, TabError)
        fault, line = getattr(error, "msg", None) or "too complex to parse", getattr(error, "lineno", None) or 1
    modern, form = _modernised(text.expandtabs(8), line)
    form = "tabs mixed with spaces" if mixes_tabs else form
    try:
        tree = _parse(modern)
    except _UNPARSABLE:
        tree = _parse_lines(modern)
    return Parsed(tree, text, form or fault, line, is_python2=form is not None)


def _parse(source: bytes | str, compiles: bool = False) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if compiles:
            compile(source, "entry", "exec", dont_inherit=True)
        return ast.parse(source)


def _modernised(text: str, faulty_line: int) -> tuple[str, str | None]:
    """Text with the same names on the same lines that Python 3 parses, and the Python 2 form on the faulty line."""
    strings: list[str] = []
    form = "a ur'' string" if re.search(r"""\b[uU][rR]['"]""", _line(text, faulty_line)) else None

    def set_aside(match: re.Match[str]) -> str:
        if match[2] is None:
            return ""
        # Raw, because Python 2 allows escapes that Python 3 does not. Line breaks stay behind, to keep the numbering.
        strings.append("r" + match[2].replace("\n", " "))
        return "\0" + "\\\n" * match[2].count("\n") + " "

    code = _STRING_OR_COMMENT.sub(set_aside, text.replace("\0", ""))
    for name, pattern, replacement in _PYTHON2_FORMS:
        before, code = code, re.sub(pattern, replacement, code)
        if _line(before, faulty_line) != _line(code, faulty_line):
            form = form or name
    remaining = iter(strings)
    return re.sub("\0", lambda _: next(remaining), code), form


def _line(text: str, number: int) -> str:
    return "".join(text.split("\n", number)[number - 1 : number])


def _parse_lines(text: str) -> ast.Module:
    """The lines that parse alone, each inside an `if`, since nothing is known of when it runs."""
    statements: list[ast.stmt] = []
    for number, line in enumerate(text.split("\n")):
        if re.search(r"\b(import|tf|tensorflow)\b", line):
            with suppress(*_UNPARSABLE):
                statement = line.strip() + (" pass" if line.rstrip().endswith(":") else "")
                statements += ast.increment_lineno(_parse(statement), number).body
    return ast.Module([ast.If(ast.Constant(None), statements, [])], [])
