"""What every family of items can be asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ltabayes.data.panel import MISSING, Panel
from ltabayes.spec.blocks.base import Block, Predictor, Request
from ltabayes.spec.blocks.item_effects import ItemEffects, item_effects
from ltabayes.spec.variables import Values, Variable, Variables


@dataclass(frozen=True, eq=False, kw_only=True)
class Emission(Block):
    """A family of items, which are independent of all others given the state.

    Its variables have the axes ([wave or group], [state], label), and the first has them all. The
    waves or groups with a measurement of their own are its *slots*; `by` says which they are, even
    if only other families have them.

    Attributes
    ----------
    among : slice
        Where its items lie in the panel's `array`.
    codes : tuple of (state, item, answer), the first two by position
        The answers that reveal a state.
    """

    array: ClassVar[str]
    """The field of `Panel` that holds its answers."""
    link: ClassVar[str]
    """What its predictors are."""
    short: ClassVar[str]
    """The family, in the names of variables."""
    items: tuple[str, ...]
    by: str
    among: slice
    codes: tuple[tuple[int, int, Any], ...]
    effects: ItemEffects | None = None

    def completed(self, request: Request) -> Self:
        """The family, with whatever acts on its `predictors`."""
        return replace(
            self,
            effects=item_effects(
                request, self.short, self.items, self.predictors, self.main.shape[-1]
            ),
        )

    @property
    def predictors(self) -> list[Predictor]:
        """Where something besides the state could act on its items."""
        return [Predictor(at, name, name) for at, name in enumerate(self.items)]

    @property
    def shifted(self) -> np.ndarray:
        """Whether each item's answers depend on more than the state."""
        return np.isin(
            self.items, [item for item, *_ in self.effects.terms] if self.effects else []
        )

    @property
    def variables(self) -> Variables:
        return super().variables | (self.effects.variables if self.effects else {})

    @property
    def main(self) -> Variable:
        """The variable that places each state on each item."""
        return next(iter(self.variables.values()))

    @property
    def by_patterns(self) -> bool:
        return self.effects is None

    def answers(self, panel: Panel) -> np.ndarray:
        """What its variables explain, (row, wave, item)."""
        return np.asarray(getattr(panel, self.array)[:, :, self.among])

    def by_slot(self, values: Values, *variables: Variable) -> list[np.ndarray]:
        """Some variables as (..., slot, state, label), with one slot if none varies.

        By default they are all but the effects.
        """
        axes = (1, *self.main.shape[:-1])[-2:]
        own = variables or super().variables.values()
        arrays = (v.expand(values, self.by, "state", v.dims[-1]) for v in own)
        return [np.broadcast_to(a, (*a.shape[:-3], *axes, a.shape[-1])) for a in arrays]

    def slot(self, group: np.ndarray, wave: np.ndarray) -> np.ndarray:
        """The slot of each group and wave, broadcast together."""
        group, wave = np.broadcast_arrays(group, wave)
        return {"group": group, "wave": wave}.get(self.main.dims[0], np.zeros_like(group))

    def describe(self) -> dict[str, str]:
        return self.effects.describe() if self.effects else {}

    def remarks(self) -> dict[str, str]:
        if not self.effects:
            return {}
        held = f"{self.main.name} holds at the means of the items' covariates."
        return {self.main.name: held, "profiles": ", at the means of the items' covariates"}

    def ties(self, by: str) -> bool:
        own = (v for v in self.variables.values() if "state" in v.dims)
        return any(by not in v.dims or v.repeated.any() for v in own)

    def unidentified(self, panel: Panel) -> str:
        asked = panel.given[..., [panel.item_names.index(name) for name in self.items]].any(axis=0)
        for name, waves, part in zip(self.items, asked.T, self.columns, strict=True):
            if "wave" in self.main.dims and not (
                waves.all() or self.main.repeated[..., part].any()
            ):
                return f"{name!r} has its own measurement at a wave that did not ask it"
        return ""

    def features(self, values: Values) -> Values:
        return self.effects.features(values) if self.effects else {}

    @property
    def columns(self) -> Sequence[Any]:
        """Where each item lies along the last axis of `main`."""
        return range(len(self.items))

    def owners(self, variable: Variable) -> list[tuple[str, ...]]:
        """The items behind each label of a variable's last axis."""
        if self.effects and variable is self.effects.beta:
            return [(item,) for item, *_ in self.effects.terms]
        labels, pairs = np.arange(variable.shape[-1]), zip(self.items, self.columns, strict=True)
        return [(item,) for item, part in pairs for _ in np.ravel(labels[part])]

    @property
    def profile_rows(self) -> list[tuple[str, str]]:
        """The (item, level) of each entry of `profile`."""
        raise NotImplementedError

    @property
    def profile_bounds(self) -> np.ndarray:
        """The least and the most of each entry of `profile`."""
        return np.tile([0, 1], (len(self.profile_rows), 1))

    def profile(self, values: Values) -> np.ndarray:
        """What people in each state answer, (..., slot, state, row)."""
        raise NotImplementedError

    def level_weights(self) -> np.ndarray:
        """Weights along the last axis of `main` that sum its items' levels, each spanning 1."""
        raise NotImplementedError

    def simulate(
        self,
        values: Values,
        slot: np.ndarray,
        state: np.ndarray,
        x: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Answers (person, wave, item) at one set of values, from arrays (person, wave, ...)."""
        arrays, offset = self.by_slot(values), np.zeros(())
        if self.effects:
            offset = self.effects.offset(self.by_slot(values, self.effects.beta)[0][slot, state], x)
        answers = self.draw(rng, offset, *(array[slot, state] for array in arrays))
        first = [np.arange(self.main.shape[-1])[part].flat[0] for part in self.columns]
        silent = self.by_slot({self.main.name: self.main.absent}, self.main)[0][..., first]
        answers[silent[slot, state]] = MISSING if answers.dtype.kind == "i" else np.nan
        for own, item, code in self.codes:
            answers[state == own, item] = code
        return answers

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        """Answers, given the effects' sums and each other variable as (person, wave, label)."""
        raise NotImplementedError


def fields_of(request: Request, items: Sequence[str], start: int = 0) -> dict[str, Any]:
    """What all families share, for `items` that begin at `start` in the panel's array."""
    known = (own for own in request.options.revealing if own.item in items)
    return {
        "items": tuple(items),
        "by": request.by,
        "among": slice(start, start + len(items)),
        "codes": tuple((state, items.index(item), code) for state, item, code in known),
    }
