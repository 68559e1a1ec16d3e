"""The search for the best mode and its rivals: many short EM runs, then a few long ones."""

from dataclasses import dataclass, replace

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.exact.em import Objective, run_em
from ltabayes.exact.trellis import Trellis, build_trellis
from ltabayes.spec.model import LTA
from ltabayes.spec.order import level_gaps
from ltabayes.spec.simulation import sort_states
from ltabayes.spec.variables import Values

SHORT_CYCLES = 7
LONG_CYCLES = 500
SEARCH_NODES = 40_000
"""On a larger tree the search runs on a sample of people, and only its finalists see them all."""


@dataclass(frozen=True, eq=False)
class Peak:
    """A local maximum. Each history's log-likelihood identifies it under any labelling."""

    theta: np.ndarray
    value: float
    log_likelihood: np.ndarray


def distance(frequency: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far apart two sets of histories' log-likelihoods are, in squared standard errors."""
    return (first - second) ** 2 @ frequency


def find_peaks(
    objective: Objective, rng: np.random.Generator, starts: int, tolerance: float
) -> list[Peak]:
    """The distinct maxima that the best quarter of `starts` random starts reach, best first."""
    trellis, layout = objective.trellis, objective.trellis.layout
    sample = _subsample(trellis, rng)
    quick = Objective(sample, objective.penalty, sample.new_work())
    points = [layout.pack(random_start(trellis.model, rng)) for _ in range(starts)]
    runs = [run_em(quick, theta, SHORT_CYCLES, tolerance) for theta in points]
    runs = sorted((run for run in runs if np.isfinite(run[1])), key=lambda run: -run[1])
    peaks = _polish(quick, [theta for theta, _ in runs[: max(starts // 4, 1)]], tolerance)
    if sample is not trellis:
        close = [peak.theta for peak in peaks[:3] if peak.value > peaks[0].value - 25]
        peaks = _polish(objective, close, tolerance)
    if not peaks:
        raise InputError("These answers are impossible under this model, whatever its parameters.")
    return peaks


def _polish(objective: Objective, points: list[np.ndarray], tolerance: float) -> list[Peak]:
    frequency, reached = objective.trellis.tree.frequency, []
    for start in points:
        theta, value = run_em(objective, start, LONG_CYCLES, tolerance)
        reached.append(Peak(theta, value, objective.work.log_likelihood))
    peaks: list[Peak] = []
    for peak in sorted(reached, key=lambda peak: -peak.value):
        if all(distance(frequency, peak.log_likelihood, p.log_likelihood) > 1 for p in peaks):
            peaks.append(peak)
    return peaks


def _subsample(trellis: Trellis, rng: np.random.Generator) -> Trellis:
    model, histories = trellis.model, trellis.model.histories
    kept = max(SEARCH_NODES / len(trellis.tree.parent), 3_000 / len(histories))
    if kept > 0.5:
        return trellis
    frequency = rng.binomial(histories.frequency, kept)
    panel = model.panel.take(histories.rows[frequency > 0], frequency[frequency > 0])
    return build_trellis(model.with_panel(panel))


def random_start(model: LTA, rng: np.random.Generator) -> Values:
    """Random profiles, alike in every wave and group, with sticky moves and no effects."""
    states, panel = model.states, model.panel
    moves = (rng.gamma(2, size=(states, states)) + rng.uniform(0, 6) * states * np.eye(states)) * (
        model.allowed
    )
    spread = np.array(list(model.design.scaling["measure"].values())).reshape(-1, 2)
    profiles = [rng.dirichlet(np.ones(len(item.levels)), states) for item in panel.items]
    start = {
        "pi": rng.dirichlet(np.full(states, 5.0)),
        "tau": moves / moves.sum(axis=1, keepdims=True),
        "delta": np.hstack([np.empty((states, 0)), *profiles]),
        "mu": rng.normal(spread[:, 0], spread[:, 1], (states, len(spread))),
        "sigma": spread[:, 1] * rng.uniform(0.4, 1, (states, 1)),
        "stayer_share": np.asarray(rng.uniform(0.05, 0.6)),
        "loading": rng.normal(rng.uniform(0, 1.5), rng.uniform(0.2, 1.5), len(panel.items)),
    }
    values = {
        name: np.broadcast_to(start.get(name, 0.0), variable.shape)
        for name, variable in model.variables.items()
    }
    if model.ordered:
        values |= sort_states(model, values)
        if not (level_gaps(model, values) > 0).all():
            raise InputError("The states cannot be ordered, as no item has more than one level.")
    return values


def disperse(objective: Objective, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A starting point near a mode: EM on a bootstrap with twice the usual spread."""
    trellis = objective.trellis
    frequency = 4 * rng.gamma(trellis.tree.frequency / 4) + 1e-3
    tree = trellis.tree._replace(frequency=frequency)
    return run_em(replace(objective, trellis=replace(trellis, tree=tree)), theta, cycles=2)[0]
