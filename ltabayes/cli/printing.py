"""Results as plain text that fits the terminal."""

import os
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from rich.cells import cell_len, chop_cells

from ltabayes import progress

WIDEST = 100
LONGEST_LABEL = 36
MOST_ROWS = 60
MOST_MATRICES = 8


def width() -> int:
    """The columns to fill."""
    return max(min(shutil.get_terminal_size((WIDEST, 24)).columns, WIDEST), 40)


def printable(text: object) -> str:
    """Text that cannot steer a terminal, with escapes for the letters that it cannot show."""
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def wrapped(text: str, indent: str = "  ") -> str:
    """Each line of a text, broken between words; a path stays whole."""
    options = textwrap.TextWrapper(
        width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(options.fill, printable(text).splitlines()))


def say(*paragraphs: object) -> None:
    """Print what is not empty, line under line, and a blank line."""
    if lines := [printable(text) for text in paragraphs if text]:
        try:
            print(*lines, sep="\n", end="\n\n", flush=True)
        except BrokenPipeError:  # as in `| head`, which is no reason to give up the files
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def working(task: str, args: Namespace) -> AbstractContextManager[None]:
    """Show a task at once, unless the command is to show no progress."""
    return progress.working(task, not args.no_progress, patience=0)


def _label(text: str) -> str:
    """A label on one line. A long one loses its middle, as labels tend to differ at their ends."""
    text = " ".join(printable(text).split())
    if cell_len(text) <= LONGEST_LABEL:
        return text
    head, tail = (chop_cells(part, LONGEST_LABEL // 2 - 2)[0] for part in (text, text[::-1]))
    return f"{head}...{tail[::-1]}"


def grid(matrix: Mapping[str, Mapping[str, str]], corner: str = "") -> str:
    """Text by row and column as a table.

    If it is too wide, intervals go under their means, and then columns go on underneath.
    """
    headers = list(dict.fromkeys(column for row in matrix.values() for column in row))
    head = [corner, *headers]
    rows = [[name, *(row.get(h, "") for h in headers)] for name, row in matrix.items()][:MOST_ROWS]
    blocks = _blocks([head, *rows])
    if len(blocks) > 1:
        blocks = _blocks([head, *(line for row in rows for line in _stacked(row))])
    text = "\n\n".join("\n".join(f"  {line}".rstrip() for line in block) for block in blocks)
    return text + f"\n  and {len(matrix) - len(rows):,} more rows" * (len(rows) < len(matrix))


def _stacked(row: list[str]) -> list[list[str]]:
    means, _, intervals = zip(*(cell.partition(" [") for cell in row[1:]), strict=True)
    below = ["", *(interval and f"[{interval}" for interval in intervals)]
    return [[row[0], *means], below] if any(below) else [row]


def _blocks(rows: list[list[str]]) -> list[list[str]]:
    """The lines of a table, in blocks of as many columns as fit beside the first."""
    first, *columns = ([_label(cell) for cell in column] for column in zip(*rows, strict=True))
    blocks = [stub := _padded(first, left=True)]
    for column in map(_padded, columns):
        if blocks[-1] is not stub and cell_len(blocks[-1][0] + column[0]) + 4 > width():
            blocks.append(stub)
        blocks[-1] = [f"{line}  {cell}" for line, cell in zip(blocks[-1], column, strict=True)]
    return blocks


def _padded(cells: Sequence[str], left: bool = False) -> list[str]:
    widest = max(map(cell_len, cells))
    gaps = (" " * (widest - cell_len(cell)) for cell in cells)
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def grids(matrices: Mapping[str, Mapping[str, Mapping[str, str]]]) -> str:
    """Several tables, each with its name in its corner."""
    shown = [grid(matrix, name) for name, matrix in list(matrices.items())[:MOST_MATRICES]]
    if hidden := len(matrices) - len(shown):
        shown.append(f"  and {hidden:,} more tables, which --out saves")
    return "\n\n".join(shown)
