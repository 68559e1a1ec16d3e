"""Answers that no path of states could give, whatever the parameters, are refused by person."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits, by_length
from ltabayes.spec.options import Options
from ltabayes.spec.resolve import Blocks


def check_possible(options: Options, blocks: Blocks, masked: Callable[[Panel], np.ndarray]) -> None:
    """Follow the states that each person could be in, for as long as there are any."""
    if not blocks.masks and options.misreport is None:
        return
    panel, moves = options.panel, blocks.rates.reachable if blocks.rates else options.allowed
    for rows in by_length(panel.lengths):
        part: Any = panel.take(rows)
        wide = part.side_by_side() if isinstance(part, Visits) else part
        reachable = blocks.initial.pi.constant.reshape(-1, options.states).any(axis=0)
        for wave, possible in enumerate(_reported(options, wide, masked(wide)).swapaxes(0, 1)):
            if not (some := (reachable := reachable & possible).any(axis=1)).all():
                row, where = some.argmin(), f"wave {wide.waves[wave]}"
                if part is not wide:
                    where = f"the time {part.when(part.starts[row] + wave)}"
                raise InputError(
                    f"No state fits the answers of id {part.ids[row]} at {where}, given the first "
                    "states, moves and answers that the model allows. Correct the answers, or "
                    "allow more."
                )
            reachable = reachable @ moves


def _reported(options: Options, panel: Panel, possible: np.ndarray) -> np.ndarray:
    """`possible` (row, wave, state), less the states that cannot be reported as they were."""
    if options.misreport is not None:
        levels = np.vstack([options.reports.T, np.ones(options.states, dtype=bool)])
        possible = possible & levels[panel.answers[..., panel.items.index(options.reporter)]]
    return possible
