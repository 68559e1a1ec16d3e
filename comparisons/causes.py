"""Where two runs differ, which way, and what mistake leaves such a pattern."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ltabayes.comparisons.convergence import in_different_modes
from ltabayes.comparisons.inference_data import pooled
from ltabayes.comparisons.runs import Runs
from ltabayes.exact.likelihood import Likelihood, total_log_likelihood
from ltabayes.optimize.em import Objective
from ltabayes.spec.blocks.categorical import Categorical
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import STATE_DIMS, Values, Variable, free_values

EXPLAINED = 0.85
"""A cause must account for this share of the difference."""
MOSTLY = 0.7
"""A correlation, or a share of the difference, that makes a pattern."""
NEGLIGIBLE = 0.04
"""A variable that holds less of the difference is not where it comes from."""
STAYING = 0.2
"""The share of a matrix's change that its diagonal must hold, for that to be about staying."""
OTHER_SPREAD = 1.1
"""The least ratio of standard deviations that is called wider."""
MOST_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Pair:
    """Two runs' draws (draw, ...), and their tests' `difference`, `z` and `failed` by entry."""

    examined: Runs
    names: tuple[str, str]
    tests: pd.DataFrame

    @cached_property
    def draws(self) -> list[Values]:
        return [pooled(self.examined.runs[name].values) for name in self.names]

    def means(self, variable: Variable) -> list[np.ndarray]:
        return [own[variable.name].mean(axis=0) for own in self.draws]

    def of(self, aspect: str, variable: Variable | None = None) -> pd.DataFrame:
        own = self.tests[self.tests["aspect"] == aspect]
        return own if variable is None else own[own["variable"] == variable.name]

    def share_in(self, variable: Variable) -> float:
        """How much of the difference in means lies in one variable."""
        part, whole = ((self.of("mean", v)["difference"] ** 2).sum() for v in (variable, None))
        return part / whole

    @property
    def matrices(self) -> list[Variable]:
        """The variables with two state axes, whose means differ."""
        square = (v for v in self.examined.variables.values() if v.dims[-2:] == STATE_DIMS[1:])
        return [variable for variable in square if self.of("mean", variable)["failed"].any()]


def where_and_why(
    examined: Runs, first: str, second: str, tests: pd.DataFrame, alpha: float
) -> list[str]:
    """Sentences on two runs that differ. `tests` are theirs, by quantity and aspect."""
    owners = [v.name for v in examined.variables.values() for _ in range(v.free.sum())]
    tests = tests.reset_index().assign(failed=lambda own: own["p_value"] < alpha)
    tests["variable"] = tests["quantity"].map(dict(zip(examined.labels, owners, strict=False)))
    pair = Pair(examined, (first, second), tests.dropna(subset="variable"))
    evidence = pair.tests[pair.tests["failed"]].groupby("variable")["z"].agg(lambda z: max(abs(z)))
    if evidence.empty:
        return []
    blocks = [examined.variables[name] for name in evidence.nlargest(MOST_BLOCKS).index]
    ways = [f"in {variable.name}, where {second} {_way(pair, variable)}" for variable in blocks]
    looks = (_levels, _transposed, _modes, _prior, _jumpy, _gaps, _early, _spread, _next_step)
    cause = islice((found for look in looks for found in look(pair)), 1)
    return [f"The difference is clearest {'; then '.join(ways)}.", *_extension(pair), *cause]


def _along(change: np.ndarray, pattern: np.ndarray) -> float:
    return float(
        np.vdot(change, pattern) / (np.linalg.norm(change) * np.linalg.norm(pattern) + 1e-300)
    )


def _is_in_staying(change: np.ndarray) -> bool:
    return bool(np.sum(change.diagonal(axis1=-2, axis2=-1) ** 2) > STAYING * np.sum(change**2))


def _way(pair: Pair, variable: Variable) -> str:
    """The plainest words that fit the change in one variable."""
    means, spreads = pair.of("mean", variable), pair.of("spread", variable)
    if not means["failed"].any():
        return f"is {'wider' if spreads['z'].sum() > 0 else 'narrower'}"
    (before, after), ways = pair.means(variable), {}
    if variable.dims[-2:] == STATE_DIMS[1:]:
        stays = (after - before).diagonal(axis1=-2, axis2=-1)
        if _is_in_staying(after - before):
            ways["has more staying", "has less staying"] = _along(stays, np.ones_like(stays))
    if variable.parts:
        even = np.concatenate(
            [np.full(p.stop - p.start, 1 / (p.stop - p.start)) for p in variable.parts]
        )
        ways["is nearer to 0 and 1", "is more even"] = _along(after - before, before - even)
    else:
        ways["is higher", "is lower"] = _along(after - before, np.ones_like(before))
    for (more, less), agreement in ways.items():
        if abs(agreement) > MOSTLY:
            return more if agreement > 0 else less
    worst = means.loc[means["z"].abs().idxmax()]
    return f"is {'higher' if worst['z'] > 0 else 'lower'} at {worst['quantity']}"


def _extension(pair: Pair) -> Iterator[str]:
    added = [pair.examined.runs[name].fit.attrs.get("extended", "") for name in pair.names]
    if added[0] != added[1]:
        name = pair.names[len(added[1]) > len(added[0])]
        yield f"The model of {name} is extended, which may make it another posterior."


def _levels(pair: Pair) -> Iterator[str]:
    """One run fits the answers badly, and as well as the other once its levels are rearranged."""
    if (model := pair.examined.model) is None:
        return
    some = [pooled(pair.examined.runs[name].values, 50) for name in pair.names]
    some = [{name: own[name] for name in model.variables} for own in some]
    heights = [total_log_likelihood(model, own) for own in some]
    worse = int(heights[1].mean() < heights[0].mean())
    gap = heights[1 - worse].mean() - heights[worse].mean()
    for block in _categorical(model) if gap > 3 * heights[1 - worse].std() else []:
        name, parts = block.delta.name, block.delta.parts
        # Other items may have pinned the states. If not, the alignment follows the wrong levels.
        profiles = [block.profile(some[at]).mean(axis=(0, 1)) for at in (worse, 1 - worse)]
        margins = [_margins(model, block, some[at])[None] for at in (worse, 1 - worse)]
        tried = [
            [linear_sum_assignment(-ours[:, part].T @ theirs[:, part])[1] for part in parts]
            for theirs, ours in (profiles, margins)
        ]
        for orders in [*tried, [np.arange(len(order))[::-1] for order in tried[0]]]:
            index = np.concatenate([p.start + o for p, o in zip(parts, orders, strict=True)])
            mended = total_log_likelihood(
                model, some[worse] | {name: some[worse][name][..., index]}
            )
            if mended.mean() - heights[worse].mean() > EXPLAINED * gap:
                items = [
                    i for i, o in zip(block.items, orders, strict=True) if (np.diff(o) < 0).any()
                ]
                yield (
                    f"A likely cause is another order of levels: {pair.names[worse]} fits the "
                    f"answers as well once those of {', '.join(items)} are rearranged."
                )


def _categorical(model: LTA) -> list[Categorical]:
    return [block for block in model.blocks.emissions if isinstance(block, Categorical)]


def _margins(model: LTA, block: Categorical, values: Values) -> np.ndarray:
    """The share of each response at the first wave."""
    first = model.blocks.initial.pi.expand(values, "group", "state").mean(axis=1)
    return np.einsum("dk,dkr->r", first, block.profile(values)[:, 0]) / len(first)


def _transposed(pair: Pair) -> Iterator[str]:
    """One run has lost, or reversed, the difference between each move and its opposite."""
    for variable in pair.matrices:
        one, other = (own - own.mT for own in pair.means(variable))
        change = np.subtract(*pair.means(variable))
        kept = np.vdot(one, other) / max(np.vdot(one, one), np.vdot(other, other))
        # Transposed at one of its uses, a matrix loses some asymmetry and drags the rest along.
        share = pair.share_in(variable)
        skew = np.sum((one - other) ** 2) / 4 / np.sum(change**2)
        lost = kept < (MOSTLY if share < EXPLAINED else 0) and skew > 1 / 10
        if share > NEGLIGIBLE and (lost or skew > MOSTLY):
            yield (
                f"A likely cause is a transposed matrix: the runs disagree on which way people "
                f"move. Check that each use of {variable.name} has the present state as its row."
            )


def _modes(pair: Pair) -> Iterator[str]:
    """The runs sit in modes that neither one's own search had found."""
    if (model := pair.examined.model) and not any(_extension(pair)):
        objective = Objective(Likelihood(model.near(pair.draws[0])))
        some = (pooled(pair.examined.runs[name].values, 100) for name in pair.names)
        if rivals := in_different_modes(
            objective, np.stack([*map(objective.layout.pack, some)]), []
        ):
            yield f"Rival modes: {rivals}."


def _prior(pair: Pair) -> Iterator[str]:
    """Adding c to a Dirichlet's concentrations moves every mean by c · Cov(entry, Σ log θ)."""
    variables, means = pair.examined.variables, pair.of("mean")
    simplexes = [v for v in variables.values() if v.parts and v.free.any()]
    if not simplexes or not means["failed"].any():
        return
    entries = [free_values(variables, own) for own in pair.draws]
    sd = np.sqrt(np.mean([own.var(axis=0) for own in entries], axis=0))
    change, noise = means["difference"].to_numpy(), (means["difference"] / means["z"]).pow(2).sum()
    for chosen in [simplexes, *([v] for v in simplexes if v not in pair.matrices)]:
        slopes = []
        for own, values in zip(entries, pair.draws, strict=True):
            logs = sum(np.log(values[v.name][:, v.free] + 1e-300).sum(axis=1) for v in chosen)
            slopes.append(logs @ (own - own.mean(axis=0)) / len(own) / sd)
        slope = np.mean(slopes, axis=0)
        added = slope @ change / (slope @ slope)
        if np.sum((change - added * slope) ** 2) - noise < (1 - EXPLAINED) * (
            change @ change - noise
        ):
            yield (
                f"A likely cause is another prior: {pair.names[1]} looks as if the Dirichlet "
                f"concentrations of {', '.join(v.name for v in chosen)} were about "
                f"{abs(added):.1g} {'higher' if added > 0 else 'lower'}."
            )


def _jumpy(pair: Pair) -> Iterator[str]:
    """Little but staying differs."""
    for variable in pair.matrices:
        stays = (change := np.subtract(*pair.means(variable))).diagonal(axis1=-2, axis2=-1)
        alike = np.ptp(np.sign(stays)) == 0 and _is_in_staying(change)
        if pair.share_in(variable) > EXPLAINED and alike:
            yield (
                f"Most of it is in staying, so {pair.names[int(stays.sum() > 0)]} may draw each "
                f"wave's state by itself, and not whole paths; or the priors of {variable.name} "
                "differ."
            )


def _gaps(pair: Pair) -> Iterator[str]:
    """In one run, every item that has gaps is more often at its first level."""
    if (model := pair.examined.model) is None:
        return
    for block in _categorical(model):
        gaps = model.panel.frequency @ (block.answers(model.panel) < 0).mean(axis=1)
        firsts = [part.start for part in block.delta.parts]
        before, after = (_margins(model, block, own)[firsts] for own in pair.draws)
        due = gaps / model.panel.n_people * (1 - np.minimum(before, after))
        size = (after - before) @ due / (due @ due + 1e-300)
        if 1 / 3 < abs(size) < 4 / 3 and abs(_along(after - before, due)) > EXPLAINED:
            yield (
                f"A likely cause is that {pair.names[int(size > 0)]} reads a missing answer as the "
                "first level, which it finds more often."
            )


def _early(pair: Pair) -> Iterator[str]:
    """The states' shares differ at the first wave, where a backward pass ends, but not later."""
    if not (model := pair.examined.model) or not (moves := model.blocks.transition):
        return
    pi, means = model.blocks.initial.pi, pair.of("mean")
    if means.loc[means["difference"].abs().idxmax(), "variable"] != pi.name:
        return
    shares = [own.mean(axis=0) for own in (pi.expand(d, "group", "state") for d in pair.draws)]
    first = np.subtract(*shares)
    taus = [moves.tau.expand(d, "group", "move", *STATE_DIMS[1:]).mean(axis=0) for d in pair.draws]
    for move in range(model.panel.n_waves - 1):
        at = move % taus[0].shape[1]
        shares = [np.vecmat(own, tau[:, at]) for own, tau in zip(shares, taus, strict=True)]
    if np.linalg.norm(np.subtract(*shares)) < np.linalg.norm(first) / 2:
        yield (
            "The runs differ about the first wave far more than about the last. Look for a "
            f"transposed matrix in the backward pass, or a fault in the draw of {pi.name}."
        )


def _spread(pair: Pair) -> Iterator[str]:
    """Nearly every entry is wider in one run."""
    first, second = (free_values(pair.examined.variables, own).std(axis=0) for own in pair.draws)
    ratio = np.log(second + 1e-300) - np.log(first + 1e-300)
    typical = np.median(ratio)
    if abs(typical) > np.log(OTHER_SPREAD) and np.mean(ratio * typical > 0) > EXPLAINED:
        wider, narrower = pair.names[::-1] if typical > 0 else pair.names
        cause = f"leaves some of the data out, or {narrower} counts some twice"
        if pair.of("mean")["difference"].abs().max() < 1 - MOSTLY:
            cause = f"lets several people share one draw of their states, or {narrower} mixes badly"
        yield f"Nearly everything is wider in {wider}, as if it {cause}."


def _next_step(pair: Pair) -> Iterator[str]:
    """The draws of a chain that we have no model of show no more, but its two steps would."""
    variables = pair.examined.variables.values()
    if pair.examined.model is None and any(v.dims[-2:] == STATE_DIMS[1:] for v in variables):
        yield (
            "If one is a Gibbs sampler, hold its parameters fixed and check its paths against "
            "hidden_states. If they match, the fault is in a prior or in the draw of a parameter."
        )
