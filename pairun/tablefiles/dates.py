"""How dates and times are spelt in text, and reading a column of them. The patterns suit both RE2 and Python."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

ORDERS = ("dmy", "mdy")
TIME_OF_DAY = r"[ T][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
YEAR_FIRST = "[0-9]{4}(?:-[0-9]{2}-[0-9]{2}|/[0-9]{1,2}/[0-9]{1,2})"
YEAR_LAST = "[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{4}"

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = f"(?i:{'|'.join(_MONTHS)}|sept|{'|'.join(month[:3] for month in _MONTHS)})"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_WEEKDAY = "(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_NAMED = rf"{_WEEKDAY}(?:{_DAY}\.?[ /-]?{_MONTH}\.?,?[ /-]?|{_MONTH}\.?[ /-]{_DAY}(?:, ?|[ /-]))"
_CHINESE = "[0-9]{4}年[0-9]{1,2}月[0-9]{1,2}日"
_HALF_OF_DAY = "[ \u202f]?(?i:[ap]m)"
ANY = (
    f"(?:{YEAR_FIRST}|{YEAR_LAST}|{_NAMED}[0-9]{{4}}|{_CHINESE}|[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}})"
    f"(?:,?{TIME_OF_DAY}(?:{_HALF_OF_DAY})?)?"
)
WITHOUT_CENTURY = f"(?:[0-9]{{1,2}}[/-][0-9]{{1,2}}[/-]|[0-9]{{2}}[.][0-9]{{2}}[.]|{_NAMED})[0-9]{{2}}(?:,? .*)?"

_IN_WORDS = re.compile(
    rf"(?:(?P<named>{_NAMED})(?P<year>[0-9]{{4}})|(?P<digits>[^ ,T]+))"
    rf"(?:,?[ T](?P<hour>[0-9]{{1,2}})(?P<rest>:[0-9:.]+)(?P<half>{_HALF_OF_DAY})?)?"
)


def read_times(column: pa.Array, data_type: pa.DataType, order: str | None) -> pa.Array:
    """Raises ValueError if a value is no time, or does not fit the type."""
    if pc.any(pc.match_substring_regex(column, "[A-Za-z]{2}|[年,]")).as_py():
        distinct = column.dictionary_encode()
        column = pa.array(map(_in_digits, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)
    if order:
        year_first = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
        column = pc.replace_substring_regex(column, r"\A([0-9]{1,2})[./-]([0-9]{1,2})[./-]([0-9]{4})", year_first)
    column = pc.replace_substring(column, "/", "-")
    for lone_digit in (r"\A([0-9]{4}-)([0-9])(-)", r"\A([0-9-]{8})([0-9])([ T]|\z)", r"([ T])([0-9])(:)"):
        column = pc.replace_substring_regex(column, lone_digit, r"\10\2\3")
    column = pc.replace_substring_regex(column, r"(\.[0-9]{3}[0-9]*?)0+($|[Z+-])", r"\1\2")
    if pa.types.is_date(data_type):
        return pc.replace_substring_regex(column, r"[ T]00:00(:00(\.0+)?)?\z", "").cast(data_type)
    zoned = pc.match_substring_regex(column, r"\A.{11,}(?:Z|[+-][0-9:]{2,5})\z")
    in_utc = pc.if_else(zoned, column, None).cast(pa.timestamp(data_type.unit, "UTC")).cast(data_type)
    return pc.coalesce(in_utc, pc.if_else(zoned, None, column).cast(pa.timestamp(data_type.unit)).cast(data_type))


def _in_digits(text: str) -> str:
    """Without the names of months and the halves of the day."""
    if not (parts := _IN_WORDS.fullmatch(text)):
        return text
    if named := parts["named"]:
        month = next(number for number, name in enumerate(_MONTHS, 1) if name[:3] in named.lower())
        day = f"{parts['year']}-{month}-{re.sub('[^0-9]', '', named)}"
    else:
        day = re.sub("[年月]", "-", parts["digits"]).removesuffix("日")
    if not parts["hour"]:
        return day
    hour = int(parts["hour"])
    if half := parts["half"]:
        if hour > 12:
            raise ValueError("no hour of a half day")
        hour = hour % 12 + 12 * half.lower().endswith("pm")
    return f"{day} {hour}{parts['rest']}"


class DateOrder:
    """Whether a column's 01/02/2026 has the day or the month first. Only its own values, or the user, can say."""

    def __init__(self, given: str | None) -> None:
        self._possible = {given} if given else set(ORDERS)
        self._is_given = bool(given)
        self._matters = False

    def observe(self, column: pa.Array) -> None:
        if self._is_given or not pc.any(pc.match_substring_regex(column, rf"\A\s*{YEAR_LAST}")).as_py():
            return
        self._matters = True
        past_twelve = "(?:1[3-9]|[23][0-9])[./-]"
        for order, start in (("mdy", past_twelve), ("dmy", f"[0-9]{{1,2}}[./-]{past_twelve}")):
            if pc.any(pc.match_substring_regex(column, rf"\A\s*{start}")).as_py():
                self._possible.discard(order)

    @property
    def settled(self) -> str | None:
        return next(iter(self._possible)) if len(self._possible) == 1 else None

    @property
    def doubt(self) -> str | None:
        if not self._matters or self.settled:
            return None
        if self._possible:
            return "none of its values shows whether the day or the month comes first"
        return "some of its values have the day first, and some the month"
