"""From a file of any format, or a data frame, to a `Table`. A library reads each format."""

import codecs
import json
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.limits import MAX_FILE_BYTES
from ltabayes.data.readers.delimited import read_delimited
from ltabayes.data.readers.table import (
    TOP_ROWS,
    Table,
    Wanted,
    check_names,
    column_names,
    header_position,
    typed_table,
)
from ltabayes.data.values import as_value, clean, name_key, show

_SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_R_FILES = {".rds", ".rda", ".rdata"}
_ARROW_FILES = {
    ".parquet": pyarrow.parquet.read_table,
    ".pq": pyarrow.parquet.read_table,
    ".feather": pyarrow.feather.read_table,
    ".arrow": pyarrow.feather.read_table,
}
_READSTAT_FILES = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def load_table(
    source: Any,
    *,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    wanted: Wanted = lambda name: False,
) -> Table:
    """Load a path, an open text file or a data frame. `wanted` helps to find the header."""
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source).expanduser(), names, sheet, encoding, wanted)
    elif hasattr(source, "read"):
        content = source.read()
        table = _read_text(content, names, encoding, wanted)
    elif hasattr(source, "collect_schema") and hasattr(source, "to_pandas"):
        table = _salvaged(source.columns, lambda columns: _from_polars(source[:, columns]))
    else:
        table = _frame_table(_as_frame(source))
    if names is not None:
        check_names(names, len(table.names))
        renamed = dict(zip(table.names, column_names(names), strict=True))
        table = replace(
            table,
            names=column_names(names),
            labels={renamed[old]: new for old, new in table.labels.items()},
            value_labels={renamed[old]: new for old, new in table.value_labels.items()},
            missing_ranges={renamed[old]: new for old, new in table.missing_ranges.items()},
            unreadable={renamed[old]: cause for old, cause in table.unreadable.items()},
        )
    if table.frame.empty:
        raise InputError("The table has no rows of data.")
    return table


def _read_file(
    path: Path, names: Sequence[str] | None, sheet: str | None, encoding: str | None, wanted: Wanted
) -> Table:
    suffix = path.suffix.lower()
    try:
        _check_file(path)
        # The libraries warn of styles and classes, which have no bearing on the answers.
        with warnings.catch_warnings(action="ignore"):
            if suffix in _SPREADSHEETS:
                return _choose(_read_sheets(path, names, wanted), sheet, wanted)
            if suffix in _R_FILES:
                from ltabayes.data.readers.r_files import read_r

                return _choose(read_r(path, encoding), sheet, wanted)
            if suffix in _READSTAT_FILES:
                return _read_labelled(path, encoding)
        if suffix in _ARROW_FILES:
            return _from_arrow(_ARROW_FILES[suffix](path))
        with pa.input_stream(path) as stream:  # unpacks .gz and .bz2
            return _read_text(stream.read(), names, encoding, wanted)
    except InputError:
        raise
    except Exception as error:  # each library has exceptions of its own for a damaged file
        raise InputError(
            f"Cannot read {path.name!r} as a {suffix or 'text'} file ({clean(str(error))[:200]}). "
            "Check that it is whole, readable, and in the format that its extension names."
        ) from error


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"'{path}' is a folder. Name the data file in it.")
    if not path.exists():
        hint = nearest_hint(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"There is no file '{path}'. {hint if '?' in hint else 'Check the path.'}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path.name!r} is larger than the limit of {MAX_FILE_BYTES:,} bytes. "
            "Save only the columns that you need."
        )
    if path.stat().st_size == 0:
        raise InputError(f"The file {path.name!r} is empty.")


def _read_text(
    content: str | bytes, names: Sequence[str] | None, encoding: str | None, wanted: Wanted
) -> Table:
    text, notes = (content, ()) if isinstance(content, str) else _decode(content, encoding)
    table = read_delimited(text.removeprefix("\ufeff"), names, wanted)
    return replace(table, notes=(*notes, *table.notes))


def _decode(content: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """The text, and a note if its encoding is one that the bytes cannot prove."""
    remedy = "Save it as 'CSV UTF-8', or name its encoding with encoding= (--encoding)."
    if encoding:
        try:
            return codecs.decode(content, encoding), ()
        except (UnicodeError, LookupError) as error:
            raise InputError(f"The file is not {encoding} text ({error}). {remedy}") from None
    from bs4 import UnicodeDammit

    # The statistical detectors often take a table's few accents for those of another alphabet.
    found = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    text, encoding = found.unicode_markup or "", str(found.original_encoding)
    if found.contains_replacement_characters or not encoding.startswith(("utf", "cp1252")):
        raise InputError(f"The file is not UTF-8, UTF-16 or Western European text. {remedy}")
    note = f"Read as Western European text (cp1252). Do its letters look wrong? {remedy}"
    return text, (note,) if encoding == "cp1252" else ()


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return pd.DataFrame(source)
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a pandas or Polars DataFrame, or a "
        "NumPy array of shape (people, waves, items)."
    )


def _frame_table(frame: pd.DataFrame) -> Table:
    """A frame's columns, and the named levels of its index, which often hold the id and wave."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    names = ["_".join(filter(None, column_names(n))) if isinstance(n, tuple) else n for n in frame]
    numbers = np.arange(1, len(frame) + 1)
    return Table(column_names(names), frame.set_axis(numbers), numbers)


def _salvaged(names: list[str], read: Callable[[list[str]], Table]) -> Table:
    """The table that `read` makes of its columns. Any that it fails on are marked unreadable."""

    def faults(some: list[str]) -> dict[str, str]:
        try:
            read(some)
        except Exception as error:
            if len(some) == 1:
                return {some[0]: str(error) or type(error).__name__}
            return faults(some[: len(some) // 2]) | faults(some[len(some) // 2 :])
        return {}

    try:
        return read(names)
    except Exception:
        read([])  # a damaged file fails here too, and is not searched
        unreadable = faults(names)
        if len(unreadable) == len(names):
            raise
    table = read([name for name in names if name not in unreadable])
    header, frame = list(table.names), table.frame.copy(deep=False)
    index_levels = len(header) + len(unreadable) - len(names)
    for at, name in enumerate(names, index_levels):
        if name in unreadable:  # it keeps its place, which ranges and `names` count on
            header.insert(at, clean(name))
            frame.insert(at, name, np.nan, allow_duplicates=True)
    unreadable = {clean(name): cause for name, cause in unreadable.items()}
    return replace(table, names=tuple(header), frame=frame, unreadable=unreadable)


def _from_polars(source: Any) -> Table:
    frame = source.to_pandas()
    for name, dtype in source.schema.items():
        if str(dtype).startswith("Enum"):
            frame[name] = frame[name].cat.set_categories(dtype.categories, ordered=True)
        elif str(dtype).startswith("Categorical"):  # in order of appearance, which is no order
            frame[name] = frame[name].astype(object)
        elif dtype.is_integer() and source[name].has_nulls():  # floats would round long ids
            frame[name] = source[name].to_pandas(use_pyarrow_extension_array=True)
    return _frame_table(frame)


def _from_arrow(source: pa.Table) -> Table:
    described = source.schema.pandas_metadata or {"columns": [], "index_columns": []}
    index = [name for name in described["index_columns"] if name in source.column_names]

    def read(names: list[str]) -> Table:
        kept = {*names, *index}
        # Arrow trips over pandas' description of an odd column even when that column is left out.
        columns = [c for c in described["columns"] if c.get("field_name", c["name"]) in kept]
        part = source.select([at for at, name in enumerate(source.column_names) if name in kept])
        part = part.replace_schema_metadata(
            {"pandas": json.dumps(described | {"columns": columns})}
        )
        return _frame_table(part.to_pandas())

    return _salvaged([name for name in source.column_names if name not in index], read)


def _read_sheets(path: Path, names: Sequence[str] | None, wanted: Wanted) -> dict[str, Table]:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    tables = {}
    for title, cells in sheets.items():
        if cells.empty:
            continue
        cells = cells.fillna("").set_axis(cells.index + 1)
        top = [column_names(row) for row in cells.head(TOP_ROWS).to_numpy().tolist()]
        if names is None:
            header = header_position(top, wanted)
            skipped = sum(map(any, top[:header]))
            tables[title] = typed_table(top[header], cells.iloc[header + 1 :], skipped=skipped)
        else:
            repeats = list(map(name_key, top[0])) == list(map(name_key, names))
            tables[title] = typed_table(
                [""] * cells.shape[1], cells.iloc[int(repeats) :], skipped=0
            )
    return tables


def _read_labelled(path: Path, encoding: str | None) -> Table:
    """SPSS, Stata and SAS. The last two's special missing values (.a to .z) arrive as NaN."""
    import pyreadstat

    reader = _READSTAT_FILES[path.suffix.lower()]
    options: dict[str, Any] = {"encoding": encoding} if encoding else {}
    if reader == "read_sav":
        options["user_missing"] = True
    read = partial(getattr(pyreadstat, reader), path, **options)
    _, details = read(metadataonly=True, disable_datetime_conversion=True)
    # pyreadstat knows only a few of the ways in which Stata can display a date.
    forms = set(filter(None, details.original_variable_types.values()))
    read = partial(
        read,
        extra_date_formats=[form for form in forms if re.match("%-?t?d", form)],
        extra_datetime_formats=[form for form in forms if re.match("%-?t[cC].*[Dd]", form)],
    )
    return _salvaged(details.column_names, lambda names: _from_readstat(*read(usecols=names)))


def _from_readstat(frame: pd.DataFrame, details: Any) -> Table:
    types = details.readstat_variable_types
    frame = frame.astype({name: np.float32 for name in types if types[name] == "float"})
    ranges = {
        name: [
            (as_value(run["lo"]), as_value(run["hi"]))
            if isinstance(run["lo"], str)
            else (run["lo"], run["hi"])
            for run in runs
        ]
        for name, runs in details.missing_ranges.items()
    }
    return replace(
        _frame_table(frame),
        labels={clean(n): text for n, text in details.column_names_to_labels.items() if text},
        value_labels=details.variable_value_labels,
        missing_ranges=ranges,
    )


def _choose(tables: Mapping[str, Table], sheet: str | None, wanted: Wanted) -> Table:
    """Of a workbook's sheets or an R file's tables, the one that holds the user's columns."""
    if not tables:
        raise InputError("The file holds no table. Save the data as a sheet or a data frame.")
    if sheet is not None:
        for title, table in tables.items():
            if name_key(title) == name_key(sheet):
                return table
        raise InputError(f"There is no sheet {sheet!r}. {nearest_hint(sheet, tables)}")
    fit = {
        title: (sum(map(wanted, table.names)), not table.frame.empty, not table.is_matrix)
        for title, table in tables.items()
    }
    best = [title for title in tables if fit[title] == max(fit.values())]
    if len(best) > 1 and fit[best[0]][0]:
        raise InputError(
            f"The columns are in each of {show(best)}. Choose one with sheet={best[0]!r} (--sheet)."
        )
    title = max(best, key=lambda title: tables[title].frame.size)
    table = tables[title]
    if others := [other for other in tables if other != title]:
        return replace(table, notes=(f"Read {title!r}, and not {show(others)}.", *table.notes))
    return table
