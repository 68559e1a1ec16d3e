"""The likelihood-ratio test of nested models, by χ² or by the parametric bootstrap.

The bootstrap (McLachlan 1987) fits both models to panels simulated from the smaller one's maximum.
It stops early once the p-value is surely large, which keeps it exact (Besag and Clifford 1991).
"""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc
from threadpoolctl import threadpool_limits

from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.information import curvature
from ltabayes.optimize.maximum import Best, MaximumLikelihood, maximise
from ltabayes.progress import progress_bar
from ltabayes.results.checks.nesting import arrays_like, incomparable, irregularity, not_nested
from ltabayes.results.tables.common import Fit, described, warn_unless_converged
from ltabayes.sampling.tasks import each
from ltabayes.spec.arguments import one_of, settle_seed, whole_number
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import replicate

REPLICATES, LEAST_REPLICATES = 99, 19
"""With these, a p-value can be as small as 0.01 and 0.05."""
STARTS = (8, 24)
"""For each model of a replicate. Only a poor fit of the larger one would make p too small."""
TIE = 1e-3
"""Statistics this close are equal, as far as a search can tell."""
NO_BOOTSTRAP = (
    "The bootstrap test",
    "Choose by the information criteria, which allow for the design.",
)


@dataclass(frozen=True)
class LikelihoodRatio:
    """The outcome of `likelihood_ratio_test`.

    Attributes
    ----------
    statistic : float
        Twice the gain in log-likelihood, divided by `scaling`.
    df : int
        The further parameters.
    p_value : float
    method : "chi-squared" or "bootstrap"
    reason : str
        Why χ² does not hold; empty if it does.
    replicates : int
        The panels that the bootstrap simulated.
    log_likelihoods : tuple of float
        Of the smaller model and of the larger.
    seed : int
    warning : str
        Why a maximum is in doubt; empty if neither is.
    scaling : float
        Satorra and Bentler's correction for a survey's design; 1 with none.
    larger : Best
        The larger model and its maximum, by which a report tells if the test is safe to show.
    """

    statistic: float
    df: int
    p_value: float
    method: str
    reason: str
    replicates: int
    log_likelihoods: tuple[float, float]
    seed: int
    warning: str
    scaling: float
    larger: Best = field(repr=False, compare=False)

    def __str__(self) -> str:
        how = f"a bootstrap of {self.replicates:,} panels" if self.replicates else "chi-squared"
        how += f", scaled by {self.scaling:.3f} for the survey's design" * (self.scaling != 1)
        doubt = f" Chi-squared does not hold, as {self.reason}." * bool(self.reason)
        return (
            f"Likelihood ratio {self.statistic:.2f} on {self.df} df, p = {self.p_value:.3g} by "
            f"{how}.{doubt} {self.warning}"
        ).strip()


def likelihood_ratio_test(
    smaller: LTA | Fit,
    larger: LTA | Fit,
    *,
    bootstrap: bool | None = None,
    replicates: int = REPLICATES,
    starts: int | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
    progressbar: bool = True,
) -> LikelihoodRatio:
    """Test a model against a larger one of the same people, of which it is a special case.

    Parameters
    ----------
    smaller, larger : LTA, or a fit of one
    bootstrap : bool, optional
        By default, only where χ² does not hold: if the models differ in their states, forbidden
        moves, mixtures or family of counts, if the smaller one's maximum is on the boundary, or if
        either is not identified. A survey's design cannot be simulated, and has only the scaled χ².
    replicates : int
        The most panels to simulate. The smallest p-value is 1 / (replicates + 1).
    starts : int, optional
        As in `maximum_likelihood`. If given, the replicates get as many.
    executor : concurrent.futures.Executor, optional
        Runs the replicates. The result does not depend on it.
    seed : int, optional
    progressbar : bool

    Raises
    ------
    InputError
        If the models are not nested, or not of the same people.

    Examples
    --------
    >>> print(likelihood_ratio_test(LTA(panel, 3), LTA(panel, 3, measurement="by_wave")))
    """
    one_of("bootstrap", bootstrap, (None, True, False))
    replicates, seed = check_replicates(replicates), settle_seed(seed)
    models = described(smaller), described(larger)
    check_nested(*models)
    if bootstrap or irregularity(*models):
        why = f"Chi-squared does not hold, as {irregularity(*models)}. " * (not bootstrap)
        models[0].panel.needs_simple_sample(why + NO_BOOTSTRAP[0], NO_BOOTSTRAP[1])
    null, full = (maximum_of(given, seed, starts) for given in (smaller, larger))
    df = full.model.n_parameters - null.model.n_parameters
    if (scaling := (full.parameters - null.parameters) / df) <= 0:
        raise InputError(
            "The test's scaling correction for the survey's design is not positive, as happens "
            "with few clusters or a model that is barely identified. Use contrast instead."
        )
    statistic = ratio(null, full) / scaling
    reason = irregularity(*models) or _irregular_maxima(null, full)
    if bootstrap is False and irregularity(*models):
        raise InputError(f"Chi-squared does not hold, as {reason}. Leave out bootstrap=False.")
    p_value, used = float(chdtrc(df, statistic)), 0
    if bootstrap or (reason and bootstrap is None and not null.model.panel.survey):
        with progress_bar(progressbar) as bar:
            step = partial(bar.advance, bar.add_task("bootstrap", total=replicates))
            p_value, used = bootstrap_p(null, full, replicates, starts, executor, seed, step)
    warning = null.verdict["warning"] or full.verdict["warning"]
    if full.maxima[0] < null.maxima[0] - 10 * TIE:
        warning = "The larger model fits worse, so its best maximum was missed. Try more starts."
    warn_unless_converged(warning)
    method, both = "bootstrap" if used else "chi-squared", (null.maxima[0], full.maxima[0])
    return LikelihoodRatio(
        statistic, df, p_value, method, reason, used, both, seed, warning, scaling, full
    )


def maximum_of(given: LTA | Fit, seed: int, starts: int | None) -> Best:
    """That of a maximum-likelihood result, or else of a new search."""
    if isinstance(given, MaximumLikelihood):
        model = described(given).near(given.values)
        return Best(model, given.values, list(given.maxima), [given.reached])
    return maximise(described(given), np.random.default_rng(seed), starts)


def check_replicates(replicates: int) -> int:
    """Refuse too few for a test at 5% ever to reject."""
    return whole_number("replicates", replicates, LEAST_REPLICATES, 1_000_000)


def check_nested(smaller: LTA, larger: LTA) -> None:
    """Refuse models between which the test means nothing."""
    if found := incomparable(smaller, larger):
        raise InputError(
            f"The models cannot be tested, as they have {found}. Make both from one panel; if a "
            "model leaves people out, give the other its model.panel."
        )
    one, other = smaller.one_row_each(), larger.one_row_each()
    if reason := not_nested(one, other):
        advice = "Compare them with" if not_nested(other, one) else "Give the smaller first, or use"
        raise InputError(
            f"The first model is not nested in the second, as {reason}. {advice} compare_models."
        )


def ratio(null: Best, full: Best) -> float:
    """The statistic."""
    return max(2 * (full.maxima[0] - null.maxima[0]), 0.0)


def _irregular_maxima(null: Best, full: Best) -> str:
    own, other = (curvature(Likelihood(best.model), best.values) for best in (null, full))
    if np.isinf([*own.sd, *other.sd]).any():
        return "a model is not identified"
    return "the smaller model's maximum is on the boundary" * bool(
        own.held.any() or own.against_order
    )


def bootstrap_p(
    null: Best,
    full: Best,
    replicates: int,
    starts: int | None,
    executor: Executor | None,
    seed: int,
    step: Callable[[], None],
) -> tuple[float, int]:
    """The p-value, and the replicates that it took. `step` is called after each."""
    null, full = (replace(best, model=best.model.one_row_each()) for best in (null, full))
    task = partial(
        _replicated_ratio, null, full, STARTS if starts is None else (starts, starts), seed
    )
    enough, as_large = replicates // 10 + 1, 0  # so it stops early only where p is over 0.1
    with (
        threadpool_limits(1, user_api="blas"),
        closing(each(task, range(replicates), executor)) as statistics,
    ):
        for used, statistic in enumerate(statistics, start=1):
            step()
            as_large += statistic >= ratio(null, full) - TIE
            if as_large == enough:
                return as_large / used, used
    return (as_large + 1) / (replicates + 1), replicates


def _replicated_ratio(
    null: Best, full: Best, starts: tuple[int, int], seed: int, number: int
) -> float:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))
    drawn = replicate(null.model, null.values, rng)[0]
    models = (
        model.with_options(panel=replace(model.panel, **arrays_like(drawn, model.panel)))
        for model in (null.model, full.model)
    )
    try:
        return ratio(*map(maximise, models, (rng, rng), starts))
    except InputError:  # a state collapsed in every solution, so the likelihood has no limit
        return np.inf
