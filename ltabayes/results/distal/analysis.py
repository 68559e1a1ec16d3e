"""`distal`: an outcome by state or by move, corrected for the error of classification."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.values import listed
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.progress import working
from ltabayes.results.distal.bch import bch
from ltabayes.results.distal.cells import Membership, unmix
from ltabayes.results.distal.doubt import TOO_FEW, reasons_against
from ltabayes.results.distal.errors import as_draws, as_steps, with_one_more
from ltabayes.results.distal.question import pose
from ltabayes.results.distal.table import Analysis
from ltabayes.results.distal.two_step import two_step
from ltabayes.results.tables.common import Fit, plausible, unpack
from ltabayes.results.tables.population import FEW
from ltabayes.spec.arguments import check_probability
from ltabayes.spec.variables import mean_draw, take_draws


def distal(
    fit: Fit,
    outcome: str,
    wave: Any = None,
    *,
    move: str | None = None,
    adjust: str | Sequence[str] = (),
    differences: bool = False,
    outcome_wave: Any = None,
    method: str = "bch",
    first_step: str = "uncertain",
    prob: float = 0.95,
    seed: int | None = 0,
) -> pd.DataFrame:
    """An outcome's mean, or the share at each of its levels, by state or by move.

    The outcome does not change what the states mean, and the error of classification is corrected.
    The intervals hold both its sampling error and the fit's uncertainty: from a posterior, they
    are those of a cut posterior.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    outcome : str
        One of the `outcomes` of `read_panel`.
    wave : a wave's label, optional
        Of the states. By default the last at which anybody answered.
    move : str, optional
        In place of a wave, such as "1 to 2": the outcome by the states at both its ends.
    adjust : list of str
        Covariates, or other outcomes, to hold at their means by linear regression. One that
        changes is taken at `wave`, or at the start of `move`.
    differences : bool
        Give the difference between each pair of states or moves.
    outcome_wave : a wave's label, optional
        Of an outcome that changes over time. By default the last at which anybody has it.
    method : "bch", "bch_modal" or "two_step"
        BCH assumes no distribution. "bch_modal" assigns each person to one state first, as Mplus
        does. "two_step" is for maximum likelihood, and takes a numeric outcome to be normal.
    first_step : "uncertain" or "known"
        "known" leaves the fit's uncertainty out, as other programs do.
    prob : float
    seed : int, optional

    Returns
    -------
    DataFrame indexed by (state, [level]), (from_state, to_state, [level]) or (contrast, [level])
        `people` is the expected number in the state who were used, and `within_sd` the spread of
        a numeric outcome there. Differences have `p_positive` or `p_value`, as in `contrast`.
        Where the data support no number, `note` says why. ``attrs["test"]`` has the `statistic`,
        `df` and `p_value` of the Wald test that the outcome does not differ.

    Examples
    --------
    >>> distal(fit, "income", adjust=["age"])
    >>> distal(fit, "graduated", move="1 to 2", differences=True)
    """
    options = {"wave": wave, "move": move, "adjust": tuple(listed(adjust))}
    options |= {"outcome_wave": outcome_wave, "method": method, "first_step": first_step}
    check_probability("prob", prob)
    with working("outcome"):
        found = analyse(fit, outcome, seed, **options)
    return found.differences(prob) if differences else found.means(prob)


def analyse(fit: Fit, outcome: str, seed: int | None = 0, **options: Any) -> Analysis:
    """The work of `distal`, whose `options` these are."""
    is_maximum = isinstance(fit, MaximumLikelihood)
    model, draws = unpack(fit, None if is_maximum else FEW if options.get("move") else 2 * FEW)
    question = pose(model, is_maximum, outcome, **options)
    members = Membership(question, take_draws(mean_draw(plausible(draws)), None))
    unmixing = unmix(members, draws)
    if question.method != "two_step":
        solution = bch(question, members, unmixing)
    else:
        sandwich = fit.attrs["errors"] == "sandwich" or bool(model.panel.survey)
        solution = two_step(question, members, draws, sandwich)

    effective = 1 / (members.squares @ unmixing.weights**2 + 1e-300)
    people = members.people[members.occurs]
    reasons = reasons_against(fit, model, unmixing, people, effective)
    if question.is_share:
        solution = with_one_more(solution, effective)
    change = unmixing.change
    if question.is_first_step_known:
        centre = solution.means[0] if is_maximum else solution.means.mean(axis=0)
        solution = solution._replace(means=np.broadcast_to(centre, solution.means.shape))
        change = np.broadcast_to(np.eye(len(people)), change.shape)
    if isinstance(fit, MaximumLikelihood):
        fit, found = as_steps(fit, solution)
    else:
        found = as_draws(solution, change, question.degrees_of_freedom, np.random.default_rng(seed))

    return Analysis(
        fit=fit,
        question=question,
        request=options | {"outcome": outcome, "seed": seed},
        cells=np.flatnonzero(members.occurs)[shown := reasons == ""],
        draws=found[:, shown],
        variances=solution.variances[shown],
        loadings=unmixing.weights[:, shown].take(members.history, 0) * question.weight[:, None],
        people=members.people,
        reasons=np.where(members.occurs, reasons[members.occurs.cumsum() - 1], TOO_FEW),
    )
