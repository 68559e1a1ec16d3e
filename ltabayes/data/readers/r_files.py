"""The tables in an R file.

rdata parses the file. Its conversion to Python takes all or nothing, and drops haven's attributes,
so the tables are taken from the parsed tree, a column at a time.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType, parse_file

from ltabayes.data.errors import InputError
from ltabayes.data.readers.table import Table, column_names
from ltabayes.data.values import CELL_ERRORS, Value, as_value

_COMPACT_FORMS = {
    **DEFAULT_ALTREP_MAP,
    b"compact_intseq": DEFAULT_ALTREP_MAP[b"compact_realseq"],  # rdata's own cuts 10:1 short
    b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
}
_VECTORS = {RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR}
_INTEGER64_NA = np.iinfo(np.int64).min


def read_r(path: Path, encoding: str | None) -> dict[str, Table]:
    """By name, the data frames and matrices of a workspace or a list, or the file's only one."""
    try:
        parsed = parse_file(path, altrep_constructor_dict=_COMPACT_FORMS)
    except (NotImplementedError, RecursionError, KeyError, ValueError) as error:
        raise InputError(
            f"{path.name!r} is damaged, or holds something that only R can read ({error}). In R, "
            "save the table alone, with the columns that you need: "
            'saveRDS(survey[c("id", "y1", "y2")], "survey.rds").'
        ) from error
    native = parsed.extra.encoding or ""  # ASCII under the C locale, whatever the text is
    encoding = encoding or (native if native.startswith(("CP", "ISO")) else "utf-8")
    top = _Object(parsed.object, encoding)
    objects = {path.stem: top} if top.is_frame or top.is_matrix else dict(top.members)
    return {name: _table(it) for name, it in objects.items() if it.is_frame or it.is_matrix}


@dataclass(frozen=True)
class _Object:
    """A parsed R object, and the encoding of the file's unmarked text."""

    node: RObject
    encoding: str

    def attribute(self, name: str) -> "_Object | None":
        """One of the object's attributes, if it has it."""
        return dict(self._pairs(self.node.attributes)).get(name)

    def get(self, name: str, errors: str = "strict") -> list[Any]:
        """The elements of an attribute that is a plain vector; otherwise none."""
        found = self.attribute(name)
        return found.elements(errors).tolist() if found and found.is_vector else []

    def elements(self, errors: str = "strict") -> np.ndarray:
        """A vector's elements. Missing ones are None, NaN or masked."""
        if self.node.info.type is RObjectType.STR:
            return np.array([self._text(char, errors) for char in self.node.value], object)
        return self.node.value

    @property
    def members(self) -> list[tuple[str, "_Object"]]:
        """A list's or a workspace's objects, with their names."""
        if self.node.info.type is not RObjectType.VEC:
            return self._pairs(self.node)
        names = self.get("names", "replace") or range(1, len(self.node.value) + 1)
        members = [_Object(node, self.encoding) for node in self.node.value]
        return list(zip(column_names(names), members, strict=True))

    @property
    def is_vector(self) -> bool:
        """Whether each element is a number, a truth value or text."""
        return self.node.info.type in _VECTORS

    @property
    def is_frame(self) -> bool:
        """Whether this is a data frame, a tibble or a data.table."""
        return self.node.info.type is RObjectType.VEC and "data.frame" in self.get("class")

    @property
    def is_matrix(self) -> bool:
        """Whether this is a vector laid out in rows and columns."""
        return self.is_vector and len(self.get("dim")) == 2

    def _pairs(self, node: RObject | None) -> list[tuple[str, "_Object"]]:
        pairs = []
        while node is not None and node.info.type is RObjectType.LIST and node.tag:
            name = self._text((node.tag.referenced_object or node.tag).value, "replace")
            head, node = node.value
            pairs.append((str(name), _Object(head, self.encoding)))
        return pairs

    def _text(self, char: RObject, errors: str) -> str | None:
        if char.value is None:
            return None
        if char.info.gp & CharFlags.LATIN1:  # which R itself reads as cp1252
            return char.value.decode("cp1252", errors)
        return char.value.decode(
            "utf-8" if char.info.gp & CharFlags.UTF8 else self.encoding, errors
        )


def _table(source: _Object) -> Table:
    return _from_frame(source) if source.is_frame else _from_matrix(source)


def _from_matrix(matrix: _Object) -> Table:
    rows, width = map(int, matrix.get("dim"))
    dimnames = matrix.attribute("dimnames")
    header = dimnames.members[1][1] if dimnames else None
    names = [f"V{at + 1}" for at in range(width)]  # as R would name them
    if header and header.is_vector:
        names = header.elements("replace").tolist()
    cells, numbers = _cells(matrix, rows * width, "backslashreplace"), np.arange(1, rows + 1)
    frame = pd.DataFrame({at: cells[at * rows : (at + 1) * rows] for at in range(width)}, numbers)
    return Table(column_names(names), frame, numbers, is_matrix=True)


def _from_frame(frame: _Object) -> Table:
    row_names = frame.get("row.names", "replace")
    is_count = len(row_names) == 2 and row_names[0] is None  # R's short form of 1, ..., n
    numbers = np.arange(1, (abs(row_names[1]) if is_count else len(row_names)) + 1)
    columns, labels, ranges, unreadable = [], {}, {}, {}
    for name, column in frame.members:
        try:
            labels[name], ranges[name] = _labels(column), _missing_ranges(column)
            columns.append(_cells(column, len(numbers)))
        except CELL_ERRORS as error:
            unreadable[name] = str(error)
            columns.append(np.nan)
    return Table(
        tuple(name for name, _ in frame.members),
        pd.DataFrame(dict(enumerate(columns)), numbers),
        numbers,
        labels={n: text for n, own in frame.members for text in own.get("label", "replace")},
        value_labels=labels,
        missing_ranges=ranges,
        unreadable=unreadable,
    )


def _cells(column: _Object, rows: int, errors: str = "strict") -> Any:
    """A column as a pandas or NumPy array. A matrix of one column, as `scale` gives, is one too."""
    if not column.is_vector or len(column.node.value) != rows:
        raise ValueError("it holds a matrix, a list or other objects")
    cells, classes = column.elements(errors), column.get("class")
    if "factor" in classes:
        levels = np.array([None, *column.get("levels")], object)
        categories = [level for level in dict.fromkeys(levels) if level is not None]
        codes = np.ma.filled(cells, 0).astype(int)
        return pd.Categorical(levels[codes], categories, "ordered" in classes)
    if "integer64" in classes:  # bit64 keeps an integer's bits in a double
        return _nullable(np.ma.masked_equal(cells.view(np.int64), _INTEGER64_NA))
    if "Date" in classes:
        return pd.to_datetime(np.ma.filled(cells.astype(float), np.nan), unit="D").array
    if "POSIXct" in classes:
        times = pd.to_datetime(np.ma.filled(cells.astype(float), np.nan), unit="s", utc=True)
        return times.tz_convert(next(iter(column.get("tzone")), "") or "UTC").array
    return _nullable(cells)


def _nullable(cells: np.ndarray) -> Any:
    if cells.dtype.kind == "f":
        return cells
    array = pd.array(np.ma.getdata(cells), dtype="str" if cells.dtype == object else None)
    array[np.ma.getmaskarray(cells)] = None
    return array


def _labels(column: _Object) -> dict[object, str]:
    """The value labels that haven, or the package foreign, kept from SPSS or Stata."""
    codes = column.attribute("labels") or column.attribute("value.labels")
    if codes is None or not codes.is_vector:
        return {}
    pairs = zip(codes.elements().tolist(), codes.get("names"), strict=False)
    return {code: text for code, text in pairs if pd.notna(code) and text}


def _missing_ranges(column: _Object) -> list[tuple[Value, Value]]:
    """The missing codes that haven kept from SPSS. Those from Stata and SAS are NaN already."""
    ranges = [(as_value(code), as_value(code)) for code in column.get("na_values")]
    if ends := column.get("na_range"):
        ranges.append((min(ends), max(ends)))
    return ranges
