"""`modes`: the posterior's local maxima, and how much of it lies around each."""

from collections import UserDict

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ltabayes.gibbs.exploration import explore
from ltabayes.progress import working
from ltabayes.sampling.engines import available_cores
from ltabayes.spec.arguments import settle_seed
from ltabayes.spec.labels import number_states
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import take_draws

CARE = 12
"""Times the draws with which a fit weighs its modes, whose chains go on to correct the shares."""


def modes(model: LTA, *, seed: int | None = None, progressbar: bool = True) -> pd.DataFrame:
    """The modes that hold at least a thousandth of a model's posterior, the largest first.

    Modes that differ only in the states' labels count as one. Each is sampled for a short while,
    and weighed by bridge sampling.

    Returns
    -------
    DataFrame with a row for each mode
        The `log_likelihood` there; its `share` of the posterior's mass and the standard error
        `mcse` of that share; and `init`, the variables' values there, for `sample`.

    Examples
    --------
    >>> found = modes(model, seed=1)
    >>> second = sample(model, init=found.loc[2, "init"])
    """
    check_model("modes", model)
    rng, symmetry = np.random.default_rng(settle_seed(seed)), find_symmetry(model)
    with working("searching for modes", progressbar), threadpool_limits(1, user_api="blas"):
        landscape = explore(model, rng, available_cores(), CARE)
    maxima, unpack = landscape.maxima, landscape.objective.layout.unpack
    points = [take_draws(number_states(model, symmetry, unpack(m.theta[None])), 0) for m in maxima]
    columns = {
        "log_likelihood": [m.log_likelihood @ model.histories.weight for m in maxima],
        "share": landscape.shares,
        "mcse": landscape.errors,
        "init": list(map(UserDict, points)),  # pandas prints its keys, and a dict's arrays too
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(maxima) + 1, name="mode"))
