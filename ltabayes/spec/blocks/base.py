"""What every block, every family of items and every mixture can be asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.spec.options import Options
from ltabayes.spec.priors import Priors
from ltabayes.spec.variables import Coords, Values, Variable, Variables

type Scaling = dict[str, dict[str, Any]]
"""What a model takes from the data, such as pairs of (centre, scale), by topic and label.
Replicates and new people keep those of the original panel, and with them its default priors."""


@dataclass(frozen=True, eq=False)
class Request:
    """What blocks are built from.

    `panel` is that of `options`, less anyone left out. `coords` labels the states, waves, moves and
    groups. `scaling` is an earlier model's, or empty.
    """

    options: Options
    panel: Panel
    priors: Priors
    coords: Coords
    scaling: Scaling

    def along(self, *dims: str) -> Coords:
        """The labels of those of `dims` that the model has."""
        return {dim: self.coords[dim] for dim in dims if self.coords.get(dim)}

    def measured(self, dim: str, labels: Sequence[str], items: Sequence[str]) -> tuple[Coords, Any]:
        """The axes of a variable that has an entry for each state and label, and which entries
        are repeated because their item's measurement does not vary.
        """
        by = self.options.measurement.removeprefix("by_")
        varies = np.isin(items, self.options.varying_items or items) & (by in self.coords)
        coords = self.along(*[by] * bool(varies.any()), "state") | {dim: list(labels)}
        later = np.arange(len(coords[by]))[:, None, None] > 0 if by in coords else False
        return coords, later & ~varies


@dataclass(frozen=True, eq=False, kw_only=True)
class Block:
    """A part of a model. Its methods keep any leading axes of draws that `values` has."""

    scaling: Scaling = field(default_factory=dict)
    by_patterns: ClassVar[bool] = True
    """Whether counting the possible patterns of answers bounds what the data can identify."""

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Emission(Block):
    """A family of items, which are independent given the state.

    Its variables have the axes ([wave or group], state, label). The waves or groups with a
    measurement of their own are its *slots*; `by` says which they are, even if only other families
    have them.
    """

    array: ClassVar[str]
    """The field of `Panel` that holds its answers."""
    items: tuple[str, ...]
    by: str

    def answers(self, panel: Panel) -> np.ndarray:
        """(row, wave, item)."""
        return getattr(panel, self.array)

    def by_slot(self, values: Values) -> list[np.ndarray]:
        """Each of its variables as (..., slot, state, label), with one slot if none varies."""
        return [v.expand(values, self.by, *v.dims[-2:]) for v in self.variables.values()]

    def slot(self, group: np.ndarray, wave: np.ndarray) -> np.ndarray:
        """The slot of each group and wave, broadcast together."""
        group, wave = np.broadcast_arrays(group, wave)
        first = next(iter(self.variables.values())).dims[0]
        return {"group": group, "wave": wave}.get(first, np.zeros_like(group))

    def ties(self, by: str) -> bool:
        return any(by not in v.dims or v.repeated.any() for v in self.variables.values())

    def unidentified(self, panel: Panel) -> str:
        variable = next(iter(self.variables.values()))
        asked = panel.given[..., [panel.item_names.index(name) for name in self.items]].any(axis=0)
        for name, waves, part in zip(self.items, asked.T, self.columns, strict=True):
            if "wave" in variable.dims and not (waves.all() or variable.repeated[..., part].any()):
                return f"{name!r} has its own measurement at a wave that did not ask it"
        return ""

    @property
    def columns(self) -> Sequence[Any]:
        """Where each item lies along the last axis of the variables."""
        return range(len(self.items))

    @property
    def profile_rows(self) -> list[tuple[str, str]]:
        """The (item, level) of each entry of `profile`."""
        return [(item, level) for item in self.items for level in ("mean", "sd")]

    @property
    def profile_bounds(self) -> np.ndarray:
        """The least and the most of each entry of `profile`, in which its variables take turns."""
        return np.resize([v.bounds for v in self.variables.values()], (len(self.profile_rows), 2))

    def profile(self, values: Values) -> np.ndarray:
        """What people in each state answer, (..., slot, state, row)."""
        raise NotImplementedError

    def level_weights(self) -> Values:
        """Weights along a variable's last axis that sum its items' levels, each spanning 1."""
        raise NotImplementedError

    def simulate(
        self, values: Values, slot: np.ndarray, state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Answers (person, wave, item) at one set of values, from arrays (person, wave)."""
        raise NotImplementedError


class Family(NamedTuple):
    """How to `build` the block of one kind of item.

    `simulate` with no model takes a value of `variable` to ask for such items, and these `options`.
    """

    build: Callable[[Request, str], Emission]
    variable: str
    options: Mapping[str, Any] = {}


FAMILIES: dict[str, Family] = {}
"""By the field of `Panel` that holds the answers."""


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

    def components(self, values: Values) -> list[Component]:
        """Each component's weight, and `values` as it changes them."""
        raise NotImplementedError

    def near(self, values: Values) -> Self:
        """The same mixture, with components enough to be accurate at all these values."""
        return self

    def coarser(self) -> list[Self]:
        """Approximations with fewer components, the fewest first."""
        return []


def draw_categories(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A position along the last axis for each row of probabilities."""
    cumulative = probabilities.cumsum(axis=-1)
    threshold = rng.random((*cumulative.shape[:-1], 1)) * cumulative[..., -1:]
    return (threshold >= cumulative).sum(axis=-1)


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean and standard deviation."""
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
