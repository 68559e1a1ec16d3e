"""Getting the hidden states back, history by history."""

from collections.abc import Iterator

import numpy as np

from ltabayes.exact.compiled import Program
from ltabayes.exact.likelihood import Frame, pieces_of
from ltabayes.exact.loops import Batch
from ltabayes.exact.passes import Backward, Piece, Scratch, expectation
from ltabayes.exact.trellis import build_trellis
from ltabayes.exact.viterbi import likeliest_paths
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, take_draws


class Decoder:
    """Some rows of a panel, each taken as one person, at all waves.

    After a person's last answer, the states are forecasts. With `Visits`, the waves are the rows'
    first visits, second and so on, and a state stays as it was after a person's last.
    """

    def __init__(self, frame: Frame, rows: np.ndarray, scratch: Scratch) -> None:
        trellis = build_trellis(frame.mixed, rows, np.ones(len(rows)), apart=True)
        self._frame = frame
        self._piece = Piece(trellis, frame.layout, frame.point, scratch, scratch)
        self._shape = *trellis.rows.shape, frame.model.states

    def _batch(self, program: Program, *results: np.ndarray) -> Batch:
        frame = self._frame
        return Batch(Program(frame.take_logs(), frame.derive(), program), frame.theta, results)

    def states(self, draws: Values, backward: Backward = expectation) -> Iterator[np.ndarray]:
        """P(component, state | answers), (draw, row, wave, component, state), for a few draws at a
        time. A `backward` that samples gives an indicator of its draw instead.
        """
        batch = self._batch(self._piece.program(False, backward), self._piece.people)
        theta = self._frame.layout.pack(draws)
        for start in range(0, len(theta), batch.capacity):
            yield batch(theta[start : start + batch.capacity])[0].reshape(-1, *self._shape)

    def margins(self, draws: Values) -> Iterator[np.ndarray]:
        """`states`, summed over the components."""
        for joint in self.states(draws):
            yield joint.sum(axis=3) if joint.shape[3] > 1 else joint[:, :, :, 0]

    def average(self, draws: Values) -> np.ndarray:
        """`states`, averaged over the draws."""
        return sum((some.sum(axis=0) for some in self.states(draws)), np.zeros(())) / len(
            draws["pi"]
        )

    def likeliest_paths(self, values: Values) -> np.ndarray:
        """The positions of the states (row, wave), at one set of values."""
        piece, theta = self._piece, self._frame.layout.pack(take_draws(values, None))
        table, emission = self._batch(piece.blocks.fill, piece.probability, piece.log_emission)(
            theta
        )
        weights = [component.weight for component in self._frame.model.components(values)]
        with np.errstate(divide="ignore", invalid="ignore"):
            table = np.log(table.reshape(-1, piece.states))
            by_state = emission.reshape(self._shape).mT
            return likeliest_paths(table, piece.trellis.rows, by_state, np.log(weights))


def decoders(model: LTA, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Decoder]]:
    """Positions among `rows`, a few at a time, and their decoder, which lasts till the next."""
    frame, scratch = Frame(model), Scratch()
    for part in pieces_of(model, rows, whole=0):
        yield part, Decoder(frame, rows[part], scratch)
