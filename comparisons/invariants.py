"""Test quantities: functions of a draw that no permitted relabelling of the states changes."""

import numpy as np

from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.exact.trellis import Trellis
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import Values

MOST_ITEMS = 3
"""Only the first few items get quantities of their own, as every added test costs power."""


def invariants(trellis: Trellis, draws: Values) -> dict[str, np.ndarray]:
    """Each test quantity at each of the draws (draw, ...), by name.

    The log-likelihood depends on the data, so it catches a sampler that ignores some of them
    (Modrák et al. 2023). The mean logarithms are what a Dirichlet prior acts on.
    """
    model, panel = trellis.model, trellis.model.panel
    found = {"log-likelihood": total_log_likelihood(trellis, draws)}
    for name, variable in model.variables.items():
        free = draws[name][:, variable.free]
        if not free.size:
            continue
        if name in ("pi", "tau", "delta", "sigma"):
            found[f"mean log {name}"] = np.log(free + 1e-300).mean(axis=1)
        elif name == "stayer_share":
            found[name] = free[:, 0]
        elif name != "mu":
            found[f"mean square {name}"] = (free**2).mean(axis=1)
    if "mean log tau" in found and find_symmetry(model).by != "wave":
        found["chance of staying"] = draws["tau"].diagonal(axis1=-2, axis2=-1)

    profiles = {
        f"delta[{panel.responses[part.start]}]": draws["delta"][..., part.start]
        for part in panel.response_slices[:MOST_ITEMS]
        if part.stop - part.start > 1
    } | {f"mu[{name}]": draws["mu"][..., m] for m, name in enumerate(panel.continuous[:MOST_ITEMS])}
    for name, by_state in profiles.items():
        found[f"mean {name}"] = by_state
        if model.states > 1:
            found[f"range of {name}"] = np.ptp(by_state, axis=-1)
    return {name: array.reshape(len(array), -1).mean(axis=1) for name, array in found.items()}
