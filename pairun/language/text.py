"""Console text -> statements."""

from __future__ import annotations

import sys
from itertools import pairwise
from typing import Any

from lark import UnexpectedInput

from pairun.base.errors import InputError, did_you_mean
from pairun.base.textfiles import MAX_TEXT_BYTES, TEXT_LIMIT, decode_text, tidied
from pairun.base.units import counted
from pairun.language.grammars import parser, unexpected_span
from pairun.language.options import Word, read_options
from pairun.language.places import Place, ValueProblem, quoted, whole
from pairun.language.quoting import QUOTES, is_quoted, unquote
from pairun.language.sql import read_sql
from pairun.language.statements import AddResource, OptionPlace, Pai, Statement, Unsupported, Use
from pairun.language.tunnel import read_tunnel

MAX_WORDS = 200_000
MAX_PROPERTIES = 100
_PROPERTY = "odps.pai.property."
_RESOURCE_KINDS = ("file", "archive", "py")


def read_command_file(path: str) -> str:
    """The text of a file, or of stdin for "-"."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the command file {path}: {error.strerror}") from None
    return decode_text(data, "stdin" if path == "-" else path)


def parse_text(text: str, origin: str = "-e", first: int = 1) -> list[Statement]:
    """`set` gives no statement of its own: it changes the pai statements after it.

    Of the statements before number `first`, only `use` and `set` count.
    """
    if len(text) > MAX_TEXT_BYTES:
        raise InputError(f"{origin} is longer than {TEXT_LIMIT}")
    source = whole(tidied(text, origin), "stdin" if origin == "-" else origin)
    statements: list[Statement] = []
    properties: dict[str, Word] = {}
    trees = _split(source)
    if first > max(1, len(trees)):
        raise InputError(f"-k {first}: {source.origin} has only {counted(len(trees), 'statement')}")
    for number, tree in enumerate(trees, 1):
        words = [_word(source.between(token.start_pos, token.end_pos)) for token in tree.children]
        place = source.between(words[0].place.start, words[-1].place.end)
        verb = words[0].text.lower() if tree.data != "sql" else None
        if number < first and verb not in ("use", "set"):
            continue
        if verb == "pai":
            statements.append(_overridden(read_options(words[1:], words[0].place), properties))
            continue
        _refuse_swallowed_command(words)
        if verb == "set":
            properties.update(_read_set(words, place))
            if len(properties) > MAX_PROPERTIES:
                raise place.error(f'"set" may override {MAX_PROPERTIES} parameters at most')
        elif verb == "use":
            statements.append(_read_use(words, place))
        elif verb == "add":
            statements.append(_read_add(words, place))
        elif verb == "tunnel":
            statements.append(read_tunnel([word.place for word in words[1:]], place))
        else:
            statements.append(read_sql(words, place))
    return statements


def _split(source: Place) -> list[Any]:
    try:
        parsing: Any = parser("statements").parse_interactive(source.text)
        for count, _token in enumerate(parsing.iter_parse()):
            if count == MAX_WORDS:
                raise InputError(f"{source.origin} holds more than the limit of {MAX_WORDS} words")
        return list(parsing.feed_eof().children)
    except UnexpectedInput as error:
        start, end = unexpected_span(error) or (source.end, source.end)
        place = source.between(start, end)
    if place.written not in QUOTES + "`":
        raise place.error(f"unexpected {quoted(place.written)}")
    raise place.error(f"this {place.written} is never closed, or an earlier quote lacks its partner")


def _word(place: Place) -> Word:
    try:
        return Word(unquote(place.written), place)
    except ValueProblem as problem:
        raise place.error(str(problem)) from None


def _refuse_swallowed_command(words: list[Word]) -> None:
    for word, following in pairwise(words[1:]):
        if word.place.written.lower() == "pai" and following.text.startswith(("-name", "-project", "-D")):
            raise word.place.error('a statement starts with "pai"; remove what is before it, or end that with ";"')


def _overridden(pai: Pai, properties: dict[str, Word]) -> Pai:
    params = {key: value.text for key, value in properties.items()}
    places = {"-D" + key: OptionPlace(value.place, value.place) for key, value in properties.items()}
    return pai._replace(params={**pai.params, **params}, places={**pai.places, **places})


def _read_set(words: list[Word], place: Place) -> dict[str, Word]:
    """The -D parameter that this sets, if any. Other keys tune MaxCompute, and mean nothing here."""
    key, equals, value = (part.strip() for part in " ".join(word.place.written for word in words[1:]).partition("="))
    if not key or not equals:
        raise place.error('"set" takes a key and a value, as in: set odps.pai.property.jobName=nightly;')
    if not key.startswith(_PROPERTY):
        return {}
    value_place = place.between(place.text.index("=", place.start) + 1, place.end)
    return {key.removeprefix(_PROPERTY): Word(unquote(value) if is_quoted(value) else value, value_place)}


def _read_use(words: list[Word], place: Place) -> Use:
    if len(words) != 2:
        raise place.error('"use" takes the name of one project and then ";"')
    return Use(words[1].text.strip("`"), words[1].place)


def _read_add(words: list[Word], place: Place) -> AddResource | Unsupported:
    usage = "add file|archive|py PATH [as NAME] [comment 'TEXT'] [-f];"
    kind = words[1].text.lower() if len(words) > 1 else ""
    if kind in ("jar", "table", "user", "volumefile", "volumearchive", "accountprovider", "trustedproject"):
        return Unsupported(f"add {kind}", place)
    if kind not in _RESOURCE_KINDS:
        raise place.error(f"cannot add {quoted(kind)}{did_you_mean(kind, _RESOURCE_KINDS)}\nwrite: {usage}")
    rest = [word for word in words[2:] if word.place.written != "-f"]
    clauses = {keyword.text.lower(): value.text for keyword, value in zip(rest[1::2], rest[2::2], strict=False)}
    if len(rest) != 1 + 2 * len(clauses) or clauses.keys() - {"as", "comment"}:
        raise place.error(f'cannot read this "add" statement; write: {usage}')
    return AddResource(rest[0].text, clauses.get("as"), len(rest) < len(words) - 2, place)
