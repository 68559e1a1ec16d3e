"""Whether two models are of the same people, and whether one is a special case of the other."""

from itertools import combinations, islice, permutations
from typing import Any

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.results.tables.effects import use_of
from ltabayes.spec.blocks.base import Mixture
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Positive, Variable

MOST_MATCHINGS = 50_000
"""Of one model's states to another's: all that there are for 8 states."""


def difference(one: Panel, other: Panel) -> str:
    """What keeps two panels from being the same answers of the same people; empty if nothing."""
    if one.n_people != other.n_people:
        return f"different people ({one.n_people:,} and {other.n_people:,})"
    layouts = [({*own.item_names}, own.numeric, len(own.waves)) for own in (one, other)]
    if layouts[0] != layouts[1]:
        return "different items or waves"
    if one.codes != other.codes:  # a code has a probability, and a measurement a density
        return "different codes for known states"
    one, other = one.one_row_each(), other.one_row_each()
    arrays = ([*arrays_like(own, other).values(), own.lengths] for own in (one, other))
    if not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*arrays, strict=True)):
        return "different people or answers, or the same ones in another order"
    designs = [p.survey and (p.survey.sizes, p.survey.is_clustered) for p in (one, other)]
    is_same = designs[0] == designs[1] and np.allclose(one.weight, other.weight)
    return "" if is_same else "different survey designs"


def incomparable(one: LTA, other: LTA) -> str:
    """`difference`, or else why two models' likelihoods are not of the same events."""
    entries = [own.blocks.rates and own.blocks.rates.entries for own in (one, other)]
    exact = [{record[1:] for record in own.records} if own else set() for own in entries]
    return difference(one.panel, other.panel) or "different verified answers or exact times" * (
        (one.verified, exact[0]) != (other.verified, exact[1])
    )


def arrays_like(panel: Panel, other: Panel) -> dict[str, Any]:
    """A panel's answers, and any visits' times, in the order of another's items."""
    order = [panel.item_names.index(item.name) for item in other.items]
    times = {"time": panel.time} if isinstance(panel, Visits) else {}
    return panel.arrays | times | {"answers": panel.answers[:, :, order]}


def not_nested(smaller: LTA, larger: LTA) -> str:
    """Why `smaller` is no special case of `larger`; empty if it is. Both have a row a person."""
    extra = any(
        not any(_holds(m, own) for m in larger.blocks.mixtures) for own in smaller.blocks.mixtures
    )
    groups = np.unique([smaller.design.group, larger.design.group], axis=1)
    reasons = {
        "it has no fewer parameters": smaller.n_parameters >= larger.n_parameters,
        "it has more states": (_counts(smaller) > _counts(larger)).any(),
        "its items have other distributions": not _has_families(smaller, larger),
        "it lacks a known state that the other has": _revealing(larger) - _revealing(smaller),
        "it has components, stayers or a trait that the other lacks": extra,
        "only its transitions differ by wave": _by_wave(smaller) and not _by_wave(larger),
        "it has groups that the other lacks": len({*groups[1]}) < groups.shape[1],
        "its measurement varies where the other's does not": _varying(smaller) - _varying(larger),
    }
    if reason := next(filter(reasons.get, reasons), ""):
        return reason
    formulas = filter(smaller.formulas.get, smaller.formulas)
    if not all(_has_effects(smaller, larger, formula) for formula in formulas):
        return "it has effects of covariates that the other lacks"
    return "it allows moves or orders, or first states or misreports, that the other forbids" * (
        not _has_moves(smaller, larger)
    )


def irregularity(smaller: LTA, larger: LTA) -> str:
    """Why the statistic of nested models cannot be χ², whatever the data; empty if it can."""
    mixed = [[(type(m), _size(m)) for m in model.blocks.mixtures] for model in (smaller, larger)]
    ruled_out = [(_starts(own).sum(), _reports(own).sum()) for own in (smaller, larger)]
    further = [v for name, v in larger.variables.items() if name not in smaller.variables]
    at_zero = [v.name for v in further if isinstance(v.support, Positive)]
    reasons = {
        "the models differ in their number of states": (_counts(smaller) != _counts(larger)).any(),
        "a forbidden move lies on the boundary": smaller.allowed.sum() != larger.allowed.sum(),
        "the models differ in their components, stayers or trait": mixed[0] != mixed[1],
        "a known state's answer lies on the boundary": _revealing(smaller) != _revealing(larger),
        "a first state or a misreport lies on the boundary": ruled_out[0] != ruled_out[1],
        f"the smaller model holds {', '.join(at_zero)} at 0, which is its boundary": at_zero,
    }
    return next(filter(reasons.get, reasons), "")


def _counts(model: LTA) -> np.ndarray:
    return np.asarray(model.exists.sum(axis=1))


def _starts(model: LTA) -> np.ndarray:
    return np.asarray(model.blocks.initial.pi.constant.reshape(-1, model.states).any(axis=0))


def _reports(model: LTA) -> np.ndarray:
    """Which levels each state can give, (state, level), of an item that may report the state."""
    return np.ones((model.states,) * 2, dtype=bool) if model.misreport is None else model.reports


def _revealing(model: LTA) -> set[tuple[str, float]]:
    return {own[1:] for own in model.revealing}


def _size(mixture: Mixture) -> int:
    return sum(variable.n_parameters for variable in mixture.variables.values())


def _holds(mixture: Mixture, other: Mixture) -> bool:
    """Whether a mixture frees all that the other changes, in as many components."""
    return {*other.changes} <= {*mixture.changes} and _size(other) <= _size(mixture)


def _families(model: LTA) -> dict[str, Emission]:
    return {item: block for block in model.blocks.emissions for item in block.items}


def _has_families(smaller: LTA, larger: LTA) -> bool:
    """Whether each item has all its variables in the larger model, or any probabilities at all."""
    theirs = _families(larger)
    for item, own in _families(smaller).items():
        other, beta = theirs[item].variables, own.effects and own.effects.beta
        for variable in () if theirs[item].main.parts else own.variables.values():
            if variable is not beta and not _is_as_free(other.get(variable.name), variable):
                return False
    return True


def _is_as_free(variable: Variable | None, other: Variable) -> bool:
    return variable is not None and ("state" in variable.dims) >= ("state" in other.dims)


def _by_wave(model: LTA) -> bool:
    return model.transitions == "by_wave" and len(model.panel.waves) > 2


def _varying(model: LTA) -> set[tuple[str, str]]:
    return {(model.measurement, item) for item in model.panel.item_names if model.varies(item)}


def _has_effects(smaller: LTA, larger: LTA, formula: str) -> bool:
    own, other = use_of(smaller, formula), use_of(larger, formula)
    links = {getattr(use.block, "link", "") for use in (own, other)}
    x = other.x[..., :0] if own.by_state > other.by_state or len(links) > 1 else other.x
    parts = (other.counts & (other.slot == slot) for slot in np.unique(other.slot))
    return all(_spans(x[at], other.baseline[at], own.x[at]) for at in parts)


def _spans(columns: np.ndarray, group: np.ndarray, others: np.ndarray) -> bool:
    """Whether some columns, with a baseline for each group, can add up to each of the others."""
    if not others.size:
        return True
    x = np.hstack([group[:, None] == np.unique(group), columns])
    x /= np.linalg.norm(x, axis=0) + 1e-300
    left = others - x @ np.linalg.lstsq(x, others)[0]
    return bool((np.linalg.norm(left, axis=0) <= 1e-7 * np.linalg.norm(others, axis=0)).all())


def _has_moves(smaller: LTA, larger: LTA) -> bool:
    """Whether some of the larger model's states can stand for the smaller one's."""
    own = smaller.ranking if smaller.ordered else np.arange(smaller.states)
    matchings = permutations(range(larger.states), smaller.states)
    if larger.ordered:
        if not (smaller.ordered or (smaller.allowed.all() and not _varying(smaller))):
            return False
        matchings = combinations(larger.ranking.tolist(), smaller.states)  # type: ignore[assignment]
    moves, states = smaller.allowed[np.ix_(own, own)], {r[1:]: r.state for r in smaller.revealing}
    pinned = [(own.tolist().index(states[r[1:]]), r.state) for r in larger.revealing]
    if larger.misreport is not None:  # each state is then its level
        if (
            smaller.misreport is None
            or not _reports(larger)[np.ix_(*[range(smaller.states)] * 2)][smaller.reports].all()
        ):
            return False
        pinned += enumerate(own.tolist())
    return any(
        _starts(larger)[list(at)][_starts(smaller)[own]].all()
        and all(at[place] == state for place, state in pinned)
        and larger.allowed[np.ix_(at, at)][moves].all()
        for at in islice(matchings, MOST_MATCHINGS)
    )
