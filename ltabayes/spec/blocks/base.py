"""What every block, every family of items and every mixture can be asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.spec.options import Options
from ltabayes.spec.priors import Priors
from ltabayes.spec.variables import Coords, Values, Variable, Variables, shape_of

TINY = 1e-300
"""In place of a probability of 0, where a logarithm or a quotient must stay finite."""

type Scaling = dict[str, dict[str, Any]]
"""What a model takes from the data, such as pairs of (centre, scale), by topic and label.
Replicates and new people keep those of the original panel, and with them its default priors."""


class Predictor(NamedTuple):
    """A logit, mean or log mean of an `item`, at a `position` along its family's main variable."""

    position: int
    item: str
    label: str
    unit: float = 1.0


class Axes(NamedTuple):
    """Those of a family's variable, and which of its entries are `repeated` or `absent`."""

    coords: Coords
    repeated: Any
    absent: Any

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return shape_of(self.coords)

    def variable(self, name: str, support: Any, prior: Any, **others: Any) -> Variable:
        """A variable that has them."""
        return Variable(name, support=support, prior=prior, **self._asdict(), **others)


@dataclass(frozen=True, eq=False)
class Request:
    """What blocks are built from.

    `panel` is that of `options`, less anyone left out. `coords` labels the states, waves, moves and
    groups. `scaling` is an earlier model's, or empty. `centring` has each of the options' formulas'
    columns, with their centres and scales, and `x` is the design of those that act on items.
    `silent` lists the items for which some states have no parameters.
    """

    options: Options
    panel: Panel
    priors: Priors
    coords: Coords
    scaling: Scaling
    centring: Scaling
    x: np.ndarray
    silent: dict[int, list[str]]

    @property
    def by(self) -> str:
        """What the measurement differs by: "wave", "group", or a word that is no dimension."""
        return self.options.measurement.removeprefix("by_")

    def design_of(self, item: str) -> np.ndarray:
        """Where an item's own columns lie in `x`. It may have none."""
        owners = [
            topic for topic, own in self.centring.items() if topic[:5] == "item " for _ in own
        ]
        return np.flatnonzero([topic == f"item {item}" for topic in owners])

    def along(self, *dims: str) -> Coords:
        """The labels of those of `dims` that the model has."""
        return {dim: self.coords[dim] for dim in dims if self.coords.get(dim)}

    def measured(
        self, dim: str, labels: Sequence[str], items: Sequence[str], by_state: bool = True
    ) -> Axes:
        """The axes of a variable with an entry for each label, which belongs to one of `items`."""
        options, varies = self.options, np.array([self.options.varies(item) for item in items])
        slots = self.along(*[self.by] * bool(varies.any()))
        coords = slots | self.along(*["state"] * by_state) | {dim: list(labels)}
        later = np.indices(shape_of(coords), sparse=True)[0] > 0 if slots else False
        absent = np.zeros(shape_of(coords), dtype=bool)
        if by_state:
            for state, unanswered in self.silent.items():
                absent[..., state, :] = np.isin(items, unanswered)
            absent |= ~options.exists[..., None] if options.states_by_wave else False
        return Axes(coords, later & ~varies, absent)


@dataclass(frozen=True, eq=False, kw_only=True)
class Block:
    """A part of a model. Its methods keep any leading axes of draws that `values` has."""

    scaling: Scaling = field(default_factory=dict)
    captions: ClassVar[dict[str, str]] = {}
    """For the variables that deserve a table of their own."""

    @property
    def by_patterns(self) -> bool:
        """Whether counting the possible patterns of answers bounds what the data can identify."""
        return True

    @property
    def variables(self) -> Variables:
        """Its unknowns, by name."""
        return {v.name: v for v in vars(self).values() if isinstance(v, Variable)}

    def describe(self) -> dict[str, str]:
        """Phrases for a printed model, by heading."""
        return {}

    def remarks(self) -> dict[str, str]:
        """What the reader of a table must know, by the table's or the variable's name."""
        return {}

    def unidentified(self, panel: Panel) -> str:
        """Why the panel cannot identify it; empty if no reason is known."""
        return ""

    def ties(self, by: str) -> bool:
        """Whether it forces all waves, or all groups, to label the states alike."""
        return False

    def start(self, rng: np.random.Generator) -> Values:
        """Random values to search from, broadcast against its variables. The rest start at 0."""
        return {}

    def features(self, values: Values) -> Values:
        """What tells states apart, on scales of about 1, with the axes of the variable named."""
        return {}

    def flaw(self, values: Values) -> str:
        """Why a maximum of the likelihood at these values would mean nothing; else empty."""
        return ""


class Component(NamedTuple):
    """A share of the people, (...), and the values of the other blocks that apply to them."""

    weight: np.ndarray
    values: Values


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixture(Block):
    """Something hidden that is fixed within a person, and changes other blocks' variables."""

    changes: ClassVar[tuple[str, ...]]
    """Their names."""
    score_name: ClassVar[str]
    """The column of `classify` that holds each person's expected score."""
    table: ClassVar[tuple[str, str, str, str]]
    """How a report shows its variable: the file's name, the title, a lone row's, the column's."""

    @property
    def scores(self) -> np.ndarray:
        """A number for each component."""
        raise NotImplementedError

    def by_person(self, probabilities: np.ndarray) -> Values:
        """The columns of `classify`, from people's probabilities (person, component)."""
        return {self.score_name: probabilities @ self.scores}

    def components(self, values: Values) -> list[Component]:
        """Each component's weight, and `values` as it changes them."""
        raise NotImplementedError

    @property
    def patterns(self) -> np.ndarray | None:
        """Which components may trade labels, as a `Symmetry` has it for states; None if none."""
        return None

    def likeness(self, draws: Values) -> np.ndarray:
        """What tells those apart once the states are aligned: (draw, component, feature).

        The last feature grows with a component's size.
        """
        raise NotImplementedError

    def reordered(self, draws: Values, order: np.ndarray) -> Values:
        """Draws (draw, ...) whose new component k is old component ``order[draw, k]``."""
        raise NotImplementedError

    def near(self, values: Values) -> Self:
        """The same mixture, with components enough to be accurate at all these values."""
        return self

    def coarser(self) -> list[Self]:
        """Approximations with fewer components, the fewest first."""
        return []


def draw_categories(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A position along the last axis for each row of probabilities."""
    # NumPy is slow along a short last axis, so the positions go one by one.
    *cumulative, total = accumulate(np.moveaxis(probabilities, -1, 0))
    threshold, position = rng.random(total.shape) * total, np.zeros(total.shape, dtype=np.intp)
    for passed in cumulative:
        position += threshold >= passed
    return position


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean and standard deviation."""
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
