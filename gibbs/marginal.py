"""A Hamiltonian move on the parameters (Neal 2011), in every lane at once.

Trajectories and parameters pin each other down, so plain Gibbs sampling creeps. On the marginal
posterior, with the trajectories summed out, this move strides. They are drawn afresh right after
it, which keeps the joint posterior exact.

Where there are several modes, the move may open with a jump to another.
"""

import math
from dataclasses import dataclass

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.coordinates import Coordinates, gather
from ltabayes.exact.lanes import (
    LANES,
    Lanes,
    Logs,
    where,
    with_lane,
    zeros,
)
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import clear, convert
from ltabayes.exact.priors import Restriction
from ltabayes.gibbs.regions import Regions
from ltabayes.gibbs.trajectories import Tables, jump, travel
from ltabayes.optimize.laplace import Shape

MOST_AXES = 200
"""A metric keeps the axes that differ most from its diagonal, so a leap's cost stays linear."""
SPRING = 0.4
NOTED = 4


@dataclass(frozen=True, eq=False)
class Metric:
    """How to move near one mode: its shape, typical points (draw, theta), and the step size.

    Any `anchors` are points that every later fit must cover too.
    """

    shape: Shape
    typical: np.ndarray
    step_size: float = 0.3
    anchors: np.ndarray | None = None


class Move:
    """The move's arrays, and its `program`.

    Parameters
    ----------
    force, density : Program
        Each leaves the target's slopes at the likelihood's point, and the second its value too.
    chosen : int array
        The entries of `theta` that move.
    modes : int
    jumps : bool
        Whether to propose jumps between them.

    Attributes
    ----------
    seen : Lanes (NOTED + theta,)
        The chance of accepting the last trajectory, that of a jump, the mode, the trajectory's
        energy, and `theta` under the mode's labels and sign.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        force: Program,
        density: Program,
        restriction: Restriction,
        chosen: np.ndarray,
        modes: int,
        jumps: bool,
        rng: np.random.Generator,
    ) -> None:
        theta, value = likelihood.theta, likelihood.point.value
        self._restriction = restriction
        self.regions = regions = Regions(likelihood, modes, rng)
        size = len(chosen) - int(np.isin(chosen, likelihood.layout.edges[:-1]).sum())
        self._rank = rank = min(size + -size % 4, MOST_AXES)
        numbers = zeros(3 * size + rank + rank * size)
        position = np.zeros((modes, len(chosen)), np.uint32)
        scale, mean, sd, variances, axes = np.split(numbers, np.cumsum([size, size, size, rank]))
        own = Coordinates(likelihood.layout, likelihood.point, chosen, scale)
        self.tables = Tables(position, np.zeros((modes, len(numbers))), *np.ones((4, modes)))
        self._loaded, self._tuning = np.full(LANES, -1), np.zeros(2)
        self.seen, before, moved = zeros(NOTED + len(theta)), zeros(len(theta)), zeros(1)

        self.density = Program(density, regions.log_chance)
        force = Program(own.leave, force, own.pull_back)
        density = Program(own.leave, self.density, own.pull_back, own.add_jacobian)
        # A mirror image has the opposite `mean` and `sd` in the mirrored coordinates.
        signed = chosen.searchsorted(regions.mirrored) + size - len(chosen)
        signs = np.append(size + signed, 2 * size + signed), np.asarray(regions.sign[0])
        loaded = self._loaded, *signs, np.asarray(numbers), own.slots.position
        load = _load(self.tables, regions.mode, regions.label, *loaded)
        metric = mean, sd, axes.reshape(rank, size, LANES), variances
        state = own.z, own.gradient, value, zeros(6, size), moved, self.seen, rng
        jumping, ends = Program(), np.zeros((2, LANES), np.intp)
        if jumps and modes > 1:
            jumping = jump(force, density, load, self.tables, regions.mode, ends, *metric, *state)
        self.program = Program(
            convert(theta, before),
            clear(moved.view(Logs)),
            regions.choose,
            load,
            own.enter,
            density,
            jumping,
            travel(force, density, self.tables, regions.mode, self._tuning, *metric, *state),
            own.leave,
            restore(moved, chosen, before, theta),
            _note(regions.mode, regions.label, regions.mirrored, regions.sign, theta, self.seen),
        )

    def use(self, metrics: list[Metric], shares: np.ndarray, flatter: float) -> None:
        """Take up a metric for each mode, and the modes' rough shares, and `Regions`' overlap."""
        for mode, metric in enumerate(metrics):
            shape, spare = metric.shape, max(self._rank - len(metric.shape.axes), 0)
            kept = np.argsort(-abs(np.log(shape.variances)))[: self._rank]
            arrays = shape.scale, shape.mean, shape.sd, shape.variances[kept], np.ones(spare)
            self.tables.numbers[mode] = np.concatenate(
                [*arrays, np.pad(shape.axes[kept], [(0, spare), (0, 0)]).ravel()]
            )
            self.tables.position[mode] = shape.position
            self.tables.step_size[mode] = metric.step_size
            self.tables.log_volume[mode] = np.log(shape.sd).sum() + np.log(arrays[3]).sum() / 2
            self.regions.use(mode, metric.typical, flatter)
        self._springs(metrics[0].typical)
        self.tables.proposal[:], self._loaded[:] = np.sqrt(shares) / np.sqrt(shares).sum(), -1

    def _springs(self, typical: np.ndarray) -> None:
        """Past an order's wall, a trajectory turns round within `SPRING` of the gap's spread."""
        gaps, _, stiffness = self._restriction
        stiffness[:] = 1 / (SPRING * (typical @ gaps.T).std(axis=0) + 1e-100) ** 2

    def tune(self, length: float, gain: float, jumping: np.ndarray | float = 0.0) -> None:
        """Set a trajectory's mean length in standard deviations; how quickly the step size follows
        the acceptance rate, which after warm-up is not at all; and each mode's chance of a jump.
        """
        self._tuning[:], self.tables.jumping[:] = (length, gain), jumping


@kernel
def restore(log_chance: Lanes, chosen: np.ndarray, before: Lanes, theta: Lanes) -> None:
    """Put some entries back as they were, in the lanes where `log_chance` is minus infinity."""
    for i in chosen:
        theta[i] = where(log_chance[0] > -math.inf, theta[i], before[i])


@kernel
def _load(
    tables: Tables,
    mode: np.ndarray,
    label: np.ndarray,
    loaded: np.ndarray,
    signed: np.ndarray,
    sign: np.ndarray,
    numbers: np.ndarray,
    position: np.ndarray,
) -> None:
    for lane in range(LANES):
        for i in range(len(numbers) if loaded[lane] != mode[lane] else 0):
            numbers[i, lane] = tables.numbers[mode[lane], i]
        for i in signed:
            numbers[i, lane] = sign[lane] * tables.numbers[mode[lane], i]
        for slot in range(len(position)):
            position[slot, lane] = label[tables.position[mode[lane], slot], lane]
        loaded[lane] = mode[lane]


@kernel
def _note(
    mode: np.ndarray,
    label: np.ndarray,
    mirrored: np.ndarray,
    sign: Lanes,
    theta: Lanes,
    seen: Lanes,
) -> None:
    for lane in range(LANES):
        seen[2] = with_lane(seen[2], lane, mode[lane])
    for i in range(len(theta)):
        seen[NOTED + i] = gather(theta, label[i])
    for i in mirrored:
        seen[NOTED + i] *= sign[0]
