"""The hidden chain of the whole sample: averages over its groups, predictors and mixtures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ltabayes.data.histories import distinct_histories
from ltabayes.optimize import delta
from ltabayes.results.tables.common import is_lasting, n_draws, plausible
from ltabayes.results.tables.decoded import state_probabilities
from ltabayes.results.tables.sharing import RULE
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, evenly, mean_draw, take_draws

CHUNK = 1_000_000
"""The most numbers in one working array."""
BUDGET = 30_000_000
"""Draws are thinned, though never below `LEAST_DRAWS`, to compute about this many numbers."""
LEAST_DRAWS = 400
FEW = 200
"""Enough draws, or patterns, for a rough figure."""
MOST_DISTINCT = 3_000
"""Up to this many patterns, an average is over all of them at every draw."""
FEW_PERSON_WAVES, SMALL_SHARE = 5, 0.005
"""A state is nearly empty if it may hold fewer person-waves, or does hold a smaller share."""

type Steps = Callable[[Values, Design], Iterable[np.ndarray]]
"""Gives one array of probabilities (draw, pattern, ...) after another."""


@dataclass(frozen=True, eq=False)
class Population:
    """People by their pattern: their row of the design, which is all that the chain knows.

    Attributes
    ----------
    design : Design
    people : float array (pattern,)
        How many have each pattern.
    """

    design: Design
    people: np.ndarray

    def shares(self, groups: int) -> np.ndarray:
        """Each pattern's share of each group (pattern, group); of everybody if `groups` is 1."""
        member = self.design.group[:, None] % groups == np.arange(groups)
        people = self.people[:, None] * member
        return people / people.sum(axis=0)

    def sketch(self, most: int = FEW) -> "Population":
        """About `most` patterns, evenly spaced among each group's people, to stand for them all."""
        if len(self.people) <= most:
            return self
        patterns, people = [], []
        for group in np.unique(self.design.group):
            members = np.flatnonzero(self.design.group == group)
            count = int(np.ceil(most * self.people[members].sum() / self.people.sum()))
            chosen, share = stand_ins(self.people[members], count)
            patterns.append(members[chosen])
            people.append(share)
        return Population(self.design.take(np.concatenate(patterns)), np.concatenate(people))


def stand_ins(people: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample of rows that hold so many `people`, and how many each stands for."""
    share = np.full(count, people.sum() / count)
    return people.cumsum().searchsorted(share.cumsum() - share / 2), share


def population(design: Design, people: np.ndarray) -> Population:
    """Pool the rows of a design that are alike, and leave out those that stand for nobody."""
    design = replace(design, items=design.items[..., :0]).take(np.flatnonzero(people))
    distinct = distinct_histories(people[people > 0], *vars(design).values())
    return Population(design.take(distinct.rows), distinct.weight)


def population_of(model: LTA, design: Design | None = None) -> Population:
    """The model's own people, or those of another design, as they were when first seen."""
    first = model.panel.owner.searchsorted(np.arange(len(model.panel.ids)))
    return population((design or model.design).take(first), model.panel.represented)


def affordable(values: Values, cost: int, least: int = LEAST_DRAWS) -> Values:
    """Evenly thinned draws, if each of them takes `cost` numbers."""
    if isinstance(values, delta.Steps):
        return values
    total = n_draws(values)
    return take_draws(values, evenly(min(total, max(BUDGET // max(cost, 1), least)), total))


def sample_mean(
    steps: Steps,
    values: Values,
    sample: Population,
    groups: int,
    size: int,
    most: int | None = None,
    ceiling: float = 1,
) -> np.ndarray:
    """Each group's mean of some probabilities, (draw, group, step, entry).

    A step takes about `size` numbers for each draw and pattern. Past the `most` patterns, all are
    computed at the posterior mean, and each draw's small departure from that on a sketch. The time
    then stops growing with draws x people, and the error is a small part of the posterior sd.
    """

    def total(values: Values, design: Design, shares: np.ndarray) -> np.ndarray:
        sums = [shares.T @ step.reshape(*step.shape[:2], -1) for step in steps(values, design)]
        return np.stack(sums, axis=2)

    def mean(values: Values, sample: Population) -> np.ndarray:
        shares = sample.shares(groups)
        parts = [(sample.design.take(p), shares[p]) for p in _chunks(len(shares), size)]
        some = (take_draws(values, d) for d in _chunks(n_draws(values), size * len(parts[0][1])))
        return np.vstack([np.sum([total(own, *part) for part in parts], axis=0) for own in some])

    if len(sample.people) <= (most := most or MOST_DISTINCT):
        return mean(values, sample)
    centre, sketch = take_draws(mean_draw(values), None), sample.sketch(most)
    return (mean(centre, sample) + mean(values, sketch) - mean(centre, sketch)).clip(0, ceiling)


def _chunks(count: int, size: int) -> list[np.ndarray]:
    """The positions below `count`, in runs that fit in `CHUNK` if each takes `size` numbers."""
    return np.array_split(np.arange(count), -(-count // max(CHUNK // size, 1)))


def occupancy(
    model: LTA, values: Values, sample: Population, groups: int = 1, beyond: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Where everybody is and where they go.

    The last move is repeated for `beyond` more waves.

    Returns
    -------
    prevalence : float array (draw, group, wave, state)
    flows : float array (draw, group, move, from_state, to_state)
    """
    states, known = model.states, model.panel.n_waves - 1
    initial, *transition = chain = model.blocks.chain

    def steps(values: Values, design: Design) -> Iterator[np.ndarray]:
        """The flows, after one that has the first states on its diagonal."""
        yield (flow := initial.probabilities(values, design)[..., None] * np.eye(states))
        for move in range(known + beyond):
            tau = transition[0].probabilities(values, design, min(move, known - 1))
            yield (flow := np.einsum("drab->drb", flow)[..., None] * tau)

    of_one_chain = partial(sample_mean, steps, sample=sample, groups=groups, size=states**2)
    flows = model.average(values, of_one_chain, *chain)
    flows = flows.reshape(*flows.shape[:3], states, states)
    return flows.sum(axis=3), flows[:, :, 1:]


def state_shares(model: LTA, values: Values) -> np.ndarray:
    """Each state's share of all person-waves, from a few draws and people: (draw, state).

    States that do not last are listed wave by wave, each with its share of that wave. With visit
    times the shares are of the visits, at the mean draw.
    """
    if not (panel := model.panel).waves:
        few = model.take(evenly(min(len(panel.ids), MOST_DISTINCT), len(panel.ids)))
        found = state_probabilities(few, take_draws(mean_draw(plausible(values)), None))
        weights = few.panel.represented[few.panel.owner] * few.panel.followed[:, 0]
        return np.asarray(np.average(found, axis=0, weights=weights))
    some = take_draws(plausible(values), slice(None, None, -(-n_draws(values) // FEW)))
    shares = occupancy(model, some, population_of(model).sketch())[0][:, 0]
    return shares.mean(axis=1) if is_lasting(model) else shares[:, model.exists]


def empty_state_notes(model: LTA, values: Values) -> list[str]:
    """A note on the states that may well hold almost nobody, if there are any."""
    panel, labels = model.panel, list(map(str, model.coords["state"]))
    person_waves = panel.respondents @ panel.lengths
    whole = "all person-waves" if panel.waves else "all visits"
    if not is_lasting(model):
        labels = [f"{labels[s]} at wave {panel.waves[w]}" for w, s in np.argwhere(model.exists)]
        person_waves, whole = panel.respondents.sum(), "the wave"
    shares = state_shares(model, values)
    may_be_empty = np.quantile(shares, 0.05, axis=0) * person_waves < FEW_PERSON_WAVES
    small = np.flatnonzero(may_be_empty | (shares.mean(axis=0) < SMALL_SHARE))
    if model.states == 1 or not len(small):
        return []
    names = [labels[state] for state in small]
    sizes = [f"{n} ({share:.1%})" for n, share in zip(names, shares.mean(0)[small], strict=True)]
    # A share of all person-waves is a total, from which a withheld part could be recovered.
    about, which = ("", names) if RULE.get() else (f" (share of {whole})", sizes)
    has_prior = not isinstance(values, delta.Steps)
    return [
        f"These states may be nearly empty{about}: {', '.join(which)}. Their estimates rest on "
        f"few answers{' and lean on the prior' * has_prior}. Consider fewer states."
    ]
