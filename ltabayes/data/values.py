"""What one cell says: a number or a piece of text, however it was typed or stored."""

import datetime
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

type Value = float | str

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
AMOUNT = re.compile(r"[-+$€£¥ ]*[0-9][0-9., ]*[$€£¥%]?")

# What a cell raises if Python cannot hold it: a far-off date, an unknown time zone, broken text.
CELL_ERRORS = (ValueError, OverflowError, NotImplementedError, KeyError)

# How R, pandas, SQL, Mplus, SAS, Stata and spreadsheets write "no value". "None" is an answer.
_NO_VALUE = re.compile(r"|na|n/a|nan|nat|<na>|null|\*|\.[a-z]?|#n/a|#(null|div/0|value|ref|num)!")
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\ufeff]")


def clean(text: str) -> str:
    """Text without stray spaces and control characters, its accents composed."""
    return " ".join(unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).split())


def nfkc(text: str) -> str:
    """Text in its ordinary letters and digits, in place of full-width ones and the like."""
    return unicodedata.normalize("NFKC", text)


def as_text(cell: object) -> str:
    """Any cell as a CSV file would hold it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if cell is None or pd.isna(cell) is True:
        return ""
    if isinstance(cell, datetime.datetime | np.datetime64):
        return str(pd.Timestamp(cell).tz_localize(None)).removesuffix(" 00:00:00")
    if isinstance(cell, np.float32) and cell.is_integer():  # its short form drops an id's digits
        return str(int(cell))
    return str(cell).removesuffix(".0") if isinstance(cell, numbers.Real) else str(cell)


def as_value(cell: object) -> Value:
    """A cell, or a value in an option: ``1``, ``1.0`` and ``" 1"`` are all the number 1."""
    text = clean(as_text(cell))
    numeral = nfkc(text).replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(NUMBER, numeral):
        return float(numeral)
    return text.capitalize() if text.lower() in ("true", "false") else text


def key(value: Value) -> Value:
    """What the spellings of one value share: ``Yes`` and ``yes`` have one key."""
    if isinstance(value, str):
        return nfkc(value).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return value


def name_key(name: object) -> str:
    """What the spellings of one column name share."""
    return nfkc(clean(as_text(name))).casefold()


def is_no_value(value: Value) -> bool:
    """Whether this is some program's way to write an empty cell."""
    return isinstance(value, str) and bool(_NO_VALUE.fullmatch(nfkc(value).lower()))


def filled_values(cells: Iterable[object]) -> list[Value]:
    """The values of the cells that are not empty; none if the cells cannot be read."""
    try:
        return [value for value in map(as_value, cells) if not is_no_value(value)]
    except CELL_ERRORS:
        return []


def label(value: Value) -> str:
    """A value as tables show it."""
    return value if isinstance(value, str) else f"{value + 0.0:.15g}"


def natural_key(value: Value) -> list[tuple[float, str]]:
    """Sorts numbers by size, and ``w2`` before ``w10``."""
    if not isinstance(value, str):
        return [(value, "")]
    pieces = re.findall(r"([0-9]+)|([^0-9]+)", nfkc(value).casefold())
    return [(float(digits) if digits else np.inf, text) for digits, text in pieces]


def show(values: Iterable[Value], most: int = 12) -> str:
    """Values for a message, as Python would take them."""
    shown = [repr(value[:60]) if isinstance(value, str) else label(value) for value in values]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def counted(number: int, one: str, many: str = "") -> str:
    """``1 row``, ``2,000 rows``."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def listing(phrases: Sequence[str]) -> str:
    """``a, b and c``."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def listed(given: Any) -> list[Any]:
    """Nothing, one thing or several, as a list."""
    if given is None:
        return []
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    return list(given)
