"""What was seen of people over the time since their first visit, and the times worth showing."""

from typing import Any

import numpy as np

from ltabayes.results.tables.decoded import state_probabilities
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values

DAYS = (1, 7, 14, 30, 90, 180, 365, 730, 1825, 3650)
"""Round times, where the times are dates."""
FOLLOWED = 0.95
"""Tables stop by the time when this share of people have had their last visit."""
STEPS = 5


def _round_below(time: float, dated: bool) -> float:
    power = np.floor(np.log10(time))
    rounds = DAYS if dated and time >= 1 else [float(f"{n}e{power:.0f}") for n in (0.5, 1, 2, 5)]
    return float(max(own for own in rounds if own <= time * (1 + 1e-9)))


def usual_gap(panel: Any) -> float:
    """A round time, near the mean between two visits."""
    gaps, people = panel.gaps, panel.represented[panel.owner] * panel.spanned[:, 0]
    return _round_below(1.5 * np.average(gaps, weights=people), panel.dated)


def usual_times(panel: Any) -> np.ndarray:
    """Even, round times from 0 to where few people are still followed."""
    spans = panel.over_time(np.maximum, panel.elapsed[:, None] * panel.followed)
    people = panel.frequency * (spans > 0)
    span = np.quantile(spans, FOLLOWED, weights=people, method="inverted_cdf")
    step = _round_below(span / STEPS, panel.dated)
    return np.array([float(f"{n * step:.12g}") for n in range(int(span / step + 1e-9) + 1)])


def observed_shares(
    model: LTA, typical: Values, times: np.ndarray, by_group: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The states' shares (group · time, state), and the people at risk (group · time,).

    People count by their probabilities at their visits, which are 0 or 1 where states are seen.
    Entries into absorbing states add up as in Aalen and Johansen's estimator. The rest is shared
    out among those who are still followed, each interpolated linearly between their visits.
    """
    panel: Any = model.panel
    p, is_end = state_probabilities(model, typical)[:, 0], model.allowed.sum(axis=1) == 1
    start, goes_on, weight = panel.elapsed, panel.spanned[:, 0], panel.represented[panel.owner]
    end = np.where(goes_on, np.roll(start, -1), np.nextafter(start, np.inf))
    living, entered = p * ~is_end, (np.roll(p, -1, axis=0) - p).clip(0) * is_end
    # Whoever is absorbed by the next visit stays until then as they were last seen.
    alive, later = living.sum(axis=1, keepdims=True), np.roll(living, -1, axis=0)
    change = later - living * later.sum(axis=1, keepdims=True) / np.maximum(alive, 1e-300)
    slope = np.divide(change, (end - start)[:, None], np.zeros_like(p), where=goes_on[:, None])
    lines = weight[:, None, None] * np.stack([living - slope * start[:, None], slope], axis=1)
    groups = model.design.group * by_group
    shares, people = [], []
    for group in range(len(model.coords["group"]) if by_group else 1):
        own = (groups == group) & panel.followed[:, 0]
        first, gaps = own & panel.opening[:, 0], own & goes_on
        at_start = np.average(p[first], axis=0, weights=weight[first])
        events, which = np.unique(end[gaps], return_inverse=True)
        moved = np.zeros((len(events), model.states))
        np.add.at(moved, which, (weight[:, None] * entered)[gaps])
        at_risk = _between(start[gaps], end[gaps], (weight * alive[:, 0])[gaps], events, "left")
        hazard = moved / np.maximum(at_risk, moved.sum(axis=1) + 1e-300)[:, None]
        left = at_start[~is_end].sum() * np.append(1, (1 - hazard.sum(axis=1)).cumprod())
        ended = np.vstack([at_start * is_end, left[:-1, None] * hazard]).cumsum(axis=0)

        line = _between(start[own], end[own], lines[own], times, "right")
        now = (line[:, 0] + line[:, 1] * times[:, None]).clip(0)
        heads = (panel.frequency[panel.owner] * alive[:, 0])[own]
        people.append(_between(start[own], end[own], heads, times, "right").round())
        place = events.searchsorted(times, "right")
        found = ended[place] + left[place, None] * now / (now.sum(axis=1, keepdims=True) + 1e-300)
        shares.append(np.where(people[-1][:, None] > 0, found, np.nan))
    return np.vstack(shares), np.concatenate(people).astype(int)


def _between(
    start: np.ndarray, end: np.ndarray, amounts: np.ndarray, times: np.ndarray, side: Any
) -> np.ndarray:
    """At each time, the total of the amounts whose stretch holds it.

    On the "left" a stretch holds its end, and on the "right" its start.
    """

    def until(edges: np.ndarray) -> np.ndarray:
        order = edges.argsort()
        totals = np.insert(amounts[order], 0, 0, axis=0).cumsum(axis=0)
        return np.asarray(totals[edges[order].searchsorted(times, side)])

    return until(start) - until(end)
