"""One sweep of the sampler, for four chains at once.

1. The parameters given the trajectories, from their full conditionals.
2. The parameters given the answers alone, by the Hamiltonian move.
3. The trajectories given the parameters, by forward filtering and backward sampling.

Plain FFBS has no step 2. A variable with no conjugate conditional, such as an effect, then takes
the same kind of move on its conditional density instead.

Under survey weights there is only step 2. A weight is a power of a person's likelihood with the
trajectories summed out, and weighted counts of trajectories would lead to another distribution.
"""

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import Lanes, log, where, zeros
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import Batch, clear, convert, flat
from ltabayes.exact.passes import Piece, expectation
from ltabayes.exact.priors import log_prior, log_restriction, prior_terms, restriction_of
from ltabayes.gibbs.conditionals import also_moved, conditional_of
from ltabayes.gibbs.ffbs import backward_sampling
from ltabayes.gibbs.marginal import NOTED, Move, restore
from ltabayes.spec.blocks.order import level_weights
from ltabayes.spec.model import LTA


class Sweep:
    """The programs of a sweep, on a likelihood that nothing else is using.

    A `rough` model, which is cheaper, may steer the move in its place.

    Attributes
    ----------
    ffbs, conditionals : Program
    move : Move or None
    density : Program
        What the move samples.
    draws : Batch
        Runs sweeps, and keeps `theta`, the log-likelihood and what the move has `seen`.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        rng: np.random.Generator,
        marginal: bool,
        modes: int = 1,
        jumps: bool = False,
        rough: LTA | None = None,
    ) -> None:
        self.likelihood, layout, point = likelihood, likelihood.layout, likelihood.point
        self.restriction, terms = restriction_of(likelihood.model, layout), prior_terms(layout)
        restrict = log_restriction(self.restriction, layout, point)
        if likelihood.model.panel.is_weighted:
            self.conditionals, others = Program(), list[str]()
            self.ffbs = Program(likelihood.take_logs(), likelihood.program())  # the value alone
        else:
            self.conditionals, others = self._conditionals(restrict, rng)
            # Each piece has a stream of its own, so that no draw depends on the number of threads.
            paths = likelihood.over_pieces(
                lambda piece: piece.program(True, backward_sampling(rng.spawn(1)[0])), True, True
            )
            self.ffbs = Program(likelihood.take_logs(), paths)
        if marginal:
            chosen = np.arange(layout.size)
            targets = [_slopes(likelihood, rough), likelihood.gradient]
        else:
            chosen = layout.positions(*others)
            targets = [likelihood.over_pieces(_given_paths, True, True)] * 2
        force, self.density = (Program(t, log_prior(terms, point), restrict) for t in targets)
        self.chosen, self.rng = chosen, rng
        self.move, moving, seen = None, Program(), zeros(NOTED + layout.size)
        if len(chosen):
            self.move = Move(
                likelihood, force, self.density, self.restriction, chosen, modes, jumps, rng
            )
            moving, seen = Program(likelihood.take_logs(), self.move.program), self.move.seen
        sweep = Program(self.conditionals, moving, self.ffbs)
        results = likelihood.theta, point.value[:1], seen
        self.draws = Batch(sweep, zeros(0), results, 20 * likelihood.work)

    def _conditionals(
        self, restrict: Program, rng: np.random.Generator
    ) -> tuple[Program, list[str]]:
        """All conjugate draws, and the names of the variables that those are not enough for."""
        model, layout, point = self.likelihood.model, self.likelihood.layout, self.likelihood.point
        terms = prior_terms(layout)
        steps = {block: conditional_of(block, layout, terms, point, rng) for block in model.blocks}
        spoiled = {name for m in model.blocks.mixtures if not steps[m] for name in m.changes}
        steps = {b: step for b, step in steps.items() if step and not spoiled & set(b.variables)}
        draws = Program(*filter(None, steps.values()))
        others = [n for b in model.blocks if b not in steps or also_moved(b) for n in b.variables]
        if not restrict.steps.size:
            return draws, others
        # An order cuts the conditionals off, so draws that break it are rejected.
        theta, before = self.likelihood.theta, zeros(layout.size)
        ranked, broken = layout.positions(*level_weights(model.blocks.emissions)), point.value[2:]
        undo = restore(broken, ranked, before, theta)
        return Program(convert(theta, before), draws, clear(broken), restrict, undo), others

    def start(self, theta: np.ndarray) -> None:
        """Put the chains at points (lane, theta), and draw their first trajectories."""
        self.likelihood.theta[:] = theta.T
        self.ffbs()

    def share_trajectories(self) -> None:
        """Give all lanes the first one's, so that the conditional `density` is one function."""
        for piece in self.likelihood.pieces:
            for counts in (piece.counts, piece.people):
                counts[:] = counts[..., :1]


def _slopes(likelihood: Likelihood, rough: LTA | None) -> Program:
    """The likelihood's slopes, or a rough model's. Any force leaves a trajectory exact,
    as long as it is accepted by the true density.
    """
    if rough is None:
        return likelihood.program(False, expectation)
    own, size = Likelihood(rough, likelihood.cores), likelihood.layout.size
    return Program(
        convert(likelihood.theta, own.theta),
        own.take_logs(),
        own.program(False, expectation),
        clear(likelihood.totals),
        convert(own.point.slope[:size], likelihood.point.slope),
    )


def _given_paths(piece: Piece) -> Program:
    """The log density of the trajectories that were last drawn, and of the answers given them."""
    own, total = slice(piece.trellis.chain[-1].rows.stop), piece.value
    return Program(
        piece.blocks.fill,
        clear(total),
        _add_logs(flat(piece.counts[own]), flat(piece.probability[own]), True, total),
        _add_logs(flat(piece.people), flat(piece.log_emission), False, total),
        piece.blocks.count,
    )


@kernel
def _add_logs(people: Lanes, terms: Lanes, take_log: bool, total: Lanes) -> None:
    for i in range(len(people)):
        total[0] += where(people[i] > 0, people[i] * (log(terms[i]) if take_log else terms[i]), 0)
