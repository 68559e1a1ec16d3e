"""A table as a manuscript sets it: a caption, rows that fit the page, and a note."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rich.cells import cell_len

from ltabayes.data.values import clean
from ltabayes.results.report.sections import Section, columns_of, key_of

LINE = 118
"""The digits of 9-point type that fit across a page."""
PADDING, LEAST_STUB, MOST_STUB, LONGEST_WORD = 2.5, 16, 42, 18
"""In digits: between columns; the labels of the rows, before they wrap; an unbroken header."""
OUR_WORDS = re.compile(
    r"^((from|to|waves?|time|component|start in|any to|assigned to|people with|share) |log-lik"
    r"|(all waves|everybody|par\.|scaling|marginal|entropy|smallest|statistic|by"
    r"|difference|share|mean)$)"
)


@dataclass(frozen=True)
class Sheet:
    """A row of one cell is a heading, and a cell may have two lines. `widths` sum to 1."""

    number: int
    caption: str
    header: list[str]
    rows: list[list[str]]
    widths: list[float]
    is_continued: bool
    note: str


def sheets(sections: Iterable[Section]) -> list[Sheet]:
    """The sections as numbered tables. One that is too wide goes on in further sheets."""
    filled = (section for section in sections if section.matrices)
    return [own for number, part in enumerate(filled, 1) for own in _sheets(number, part)]


def _sheets(number: int, section: Section) -> list[Sheet]:
    attrs, matrices = section.table.attrs, section.matrices
    columns = list(dict.fromkeys(name for own in matrices.values() for name in columns_of(own)))
    rows = []
    for title, matrix in matrices.items():
        rows += [[_label(title)]] * bool(title)
        rows += [[_label(name), *_cells(row, columns)] for name, row in matrix.items()]
    header = ["", *map(_label, columns)]
    longest = max(cell_len(row[0]) for row in rows if len(row) > 1)
    stub = min(1.1 * longest, MOST_STUB) + PADDING
    if stub + sum(_needs(header, rows)) > LINE:  # the intervals go under their estimates
        rows = [[row[0], *(cell.replace(" [", "\n[") for cell in row[1:])] for row in rows]
    needs = _needs(header, rows)
    stub = max(min(stub, LINE - sum(needs)), min(stub, LEAST_STUB + PADDING))
    count = int(-(-sum(needs) // (LINE - stub + 1e-9)))
    size = -(-len(columns) // count)

    warning = attrs["warning"] and f"Warning: {attrs['warning']}"
    note = clean(" ".join([key_of(section.table), section.key, *attrs["notes"], warning]))
    caption, found = clean(attrs["description"]).removesuffix("."), []
    for start in range(0, len(columns), size):
        head, *body = (row[:1] + row[1 + start : 1 + start + size] for row in [header, *rows])
        own = needs[start : start + size]
        spare = (LINE - stub - sum(own)) / (len(own) + 1)
        widths = [(width + spare) / LINE for width in [stub, *own]]
        last = note * (start + size >= len(columns))
        found.append(Sheet(number, caption, head, body, widths, start > 0, last))
    return found


def _cells(row: dict[str, str], columns: list[str]) -> list[str]:
    return [re.sub(r"-(?=\d)", "\N{MINUS SIGN}", row.get(column, "")) for column in columns]


def _label(text: str) -> str:
    """On one line, and with a capital if its first words are ours."""
    return OUR_WORDS.sub(lambda words: words[0].capitalize(), clean(text))


def _needs(header: list[str], rows: list[list[str]]) -> list[float]:
    """The least width of each column of numbers."""
    head, *body = [header, *(row for row in rows if len(row) > 1)]
    return [
        PADDING
        + max(
            min(1.15 * max(map(cell_len, name.split()), default=0), LONGEST_WORD),
            *(_width(line) for cell in cells for line in cell.split("\n")),
        )
        for name, *cells in list(zip(head, *body, strict=True))[1:]
    ]


def _width(number: str) -> float:
    """In digits. Points, commas, spaces and brackets are narrower."""
    return len(number) - 0.35 * len(re.findall(r"[., ()\[\]]", number))
