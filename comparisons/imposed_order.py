"""Whether the data contradict an order of the states that the prior imposes."""

from weakref import WeakKeyDictionary

import numpy as np

from ltabayes.exact.likelihood import Likelihood
from ltabayes.gibbs.exploration import Landscape
from ltabayes.optimize.climb import climb
from ltabayes.optimize.em import Objective
from ltabayes.optimize.modes import STARTS
from ltabayes.optimize.search import EM_STEPS, LONG_STEPS, TOLERANCE, find_maxima
from ltabayes.spec.options import RANKS

CONTRADICTION = 5.0
"""The gain in log density, on lifting an order, that chance gives about once in a thousand."""
_CONTRADICTIONS = WeakKeyDictionary[Landscape, str]()
"""Each takes a search, and a fit asks before it samples as well as after."""


def contradicted_order(landscape: Landscape) -> str:
    """Say if the order that the prior imposes holds the posterior far from the best fit.

    It may be pressed against it, or sit in a poor mode because it rules out the good one.
    """
    if landscape not in _CONTRADICTIONS:
        _CONTRADICTIONS[landscape] = _contradiction(landscape)
    return _CONTRADICTIONS[landscape]


def _contradiction(landscape: Landscape) -> str:
    objective, model = landscape.objective, landscape.objective.likelihood.model
    if not (gaps := len(objective.restriction.gaps)):
        return ""
    starts = np.array([maximum.theta for maximum in landscape.maxima])
    held = climb(objective, starts, LONG_STEPS, TOLERANCE)[0]
    forbid = (np.argwhere(~model.allowed) + 1).tolist()
    free = Objective(Likelihood(model.with_options(forbid=forbid, absorbing=(), ordered=False)))
    before = climb(free, held, 0, TOLERANCE)[1].max()
    nearby = climb(free, held, LONG_STEPS, TOLERANCE, EM_STEPS)[1].max()
    anywhere = find_maxima(free, np.random.default_rng(0), STARTS, rounds=1)[1][0].value
    # The barrier itself costs up to about 1 for each gap that it holds open.
    if (gain := max(nearby, anywhere) - before - gaps) < CONTRADICTION:
        return ""
    by_rank = [
        f"{option}={getattr(model, option)!r}"
        for option in ("absorbing", "forbid")
        if any(rank in np.ravel(getattr(model, option)).astype(str) for rank in RANKS)
    ]
    return (
        f"The data contradict the order of the states that {' and '.join(by_rank) or 'ordered'} "
        f"imposes: lifting it gains {gain:,.0f} in log density. Name the states by number instead, "
        "without ordered."
    )
