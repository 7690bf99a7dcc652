"""Keeps a spreadsheet from running text as a formula, by an apostrophe that can be taken off again."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

# Text that already starts with such apostrophes gets one more, so that taking one off is always right.
_FORMULA = r"'*(?:[\t\r\n]|[\x00-\x20\x{a0}\x{3000}\x{feff}]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"


def guarded(column: pa.Array) -> pa.Array:
    is_formula = pc.match_substring_regex(column, rf"\A{_FORMULA}")
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", column, ""), column)


def unguarded(column: pa.Array) -> pa.Array:
    is_guarded = pc.match_substring_regex(column, rf"\A'{_FORMULA}")
    return pc.if_else(is_guarded, pc.utf8_slice_codeunits(column, 1), column)
