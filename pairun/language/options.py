"""The words after `pai` -> a statement. Text and argument lists both end up here."""

from collections.abc import Sequence
from typing import NamedTuple

from pairun.base.errors import InputError, did_you_mean
from pairun.language.places import Place, quoted
from pairun.language.quoting import LONG_DASHES
from pairun.language.statements import OptionPlace, Pai

NAMED_OPTIONS = ("-name", "-project", "-jobname", "-lineage")


class Word(NamedTuple):
    text: str  # without its quotes
    place: Place


def read_options(words: Sequence[Word], statement: Place) -> Pai:
    values: dict[str, str] = {}
    places: dict[str, OptionPlace] = {}
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        option, value = _read_option(word, waiting)
        values[option] = value.text
        places[option] = OptionPlace(_around_equals(word.place)[0], value.place)
    if not values.get("-name"):
        raise statement.error("this pai command has no -name; add -name tensorflow")
    params = {option[2:]: value for option, value in values.items() if option.startswith("-D")}
    return Pai(values["-name"], values.get("-project") or None, params, values.get("-jobname") or None, places)


def _read_option(word: Word, waiting: list[Word]) -> tuple[str, Word]:
    text = with_plain_dash(word.text)
    if text == "-D" and _value_follows(waiting):
        word = waiting.pop()
        text += word.text
    option, equals, value = text.partition("=")
    if option.lower() in NAMED_OPTIONS:
        option = option.lower()
    elif not option.startswith("-D"):
        raise _not_an_option(word, option)
    elif option == "-D" or len(option.split()) > 1:
        raise word.place.error("-D takes a name and a value, as in -Dscript=train.py")

    value_place = _around_equals(word.place)[1]
    if value or (equals and value_place.written):  # what is written may be a pair of quotes
        return option, Word(value, value_place)
    if not equals and option not in NAMED_OPTIONS:
        return option, Word("true", word.place)
    if _value_follows(waiting):
        return option, waiting.pop()
    if not equals:
        raise word.place.error(f"{option} needs a value after it")
    return option, Word("", word.place)


def with_plain_dash(text: str) -> str:
    return "-" + text[1:] if text.startswith(tuple(LONG_DASHES)) else text


def _value_follows(waiting: list[Word]) -> bool:
    """Whether the next word is no option. A quoted word, -1 and --flag are none."""
    if not waiting:
        return False
    key = with_plain_dash(waiting[-1].place.written).partition("=")[0]
    return not (key.startswith("-") and key[1:2].isalpha() and " " not in key)


def _around_equals(place: Place) -> tuple[Place, Place]:
    equals = place.text.find("=", place.start, place.end)
    if equals < 0:
        return place, place
    return place.between(place.start, equals), place.between(equals + 1, place.end)


def _not_an_option(word: Word, option: str) -> InputError:
    if option.startswith("-") and len(option) > 1:
        hint = did_you_mean(option, NAMED_OPTIONS)
        if not hint and option.startswith("--"):
            hint = "; the script's own flags go inside -DuserDefinedParameters='...'"
        elif not hint:
            hint = f"; did you mean {quoted('-D' + option[1:].removeprefix('d'))}?"
        return _around_equals(word.place)[0].error(f"unknown option {quoted(option)}{hint}")
    if word.text.lower() in ("pai", "use", "set", "create", "drop", "alter", "add", "tunnel", "desc", "show", "read"):
        advice = 'end the statement before it with ";"'
    elif word.text.startswith("="):
        advice = 'put no blank before "="'
    elif word.text.startswith("#"):
        advice = '"#" starts a comment only first on a line; use "--"'
    else:
        advice = "options start with -D, and a value with blanks needs quotes"
    return word.place.error(f"unexpected {quoted(word.text)} in a pai command; {advice}")
