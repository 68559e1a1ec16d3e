"""A panel in plain text."""

import textwrap

import numpy as np
from rich.cells import cell_len

from ltabayes.data.panel import Covariate, Panel
from ltabayes.data.values import clean, counted, label
from ltabayes.data.visits import Visits

WIDTH = 100
MOST_WAVES = 8
MOST_ITEMS = 40


def describe_panel(panel: Panel) -> str:
    """People, waves, each item's answers by wave, dropout, covariates and the reader's notes."""
    sizes = [
        counted(panel.n_people, "person", "people"),
        length_of(panel),
        counted(len(panel.item_names), "item"),
    ]
    if len(panel.frequency) != panel.n_people:
        sizes[0] += f" in {counted(len(panel.frequency), 'row')}"
    rows = _by_visit(panel) if isinstance(panel, Visits) else _by_wave(panel)
    lines = [f"Panel of {', '.join(sizes)}", "", *aligned(rows)]

    paragraphs = _schedule(panel) if isinstance(panel, Visits) else []
    paragraphs += [f"Item {name}: {text}" for name, text in panel.labels.items()][:MOST_ITEMS]
    paragraphs += [f"Covariate {_covariate(covariate, panel)}" for covariate in panel.covariates]
    paragraphs += [f"Outcome {_covariate(panel.filled(own), panel)}" for own in panel.outcomes]
    if panel.survey:
        paragraphs.append(f"Survey design: {panel.survey}. The table above is not weighted.")
    if panel.blanked:
        cells = ", ".join(f"{name} {number:,}" for name, number in panel.blanked)
        paragraphs.append(f"Cells blanked as missing codes: {cells}.")
    paragraphs += [f"Note: {note}" for note in panel.notes]
    return "\n".join(lines + [""] * bool(paragraphs) + [paragraph(text) for text in paragraphs])


def length_of(panel: Panel) -> str:
    """Such as "3 waves" or "2,846 visits"."""
    if panel.waves:
        return counted(panel.n_waves, "wave")
    return counted(int(panel.lengths @ panel.frequency), "visit")


def _by_wave(panel: Panel) -> list[list[str]]:
    shown = np.arange(panel.n_waves)
    if panel.n_waves > MOST_WAVES:
        shown = np.r_[shown[: MOST_WAVES - 2], shown[-2:]]
    rows = [["wave", *(panel.waves[wave] for wave in shown)]]
    rows.append(
        ["people with answers", *(f"{n:,}" for n in panel.frequency @ panel.answered[:, shown])]
    )
    if panel.n_waves > 1:
        gone = panel.frequency @ (panel.last_wave[:, None] < shown)
        rows.append(["dropped out", *(share_of(n, max(panel.n_people, 1)) for n in gone)])
    rows += _answer_rows(panel, shown, np.ones((len(panel.ids), 1), dtype=bool))
    if len(shown) < panel.n_waves:
        rows = [[*row[:-2], "...", *row[-2:]] if len(row) > 1 else row for row in rows]
    return rows


def _by_visit(panel: Visits) -> list[list[str]]:
    counts = np.hstack([panel.opening, np.roll(panel.opening, -1), panel.opening | True])
    return [["visits", "first", "last", "all"], *_answer_rows(panel, np.zeros(3, int), counts)]


def _schedule(panel: Visits) -> list[str]:
    later, last = ~panel.opening[:, 0], np.roll(panel.opening[:, 0], -1)
    people, days = panel.frequency, " in days" * panel.dated
    spans = {
        "Visits of a person": (panel.visits, people),
        f"Time between visits{days}": (np.diff(panel.time)[later[1:]], people[panel.owner[later]]),
        f"Time from first visit to last{days}": (panel.elapsed[last], people),
    }
    found = (
        (title, *map(rounded, np.quantile(own, [0, 1, 0.5], weights=n, method="inverted_cdf")))
        for title, (own, n) in spans.items()
        if len(own)
    )
    return [f"{title}: from {low} to {high}, median {half}." for title, low, high, half in found]


def _answer_rows(panel: Panel, shown: np.ndarray, counts: np.ndarray) -> list[list[str]]:
    """A column for each of the waves `shown`, of the rows that it `counts` (row, column or 1)."""
    answers, numbers, given = (a[:, shown] for a in (panel.answers, panel.numbers, panel.given))
    weights = np.broadcast_to(panel.frequency[panel.owner, None] * counts, given.shape[:2])
    rows = []

    def total(who: np.ndarray) -> np.ndarray:
        return np.asarray(np.vecdot(weights.T, who.T))

    def shares(title: str, who: np.ndarray) -> list[str]:
        return [title, *map(share_of, total(who), weights.sum(axis=0).clip(1))]

    for at, item in enumerate(panel.items[:MOST_ITEMS]):
        kind = " (ordinal)" if item.ordinal else "" if item.ordered else " (levels in no order)"
        rows += [[""], [item.name + kind]]
        for code, level in enumerate(item.levels):
            rows.append([f"  {level}", *(f"{n:,}" for n in total(answers[..., at] == code))])
        rows.append(shares("  (missing)", ~given[..., at]))
    amounts = panel.uncoded().numbers[:, shown]
    for at, name in enumerate(panel.numeric[:MOST_ITEMS]):
        values = np.ma.masked_invalid(np.where(counts, amounts[..., at], np.nan))
        summaries = {
            "lowest": values.min(axis=0),
            "mean": np.ma.average(values, axis=0, weights=weights),
            "highest": values.max(axis=0),
        }
        rows += [[""], [f"{name} ({panel.kind_of(name)})"]]
        for title, own in summaries.items():
            rows.append([f"  {title}", *("" if n is None else rounded(n) for n in own.tolist())])
        for mark in panel.codes.get(name, ()):
            coded = total(numbers[..., at] == mark)
            rows.append([f"  code {label(mark)}", *(f"{n:,}" for n in coded)])
        rows.append(shares("  (missing)", np.isnan(numbers[..., at])))
    if hidden := sum(len(names[MOST_ITEMS:]) for names in (panel.items, panel.numeric)):
        rows += [[""], [f"and {counted(hidden, 'more item')}"]]
    return rows


def _covariate(covariate: Covariate, panel: Panel) -> str:
    values = covariate.values
    gaps = np.isnan(values)
    if gaps.all():
        return f"{covariate.name}: no values."
    is_lacking = panel.over_time(np.logical_or, gaps)
    fixed = not (
        panel.changes(covariate) or (is_lacking & panel.over_time(np.logical_or, ~gaps)).any()
    )
    content = f"from {rounded(np.nanmin(values))} to {rounded(np.nanmax(values))}"
    if covariate.levels:
        content = f"levels {', '.join(covariate.levels)}"
    lacking = int(panel.frequency @ is_lacking)
    missing = f"; missing for {counted(lacking, 'person', 'people')}" if lacking else ""
    return f"{covariate.name}: {'fixed' if fixed else 'time-varying'}; {content}{missing}."


def share_of(part: int, whole: int) -> str:
    """A percentage that is 0% only of nothing."""
    return "<1%" if 0 < part < 0.005 * whole else f"{part / whole:.0%}"


def rounded(number: float) -> str:
    """Four digits, or all the whole ones."""
    return f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def paragraph(text: str) -> str:
    """Text on lines that fit a terminal."""
    return textwrap.fill(clean(text), WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def aligned(rows: list[list[str]]) -> list[str]:
    """A table with its first column to the left. A row of one cell is a heading."""
    full = [row for row in rows if len(row) > 1]
    widths = [max(map(cell_len, cells)) for cells in zip(*full, strict=True)]
    lines = []
    for first, *rest in rows:
        cells = [" " * (w - cell_len(c)) + c for c, w in zip(rest, widths[1:], strict=False)]
        lines.append("  ".join([first + " " * (widths[0] - cell_len(first)), *cells]).rstrip())
    return lines
