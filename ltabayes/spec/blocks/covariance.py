"""Continuous items that are correlated within a state: multivariate normal."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.spec.blocks.base import Request
from ltabayes.spec.blocks.gaussian import NO_SPREAD, Gaussian
from ltabayes.spec.priors import Normal, prior_numbers
from ltabayes.spec.variables import Coded, Real, Values, Variable

SLOPE_SD = 3.0
"""Of the default prior. It shrinks a correlation of 0.99 among 100 answers by a third of an sd."""
ANCHORS, FEWEST_PER_ITEM = 20, 10
SINGULAR = 1e-12
"""The least eigenvalue of a correlation matrix that rounding leaves any meaning."""


class SlopeNormal(NamedTuple):
    """Of correlations: the slopes that they stand for are independent and normal about 0.

    Its light tails keep the posterior proper where many answers lie on one line, as tied ones do.
    The LKJ prior would let a state collapse onto it.
    """

    sd: np.ndarray


@dataclass(frozen=True)
class Correlations(Coded):
    """Those below the diagonal of a matrix of this `size`, row by row.

    They stand for *slopes*: the rows of its Cholesky factor, each over its diagonal entry. For two
    items that is r / √(1 - r²).
    """

    size: int
    bounds = -1, 1

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each."""
        return np.tril_indices(self.size, -1)

    def _lower(self, entries: np.ndarray) -> np.ndarray:
        matrix = np.tile(np.eye(self.size), (*entries.shape[:-1], 1, 1))
        matrix[..., *self.pairs] = entries
        return matrix

    def factor(self, array: np.ndarray) -> np.ndarray:
        """The Cholesky factor, with NaN where the matrix is not positive definite."""
        factor = self._lower(array)
        with np.errstate(all="ignore"):  # NumPy's own would raise for one such among many
            for k in range(self.size):
                factor[..., k:, k] -= np.vecdot(factor[..., k:, :k], factor[..., [k], :k])
                factor[..., k:, k] /= np.sqrt(factor[..., [k], k])
        return factor

    def plain(self, variable: Variable) -> Variable:
        prior = Normal(np.zeros(variable.shape), variable.prior.sd)
        return Variable(variable.name, variable.coords, Real(), prior, variable.fixed)

    def encode(self, array: np.ndarray) -> np.ndarray:
        factor, (row, column) = self.factor(array), self.pairs
        return np.asarray(factor[..., row, column] / factor[..., row, row])

    def decode(self, plain: np.ndarray) -> np.ndarray:
        factor = self._lower(plain)
        factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
        return np.asarray((factor @ factor.mT)[..., *self.pairs])

    def log_jacobian(self, array: np.ndarray, free: np.ndarray) -> np.ndarray:
        logs, (row, column) = np.log(self.factor(array).diagonal(0, -2, -1)), self.pairs
        in_row = (self._lower(1.0 * free).sum(axis=-1) - 1).clip(1)[..., row]
        return np.asarray(-1.0 * free * ((1 + 2 / in_row) * logs[..., row] + logs[..., column]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Correlated(Gaussian):
    """`correlation` is ([wave or group], [state], pair). `pooled` is that of all answers together.

    It differs by wave or group only if every item's measurement does.
    """

    captions: ClassVar = {"correlation": "Correlations of the items within a state"}
    correlation: Variable
    matrix: Correlations
    pooled: np.ndarray

    def describe(self) -> dict[str, str]:
        whose = "the same in all states" if self.is_shared else "by state"
        return super().describe() | {"covariance": f"full, {whose}"}

    def owners(self, variable: Variable) -> list[tuple[str, ...]]:
        if variable is not self.correlation:
            return super().owners(variable)
        return [(self.items[j], self.items[i]) for i, j in zip(*self.matrix.pairs, strict=True)]

    def start(self, rng: np.random.Generator) -> Values:
        slopes = self.matrix.encode(self.pooled) * rng.uniform(0, 1.2)
        return super().start(rng) | {"correlation": self.matrix.decode(slopes)}

    def features(self, values: Values) -> Values:
        own = {} if self.is_shared else {"correlation": values["correlation"] / 2}
        return super().features(values) | own

    def flaw(self, values: Values) -> str:
        left = self.matrix.factor(values["correlation"]).diagonal(0, -2, -1)
        collapsed = "a state's answers lie on a line. Use fewer states, or a shared covariance"
        return super().flaw(values) or collapsed * (not left.min() > 10 * NO_SPREAD)

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        mu, sigma, correlation = own
        noise = np.vecdot(self.matrix.factor(correlation), rng.normal(size=mu.shape)[..., None, :])
        return np.asarray(mu + offset + sigma * noise)


def with_correlations(request: Request, plain: Gaussian | None) -> Gaussian | None:
    """`plain`, with correlations if they are asked for and there is a pair of items."""
    options = request.options
    if not plain:
        if options.covariance != "diagonal":
            raise InputError("covariance is about continuous items, and the panel has none.")
        return None
    if not options.covariance.endswith("full") or len(names := plain.items) < 2:
        return plain
    matrix = Correlations(len(names))
    row, column = matrix.pairs
    labels = [f"{names[j]} & {names[i]}" for i, j in zip(row, column, strict=True)]
    like = min(names, key=options.varies)
    axes = request.measured("pair", labels, [like] * len(labels), not plain.is_shared)
    absent = plain.sigma.absent[..., row] | plain.sigma.absent[..., column]
    axes = axes._replace(absent=absent[(0,) * (absent.ndim - len(axes.shape))])
    found = request.scaling.get("correlation") or _scaling(plain)
    given = found["sd"] if request.priors.correlation is None else request.priors.correlation
    prior = SlopeNormal(prior_numbers("correlation", given, axes.shape))
    fields: dict[str, Any] = vars(plain) | {"scaling": plain.scaling | {"correlation": found}}
    return Correlated(
        **fields,
        correlation=axes.variable("correlation", matrix, prior),
        matrix=matrix,
        pooled=np.array(found["pooled"]),
    )


def _scaling(plain: Gaussian) -> dict[str, object]:
    """The complete answers' correlations, and a prior sd wide enough for any stretch of them.

    One state's items may be nearly collinear while those of all states together are not.
    """
    size, y = len(plain.items), plain.panel.measures.reshape(-1, len(plain.items)) / plain.sd
    y, fewest = np.unique(y[~np.isnan(y).any(axis=1)], axis=0), FEWEST_PER_ITEM * size
    if len(y) < fewest or not np.ptp(y, axis=0).all():
        return {"pooled": [0.0] * (size * (size - 1) // 2), "sd": SLOPE_SD}
    values, vectors = np.linalg.eigh(pooled := np.corrcoef(y.T))
    if values[0] < SINGULAR:
        names = ", ".join(repr(plain.items[i]) for i in np.flatnonzero(abs(vectors[:, 0]) > 1e-4))
        raise InputError(f"The items {names} are collinear. Leave one of them out.")
    least = values[0]
    for anchor in y[:: max(len(y) // ANCHORS, 1)]:
        near = y[((y - anchor) ** 2).sum(axis=1).argsort()[: max(len(y) // 10, fewest)]]
        own = np.linalg.eigvalsh(np.corrcoef(near.T))[0] if np.ptp(near, axis=0).all() else 0
        least = min(least, own) if own > SINGULAR else least
    return {
        "pooled": pooled[np.tril_indices(size, -1)].tolist(),
        "sd": max(SLOPE_SD, 2 / least**0.5),
    }
