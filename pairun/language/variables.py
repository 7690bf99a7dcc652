"""Fills ${x} and $x. It happens after parsing, so a variable's text is never read as syntax."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pairun.base.errors import did_you_mean
from pairun.base.textfiles import MAX_TEXT_BYTES, TEXT_LIMIT
from pairun.language.places import Place
from pairun.language.queries import fill_query
from pairun.language.statements import Pai, Select, Statement, Unsupported, Write

VARIABLE = r"\$(?:\{([^{}\n]{1,200})\}|([A-Za-z_][A-Za-z0-9_]*))"

AnyStatement = TypeVar("AnyStatement", bound=Statement)


def fill(statement: AnyStatement, variables: Mapping[str, str]) -> AnyStatement:
    """From `variables`, then the environment. An unfilled ${x} is an error; an unfilled $x stays as it is."""
    filler = _Filler(variables)
    filled: Any = statement
    if isinstance(statement, Pai):
        filled = filler.pai(statement)
    elif isinstance(statement, Select | Write):
        text = fill_query(statement.text, statement.place, lambda variable: filler.nested(variable, statement.place))
        filled = statement._replace(text=text)
    elif not isinstance(statement, Unsupported):
        filled = filler.nested(statement, statement.place)
    result: AnyStatement = filled
    return result


class _Filler:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._added = 0

    def pai(self, pai: Pai) -> Pai:
        def option(name: str, value: str | None) -> Any:
            return self._text(value, pai.place_of(name).value) if value and "$" in value else value

        return pai._replace(
            name=option("-name", pai.name),
            project=option("-project", pai.project),
            job_name=option("-jobname", pai.job_name),
            params={key: option("-D" + key, value) for key, value in pai.params.items()},
        )

    def nested(self, value: Any, place: Place) -> Any:
        if isinstance(value, str):
            return self._text(value, place)
        if not isinstance(value, tuple) or isinstance(value, Place):
            return value
        return getattr(value, "_make", tuple)(self.nested(item, place) for item in value)

    def _text(self, text: str, place: Place) -> str:
        def replace(match: re.Match[str]) -> str:
            name = (match[1] or match[2]).strip()
            value = self._variables.get(name, os.environ.get(name))
            if value is None and match[1]:
                offset = place.written.find(match[0])
                at = place if offset < 0 else place.between(place.start + offset, place.start + offset + len(match[0]))
                hint = did_you_mean(name, self._variables)
                raise at.error(f"{match[0]} has no value{hint}\npass --var {name}=VALUE, or set it in the environment")
            self._added += len(value or "")
            if self._added > MAX_TEXT_BYTES:
                raise place.error(f"variables make this statement longer than {TEXT_LIMIT}")
            return match[0] if value is None else value

        return re.sub(VARIABLE, replace, text)
