"""The statistics of a panel that predictive checks compare with those of its replicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ltabayes.data.panel import KINDS, MISSING, Panel
from ltabayes.results.checks.schedule import Schedule, schedule_of
from ltabayes.results.tables.decoded import row_by_row
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, evenly, take_draws

BANDS, QUANTILES = ("lowest tenth", "low", "high", "highest tenth"), (0.1, 0.5, 0.9)
"""A numeric item is also checked as a categorical one, cut at these observed quantiles."""
MOST_PAIRED = 60
"""Associations are checked for at most this many items, evenly spaced."""
FEWEST_PAIRS = 3
"""Two pairs of answers always lie on a line."""
MOST_LEVELS = 12
"""A covariate with more is not checked."""
SPREAD, MISFIT, APPARENT = "spread in a state", "misfit of levels in a state", "apparent state"
NO_SPREAD = 1e-6
"""A smaller sum of squares is rounding error."""

type Profile = tuple[np.ndarray, np.ndarray, bool]
"""An item's part of its family's `profile`, (slot, level, state); the slots (person, wave); and
whether each level has a probability of its own."""


class Statistic(NamedTuple):
    """One number about a panel. `step` is about how far one answer can move it.

    `respondents` counts the people whose answers go into it.
    """

    label: tuple[str, str, str, str]  # check, item, wave, statistic
    value: float
    step: float
    respondents: int


@dataclass(frozen=True, eq=False)
class Coding:
    """What is settled once, from the observed panel, so that all panels are measured alike.

    Attributes
    ----------
    levels : list of tuples of str
        Of every item, the numeric ones last.
    scored : list of bool
        Whether an item's answers are numbers that can be correlated.
    numeric : list of tuples
        Each numeric item's centre and scale, and the upper ends of its bands.
    typical : dict
        The posterior mean, from which states are told; empty if there is none.
    covariates : list
        The model's predictors, which every replicate shares.
    """

    levels: list[tuple[str, ...]]
    scored: list[bool]
    numeric: list[tuple[float, float, np.ndarray]]
    typical: Values
    covariates: list["_Answers"]
    schedule: Schedule


class _Answers:
    """One item's `codes` and `scores`, (wave, person), and the scores' `powers` 0, 1 and 2."""

    def __init__(
        self, name: str, levels: Sequence[str], scored: bool, codes: np.ndarray, scores: np.ndarray
    ) -> None:
        self.name, self.levels, self.scored, self.codes = name, levels, scored, codes
        self.given = codes != MISSING
        scores = np.where(self.given, scores, 0.0)
        self.powers = np.array([self.given, scores, scores**2])


def settle_coding(model: LTA, checked: Panel, typical: Values | None) -> Coding:
    """From a model's own panel, of which some people are `checked`."""
    panel = model.panel.uncoded()
    bands = [_bands(numbers) for numbers in panel.numbers[panel.person_rows].T]
    levels = [item.levels for item in panel.items] + [labels for labels, _ in bands]
    scored = [i.ordered or len(i.levels) == 2 for i in panel.items] + [True] * len(bands)
    covariates = []
    for own in map(checked.covariate, model.predictors if typical else ()):
        if not own.levels and not np.isnan(own.values).all():
            labels, scale = _bands(own.values)
            covariates.append(_Answers(own.name, labels, True, *_banded(own.values.T, *scale)))
        elif 0 < len(own.levels) <= MOST_LEVELS:
            codes = np.nan_to_num(own.values.T, nan=MISSING).astype(int)
            covariates.append(_Answers(own.name, own.levels, len(own.levels) == 2, codes, codes))
    numeric = [scale for _, scale in bands]
    return Coding(levels, scored, numeric, typical or {}, covariates, schedule_of(checked))


def _bands(numbers: np.ndarray) -> tuple[tuple[str, ...], tuple[float, float, np.ndarray]]:
    # Where many answers are alike, as counts are, quantiles coincide and their bands merge.
    ends, first = np.unique(np.nanquantile(numbers, QUANTILES), return_index=True)
    bands = np.split(np.array(BANDS), [*first[1:], len(QUANTILES)])
    return tuple(map(" or ".join, bands)), (np.nanmean(numbers), np.nanstd(numbers) + 1e-300, ends)


def _banded(
    numbers: np.ndarray, centre: float, scale: float, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    codes = np.where(np.isnan(numbers), MISSING, ends.searchsorted(numbers))
    return codes, (numbers - centre) / scale


def statistics(model: LTA, panels: Sequence[Panel], coding: Coding) -> Iterator[list[Statistic]]:
    """Every statistic of each replicate, or of a model's own panel, with a row for each person.

    Which ones there are depends only on which answers are missing, or are codes for a state.
    """
    weights, profiles = np.ones((len(panels), 1, 1, 1)), []
    if typical := coding.typical:  # the panels are decoded together, as setting out costs most
        arrays: dict = {name: np.vstack([p.arrays[name] for p in panels]) for name in KINDS}
        stacked = model.take(np.tile(np.arange(len(model.panel.ids)), len(panels)))
        stacked = stacked.with_answers(replace(stacked.panel, **arrays))
        found = row_by_row(stacked, take_draws(typical, None))
        weights = found.reshape(len(panels), -1, *found.shape[1:])
        profiles = [*_profiles(model, typical)]
    for panel, own in zip(panels, weights, strict=True):
        yield _statistics(model, panel.uncoded(), coding, profiles, own.T)


def _statistics(
    model: LTA, panel: Panel, coding: Coding, profiles: list[Profile], weights: np.ndarray
) -> list[Statistic]:
    pairs = [(codes, codes) for codes in np.ascontiguousarray(panel.answers.T)]
    pairs += [_banded(n, *own) for n, own in zip(panel.numbers.T, coding.numeric, strict=True)]
    described = zip(panel.item_names, coding.levels, coding.scored, pairs, strict=True)
    items = [_Answers(name, levels, scored, *own) for name, levels, scored, own in described]
    paired = [items[at] for at in evenly(min(len(items), MOST_PAIRED), len(items))]
    found = list(_margins(panel, items, schedule := coding.schedule))
    if profiles:
        found += _shapes(panel, profiles, weights, schedule)
    found += _pairs(paired, coding.covariates, weights, schedule)
    found += _lags(paired, schedule)
    if profiles and model.states > 1:
        answered = np.any([item.given for item in paired], axis=0)
        found += _memory(_apparent_states(model, panel, profiles).T, answered, schedule)
    return found


def _profiles(model: LTA, typical: Values) -> Iterator[Profile]:
    for block in model.blocks.emissions:
        slot = block.slot(model.design.group[:, None], np.arange(model.panel.answers.shape[1]))
        profile, owners = block.profile(typical).mT, np.array(block.profile_rows)[:, 0]
        yield from (
            (profile[:, owners == item], slot, bool(block.main.parts)) for item in block.items
        )


def _shapes(
    panel: Panel, profiles: list[Profile], weights: np.ndarray, schedule: Schedule
) -> Iterator[Statistic]:
    """Whether the answers within the states have their family's shape, where it imposes one.

    The states could hide a wrong shape from the margins. `weights` is (state, wave, person).
    """
    weights, numbers, given = weights.T, panel.numbers, panel.given
    for at, (name, (profile, slot, is_free)) in enumerate(
        zip(panel.item_names, profiles, strict=True)
    ):
        if not (total := int((who := given[..., at]).sum())):
            continue
        label, people = ("margins", name, "all"), schedule.people(who.T)
        if (number := at - len(panel.items)) >= 0:
            mean, sd = profile[slot[who]].swapaxes(0, 1)
            z = (numbers[who, number, None] - mean) / np.where(sd > 0, sd, np.inf)
            spread = np.sqrt(np.vdot(weights[who], z**2) / total)
            yield Statistic((*label, SPREAD), spread, 1 / total, people)
        elif not is_free:
            counts = np.zeros(profile.shape)
            np.add.at(counts, (slot[who], panel.answers[who, at]), weights[who])
            expected = counts.sum(axis=1, keepdims=True) * profile + 1e-300
            deviance = 2 * xlogy(counts, counts / expected).sum()
            yield Statistic((*label, MISFIT), np.sqrt(max(deviance, 0) / total), 1 / total, people)


def _margins(panel: Panel, items: list[_Answers], schedule: Schedule) -> Iterator[Statistic]:
    numbers = dict(zip(panel.numeric, panel.numbers.T, strict=True))
    for item in items:
        answers, sums = item.powers[:2]
        whole, usual = answers.sum(), sums.sum() / max(answers.sum(), 1)
        for when, span in schedule.stretches.items():
            counts = np.bincount(item.codes[span].ravel() + 1, minlength=len(item.levels) + 1)[1:]
            if not (total := counts.sum()):
                continue
            # A binary item's first share says nothing that its second does not.
            shares = list(zip(item.levels, counts / total, strict=True))[len(item.levels) <= 2 :]
            found = {f"share {level}": (share, 1 / total) for level, share in shares}
            if item.scored and total < whole:
                # Uncertainty about the item's level cancels, so a shift at one wave stands out.
                shift = sums[span].sum() / total - usual
                found[f"shift from all {'waves' if panel.waves else 'times'}"] = shift, 1 / total
            if item.name in numbers and total > 1:
                mean, sd = np.nanmean(own := numbers[item.name][span]), np.nanstd(own)
                found |= {"mean": (mean, sd / total), "sd": (sd, sd / total)}
            people = schedule.people(item.given[span], span)
            for what, value in found.items():
                yield Statistic(("margins", item.name, when, what), *value, people)


def _pairs(
    items: list[_Answers], covariates: list[_Answers], weights: np.ndarray, schedule: Schedule
) -> Iterator[Statistic]:
    """Each pair of items within a wave: over all people, and then among those in one state.

    Most of a pair's plain association comes from the states, and would drown a departure. People
    count towards each state by their `weights`. So they do for each item beside each covariate.
    """
    if len(everything := items + covariates) < 2:
        return
    roots = np.sqrt(weights).reshape(len(weights), -1)

    def products(parts: list[np.ndarray]) -> dict[tuple[int, int], np.ndarray]:
        """For each pair of parts (row, wave, person), their rows' products: (state, row, row)."""
        rows, edges = np.vstack(parts).reshape(-1, parts[0][0].size), np.cumsum([*map(len, parts)])
        sums = np.array([own @ own.T for own in (rows * root for root in roots)])
        blocks = [np.split(own, edges[:-1], axis=2) for own in np.split(sums, edges[:-1], axis=1)]
        return {(a, b): blocks[a][b] for a, b in combinations(range(len(parts)), 2)}

    moments = products([own.powers for own in everything])
    tables = products(
        [np.arange(len(own.levels))[:, None, None] == own.codes for own in everything]
    )
    among = list(combinations(range(len(items)), 2))
    across = list(product(range(len(items)), range(len(items), len(everything))))
    checks = [("pairs", False, among), ("pairs", True, among * (len(weights) > 1))]
    for check, by_state, pairs in [*checks, ("covariates", True, across)]:
        for a, b in pairs:
            one, other = everything[a], everything[b]
            own, table = (s[a, b] if by_state else s[a, b].sum(0)[None] for s in (moments, tables))
            label, both = (check, f"{one.name} & {other.name}", "all"), one.given & other.given
            people, scored = schedule.people(both), one.scored and other.scored
            yield from _dependence(label, both, people, scored, own, table, by_state)


def _lags(items: list[_Answers], schedule: Schedule) -> Iterator[Statistic]:
    """Each item with itself some waves, or visits, later."""
    for item, (lag, (early, late)) in product(items, schedule.lags.items()):
        size, codes, powers = len(item.levels) + 1, item.codes.astype(np.intp) + 1, item.powers
        cells = np.bincount((codes[early] * size + codes[late]).ravel(), minlength=size**2)
        table = cells.reshape(1, size, size)[:, 1:, 1:]
        moments = powers[:, *early].reshape(3, -1) @ powers[:, *late].reshape(3, -1).T
        label, both = ("waves", item.name, lag), item.given[early] & item.given[late]
        people = schedule.people(both, late)
        yield from _dependence(label, both, people, item.scored, moments[None], table)


def _dependence(
    label: tuple[str, str, str],
    both: np.ndarray,
    people: int,
    scored: bool,
    moments: np.ndarray,
    table: np.ndarray,
    by_state: bool = False,
) -> Iterator[Statistic]:
    """The statistics of pairs of answers. `both` says which pairs there are."""
    if (total := int(np.count_nonzero(both))) < FEWEST_PAIRS:
        return
    where = " in a state" * by_state
    if scored:
        yield Statistic((*label, f"correlation{where}"), *_correlation(moments), people)
    if by_state or max(table.shape[1:]) > 2:
        yield Statistic((*label, f"association{where}"), _association(table), 1 / total, people)


def _correlation(moments: np.ndarray) -> tuple[float, float]:
    """The correlation within strata, from Σ x^i y^j (stratum, i, j), and its step for whole scores.

    The step is large where answers are rare, since it takes only one person to give both.
    """
    n, x, y = np.maximum(moments[:, 0, 0], 1e-300), moments[:, 1, 0], moments[:, 0, 1]
    xy, xx, yy = np.sum(moments[:, [1, 2, 0], [1, 0, 2]].T - [x * y, x * x, y * y] / n, axis=1)
    spread = np.sqrt(max(xx, 0) * max(yy, 0))
    return (xy / spread, 1 / spread) if spread > NO_SPREAD else (0.0, 1.0)


def _association(table: np.ndarray) -> float:
    """sqrt(1 - exp(-2 I)) for the mutual information I of a table's last two axes, given its first.

    It runs from 0 to 1, and for normal variables it is the size of their correlation.
    """

    def term(*axes: int) -> float:
        counts = table.sum(axis=axes)
        return xlogy(counts, counts).sum()

    information = (term() - term(1) - term(2) + term(1, 2)) / table.sum()
    return float(np.sqrt(-np.expm1(-2 * max(information, 0))))


def _apparent_states(model: LTA, panel: Panel, profiles: list[Profile]) -> np.ndarray:
    """The state under which each wave's answers, taken alone, are likeliest: (person, wave)."""
    fit, numbers = np.zeros((*panel.answers.shape[:2], model.states)), panel.numbers
    for at, (profile, slot, _) in enumerate(profiles):
        if (number := at - len(panel.items)) < 0:
            logs = np.pad(np.log(np.maximum(profile, 1e-300)), [(0, 0), (1, 0), (0, 0)])
            place = slot * logs.shape[1] + (panel.answers[:, :, at] - MISSING)
            fit += logs.reshape(-1, model.states).take(place, axis=0)
        else:
            mean, sd = np.moveaxis(profile[slot], 2, 0)
            sd = np.maximum(sd, 1e-100)  # a state that gives no number has no spread
            fit -= np.nan_to_num(((numbers[:, :, number, None] - mean) / sd) ** 2 / 2 + np.log(sd))
    return np.where(model.exists, fit, -np.inf).argmax(axis=2)


def _memory(state: np.ndarray, answered: np.ndarray, schedule: Schedule) -> Iterator[Statistic]:
    """Whether the wave before last tells more about the apparent state than the model expects.

    These pool all the items, and hold the last wave fixed, which gives them their power.
    """
    when, *three = schedule.triple
    whole = np.all([answered[own] for own in three], axis=0)
    if (total := whole.sum()) < FEWEST_PAIRS:
        return
    before, last, now = (state[own][whole] for own in three)
    size = state.max() + 1
    table = np.bincount((last * size + before) * size + now, minlength=size**3)
    label, people = ("waves", APPARENT, when), schedule.people(whole, three[0])
    memory = _association(table.reshape(size, size, size))
    yield Statistic((*label, "association given the middle"), memory, 1 / total, people)
    stayed, stays = (
        np.array([same | True, same, same], float) for same in (before == last, last == now)
    )
    yield Statistic(
        (*label, "correlation of stays"), *_correlation((stayed @ stays.T)[None]), people
    )
