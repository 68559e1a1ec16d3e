"""Test quantities: functions of a draw that no permitted relabelling of the states changes."""

import numpy as np

from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.spec.model import LTA
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import Positive, Values

MOST_ITEMS = 3
"""Only the first few items get quantities of their own, as every added test costs power."""


def invariants(model: LTA, draws: Values) -> dict[str, np.ndarray]:
    """Each test quantity at each of the draws (draw, ...), by name.

    The log-likelihood depends on the data, so it catches a sampler that ignores some of them
    (Modrák et al. 2023). The mean logarithms are what a Dirichlet prior acts on.
    """
    found = {"log-likelihood": total_log_likelihood(model, draws)}
    for name, variable in model.variables.items():
        free, centre = draws[name][:, variable.free], variable.centre[variable.free]
        if free.size and (variable.parts or isinstance(variable.support, Positive)):
            found[f"mean log {name}"] = np.log(free + 1e-300).mean(axis=1)
        elif free.size:
            found[f"mean square {name}"] = ((free - centre) ** 2).mean(axis=1)
    if "mean log tau" in found and find_symmetry(model).by != "wave":
        found["chance of staying"] = draws["tau"].diagonal(axis1=-2, axis2=-1)

    for block in model.blocks.emissions:
        variable = block.main
        labels = variable.coords[variable.dims[-1]]
        for at in (np.arange(len(labels))[column].flat[0] for column in block.columns[:MOST_ITEMS]):
            name, by_state = f"{variable.name}[{labels[at]}]", draws[variable.name][..., at]
            if variable.free[..., at].any():
                if not variable.zero_sum:
                    found[f"mean {name}"] = by_state
                if model.states > 1:
                    found[f"range of {name}"] = np.ptp(by_state, axis=-1)
    return {name: array.reshape(len(array), -1).mean(axis=1) for name, array in found.items()}
