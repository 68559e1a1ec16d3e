"""The likelihood of a whole panel and its gradient, a piece at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_MESSAGES
from ltabayes.data.visits import by_length
from ltabayes.exact.compiled import Program, in_python
from ltabayes.exact.lanes import Lanes, Logs, zeros
from ltabayes.exact.layout import Point
from ltabayes.exact.loops import Batch, add, clear, convert
from ltabayes.exact.passes import Backward, Piece, Scratch, expectation
from ltabayes.exact.trellis import Trellis, build_trellis, mix
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.values import check_values
from ltabayes.spec.variables import Values

WHOLE, PIECE = 400_000, 60_000
"""Up to so many messages a panel stays whole, to share the most. Pieces suit the cache instead."""
SHARES = 8
"""Pieces are summed in this many shares, so that no sum depends on the number of threads."""


def pieces_of(model: LTA, rows: np.ndarray, whole: int = WHOLE) -> list[np.ndarray]:
    """Positions among some rows, in pieces of alike lengths. Histories come out in their order."""
    messages = model.panel.lengths[rows] * model.n_components * model.states
    if len(rows) * messages.max() <= whole:
        return [np.arange(len(rows))]
    counts = ((own, -(-len(own) * messages[own[-1]] // PIECE)) for own in by_length(messages))
    return [part for own, count in counts for part in np.array_split(own, min(count, len(own)))]


class Frame:
    """A model's `theta` in the lanes, and the totals that its pieces add to."""

    def __init__(self, model: LTA) -> None:
        self.model, self.mixed = model, mix(model)
        self.layout = layout = self.mixed.layout
        self._theta, self._log_theta = zeros(2, layout.size + len(self.mixed.constants))
        self._theta[layout.size :] = self.mixed.constants[:, None]
        self._log_theta[layout.zero] = -np.inf
        self.point, self.totals = self.new_totals()
        self.theta: Lanes = self._theta[: layout.size]
        self._stages = [own.stage(self.point) for own in self.mixed.mixtures]

    def new_totals(self) -> tuple[Point, Lanes]:
        """A point with the same `theta`, and all its other arrays as one."""
        size = len(self._theta)
        totals = zeros(3 + 2 * size)
        return Point(self._theta, self._log_theta, *np.split(totals, [3, 3 + size])), totals

    def take_logs(self) -> Program:
        """Bring `log_theta` up to date, as all other programs expect it to be."""
        positive = slice(self.layout.n_positive)
        return convert(self._theta[positive], self._log_theta[positive].view(Logs))

    def derive(self) -> Program:
        """Fill in what the mixtures append to `theta`."""
        return Program(*(stage.fill for stage in self._stages))


class Likelihood(Frame):
    """Programs that work out the likelihood at `point`, for one thread to run at a time.

    Parameters
    ----------
    cores : int
        The threads that a large panel's pieces are spread over.
    keep_counts : bool
        Give every piece counts of its own.
    like : Likelihood, optional
        Another of the same model, whose trellises this one shares.
    """

    def __init__(
        self,
        model: LTA,
        cores: int = 1,
        keep_counts: bool = False,
        like: "Likelihood | None" = None,
    ) -> None:
        super().__init__(model)
        histories, self.cores, self.pieces = model.histories, cores, list[Piece]()
        if (size := model.panel.lengths[histories.rows].sum() * model.n_components) > MAX_MESSAGES:
            raise InputError(
                f"This model needs {size:,} forward messages, and the limit is {MAX_MESSAGES:,}. "
                "Use a sample of the people."
            )
        self.parts: list[np.ndarray]
        if like:
            self.parts, trellises = like.parts, [piece.trellis for piece in like.pieces]
        else:
            self.parts, trellises = self._cut(WHOLE)
        shares = min(SHARES, len(self.parts))
        self._shares = [(self.point, self.totals), *(self.new_totals() for _ in range(shares - 1))]
        self._scratch = [Scratch() for _ in range(min(cores, shares))]
        for number, trellis in enumerate(trellises):
            scratch = self._scratch[number % shares % len(self._scratch)]
            point, keep = self._shares[number % shares][0], Scratch() if keep_counts else scratch
            self.pieces.append(Piece(trellis, self.layout, point, scratch, keep))
        self.work = sum(piece.trellis.size for piece in self.pieces) * model.states
        """The numbers in a forward pass."""

    def _cut(self, whole: int) -> tuple[list[np.ndarray], list[Trellis]]:
        """The histories of each piece, and its trellis."""
        rows, weight = self.model.histories.rows, self.model.histories.weight
        parts = pieces_of(self.model, rows, whole)
        trellises = [build_trellis(self.mixed, rows[part], weight[part]) for part in parts]
        emissions = len(trellises[0].families[0].data) * self.model.n_components * self.model.states
        if whole and len(parts) == 1 and emissions > 2 * PIECE:  # few answers are shared after all
            return self._cut(0)
        return parts, trellises

    def program(self, value: bool = True, backward: Backward | None = None) -> Program:
        """Work out the log-likelihood if its `value` is wanted; with a `backward`, the slopes."""
        return self.over_pieces(lambda piece: piece.program(value, backward), value, bool(backward))

    @cached_property
    def gradient(self) -> Program:
        """Work out the log-likelihood and its slopes."""
        return self.program(True, expectation)

    @cached_property
    def evaluate(self) -> Batch:
        """The log-likelihood (point, 1), its slopes and the information, at rows of `theta`."""
        point, own = self.point, slice(self.layout.size)
        return self.batch(self.gradient, point.value[:1], point.slope[own], point.information[own])

    def over_pieces(self, each: Callable[[Piece], Program], value: bool, slopes: bool) -> Program:
        """Clear the totals, and add up what a program for each piece leaves."""
        threads: list[list[Program]] = [[] for _ in self._scratch]
        for piece in self.pieces:
            total = [add(piece.value, piece.point.value)] if value else []
            threads[self._scratch.index(piece.scratch)] += [each(piece), *total]
        programs = [Program(*steps) for steps in threads]
        if len(programs) > 1:
            pool, (first, *others) = ThreadPoolExecutor(len(programs) - 1), programs

            def side_by_side() -> None:
                running = [pool.submit(program) for program in others]
                first()
                for future in running:
                    future.result()

            programs = [in_python(side_by_side)]
        return Program(
            clear(*(totals for _, totals in self._shares)),
            self.derive(),
            *programs,
            *(add(totals, self.totals) for _, totals in self._shares[1:]),
            *(stage.count for stage in self._stages if slopes),
        )

    def batch(self, program: Program, *results: Lanes) -> Batch:
        """A program as a function of `theta`."""
        return Batch(Program(self.take_logs(), program), self.theta, results, self.work)

    def total(self, theta: np.ndarray) -> np.ndarray:
        """The log-likelihood at points (..., theta)."""
        (value,) = self.batch(self.program(), self.point.value)(_rows(theta))
        return value[:, 0].reshape(theta.shape[:-1])

    def by_piece(self, theta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some histories, and the log-likelihood (point, history) of one person with each."""
        fill = Program(self.take_logs(), self.derive())
        for part, piece in zip(self.parts, self.pieces, strict=True):
            program, work = Program(fill, piece.by_history()), self.work // len(self.parts)
            yield (
                part,
                Batch(program, self.theta, [piece.log_likelihood], work)(_rows(theta))[0],
            )

    def by_history(self, theta: np.ndarray) -> np.ndarray:
        """The log-likelihood of one person with each history, (..., history)."""
        parts = [found for _, found in self.by_piece(theta)]
        return (np.hstack(parts) if parts[1:] else parts[0]).reshape(*theta.shape[:-1], -1)


def _rows(theta: np.ndarray) -> np.ndarray:
    return theta.reshape(np.prod(theta.shape[:-1], dtype=int), theta.shape[-1])


def total_log_likelihood(model: LTA, values: Values) -> np.ndarray:
    """The whole panel's, at values with any leading axes."""
    likelihood = Likelihood(model.near(values))
    return likelihood.total(likelihood.layout.pack(values))


def person_log_likelihood(model: LTA, values: Values) -> np.ndarray:
    """`log_likelihood` of values that are known to be valid."""
    likelihood = Likelihood(model.near(values))
    by_history = likelihood.by_history(likelihood.layout.pack(values))
    return by_history[..., model.histories.of_row[model.panel.person_rows]]


def log_likelihood(model: LTA, **variables: Any) -> np.ndarray:
    """Each person's log-likelihood, with the trajectories summed out.

    Parameters
    ----------
    model : LTA
    **variables : arrays
        A value for each of the model's variables, with any leading axes of draws.

    Returns
    -------
    float array (..., person)
        In panel order. A row of frequency 3 gives three people.
    """
    check_model("log_likelihood", model)
    return person_log_likelihood(model, check_values(model, variables, leading=None))
