"""Text files whose columns are parted by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ltabayes.data.errors import InputError
from ltabayes.data.readers.table import (
    TOP_ROWS,
    Table,
    Wanted,
    check_names,
    column_names,
    header_position,
    typed_table,
)
from ltabayes.data.values import clean, counted, name_key

_SEPARATORS = "\t;,| "  # of two that fit equally, the earlier wins: 1,5;2,5 has two columns
_DECIMAL_COMMA = re.compile(r"-?[0-9][0-9.]*,([0-9]{1,2}|[0-9]{4,})")


def read_delimited(text: str, names: Sequence[str] | None, wanted: Wanted) -> Table:
    """Split a file's text into a table whose every cell is still text."""
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)  # Excel's hint, which the rows repeat
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    *top, _ = (text + "\n").split("\n", TOP_ROWS)
    if not any(line.strip() for line in top):
        raise InputError("The file is empty.")
    separator = max(_SEPARATORS, key=lambda candidate: _fit(top, candidate, names, wanted))
    if separator == " ":
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))

    rows, ends = _split(top, separator)
    if not rows:
        raise InputError("The file's first line is no row of a table. Save the data as CSV.")
    if names is None:
        header = header_position(rows, wanted)
        names = _full_header(rows[header], rows[header + 1 :], top[ends[header] :])
    else:
        header = _width_checked(rows, names)
    start = ends[header] if header >= 0 else 0
    text = [*text.split("\n", start), ""][start]
    body = _parse(text, separator, len(names), start).to_pandas()
    body.index = _line_numbers(text, len(body)) + start
    skipped = sum(any(column_names(row)) for row in rows[: max(header, 0)])
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row)
    table = typed_table(names, body, skipped=skipped)
    return replace(table, semicolons=separator == ";", has_commas=commas)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in some lines, and the number of the line on which each ends."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # an enormous cell; the rows above it are enough
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _fit(
    lines: list[str], separator: str, names: Sequence[str] | None, wanted: Wanted
) -> tuple[float, ...]:
    """How well a separator suits: it should find the user's columns, in rows of equal width."""
    rows = [row for row in _split(lines, separator)[0] if "".join(row).strip()]
    if not rows:
        return ()
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    found = width == len(names) if names else sum(map(wanted, rows[header_position(rows, wanted)]))
    if names is None and found == 1 and separator == " ":
        found = 0  # a lone column's answers may hold spaces
    return (found, separator != " " and width > 1, width > 1 and agreeing / len(rows))


def _full_header(header: list[str], rows: list[list[str]], lines: list[str]) -> list[str]:
    """The header, with a blank name for a column that every row has and the header lacks."""
    rows = [row for row in rows if row]
    if rows and all(len(row) == len(header) + 1 for row in rows):
        if not any(row[-1].strip() for row in rows):
            return [*header, ""]
        if all(line.startswith('"') for line in lines if line):  # row names, from R's write.table
            return ["", *header]
    if rows and header[-1:] == [""] and all(len(row) == len(header) - 1 for row in rows):
        return header[:-1]
    return header


def _width_checked(rows: list[list[str]], names: Sequence[str]) -> int:
    """Check `names` against the rows. Gives 0 if the first row only repeats them, else -1."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    check_names(names, max(widths, key=widths.__getitem__, default=0))
    return 0 if list(map(name_key, rows[0])) == list(map(name_key, names)) else -1


def _line_numbers(text: str, rows: int) -> np.ndarray:
    """The line of each row, blank lines counted, as far as the lines tell."""
    if text.count("\n") > rows:
        filled = np.flatnonzero([bool(line.strip()) for line in text.split("\n")])
        if len(filled) == rows:
            return filled + 1
    return np.arange(1, rows + 1)


def _parse(text: str, separator: str, width: int, start: int) -> pa.Table:
    """The rows below the header. One of another width is refused, as its cells may have shifted."""
    ragged = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not clean(row.text.replace(separator, "")):
            return "skip"
        ragged.append(row)
        return "error"

    if f'{separator} "' in text:  # a quote counts only straight after the separator
        text = re.sub(
            rf'(?<![^\n{separator}]) *("[^"]*(?:""[^"]*)*")', lambda match: match[1], text
        )
    columns = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode() + b"\n"),
            pyarrow.csv.ReadOptions(column_names=columns, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=judge
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        above = f"\n{text}\n".partition(f"\n{ragged[0].text}\n")[0].count("\n")
        raise InputError(
            f"Row {start + above + 1} has {counted(ragged[0].actual_columns, 'cell')}, but "
            f"the table has {counted(width, 'column')}: {ragged[0].text[:60]!r}. Give every row a "
            f"cell for each column, put text that holds {separator!r} in quotes, and delete "
            "remarks among the data."
        ) from None
    if text.count('"') % 2 and "\n" in table[-1][-1].as_py():
        raise InputError(
            f'Row {table.num_rows + start} opens a quote (") that is never closed. Close it.'
        )
    return table
