"""Ratios for the shares of ordered levels, in which moving all their cut points is a straight line.

A state that nearly always gives an item's first level can go on down, while the cut points follow
so as to leave the other states where they were. In the shares themselves that ridge is bent.

Let a level have the share p, with B below it and A above. For the first level the ratio is its odds
p / A. For any other but the last it is p / (B · A), so that log(1 + ratio) is the gap between its
cut points. From the shares' log-odds to these ratios' logarithms the Jacobian is 1, so
`Coordinates` can take them for those of a simplex whose first entry is 1.
"""

import numpy as np

from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes, log, spread
from ltabayes.exact.layout import Layout
from ltabayes.spec.variables import Simplexes

LIFT = 1e9
"""The first odds are taken so many times. The 1 in log(1 + ratio) then counts for nothing, and that
coordinate is the first cut point plus a constant."""


def spans_of(layout: Layout, chosen: np.ndarray) -> np.ndarray:
    """Where each simplex of ordered levels starts and stops, among the `chosen` entries."""
    supports = {name: variable.plain.support for name, variable in layout.variables.items()}
    names = [
        name for name, own in supports.items() if isinstance(own, Simplexes) and own.cumulative
    ]
    at = np.flatnonzero(
        np.isin(layout.edges[:-1], np.intersect1d(chosen, layout.positions(*names)))
    )
    return np.column_stack([layout.edges[at], layout.edges[at + 1]])


@kernel
def to_ratios(spans: np.ndarray, shares: Lanes, ratios: Lanes) -> None:
    """Fill in these simplexes of `ratios`."""
    for span in range(len(spans)):
        (start, stop), below, above = spans[span], spread(0.0), spread(0.0)
        for level in range(stop - 2, start - 1, -1):
            above += shares[level + 1]
            ratios[level + 1] = shares[level] / above
        ratios[start] = spread(1.0)
        ratios[start + 1] *= LIFT
        for level in range(start + 1, stop - 1):
            below += shares[level - 1]
            ratios[level + 1] /= below


@kernel
def to_shares(spans: np.ndarray, theta: Lanes, log_theta: Lanes) -> None:
    """The inverse, in place, of ratios that may have been scaled to sum to 1."""
    for span in range(len(spans)):
        start, stop = spans[span]
        unit = theta[start]
        odds = theta[start + 1] / unit / LIFT
        theta[start] = odds / (1 + odds)
        for level in range(start + 1, stop - 1):
            ratio, below = theta[level + 1] / unit, odds / (1 + odds)
            odds *= 1 + ratio
            theta[level] = ratio * below / (1 + odds)
        theta[stop - 1] = 1 / (1 + odds)
        for level in range(start, stop):
            log_theta[level] = log(theta[level])


@kernel
def pull_back(spans: np.ndarray, shares: Lanes, slope: Lanes) -> None:
    """From the slopes in the shares' logarithms to those in the ratios', in place."""
    for span in range(len(spans)):
        (start, stop), above, later, total = spans[span], spread(0.0), spread(0.0), spread(0.0)
        for level in range(stop - 2, start - 1, -1):
            # `later` is the slope in all the cut points above this level, moved together.
            above += shares[level + 1]
            upper = slope[level + 1] if level < stop - 2 else spread(0.0)
            later += upper - (1 - above) * (slope[level] + slope[level + 1])
            below = spread(0.0)
            for lower in range(start, level):
                below += shares[lower]
            part = shares[level] / (shares[level] + below * above)
            slope[level + 1] = slope[level] + part * later
            total += slope[level + 1]
        slope[start] = 0 - total
