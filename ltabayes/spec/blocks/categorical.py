"""Categorical items: each state has its own probability of each level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ltabayes.data.panel import Item
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Predictor, Request, draw_categories
from ltabayes.spec.blocks.emission import Emission, fields_of
from ltabayes.spec.priors import Dirichlet, by_position, prior_numbers
from ltabayes.spec.variables import Simplexes, Values, Variable

USUALLY = 8
"""A search starts with a right report about so many times as likely as a wrong one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Categorical(Emission):
    """`delta` is ([wave or group], state, response), where a response is ``"item=level"``.

    Its predictors are the levels' logits against each item's first. Where an item reports the
    state, `own_level` (state, response) is 1 at the right answers.
    """

    array, link, short = "answers", "log odds", "delta"
    delta: Variable
    scales: tuple[Item, ...]
    own_level: np.ndarray

    @property
    def columns(self) -> Sequence[slice]:
        return self.delta.parts

    @property
    def profile_rows(self) -> list[tuple[str, str]]:
        return [(item.name, level) for item in self.scales for level in item.levels]

    @property
    def predictors(self) -> list[Predictor]:
        found, labels = [], self.delta.coords["response"]
        for at, (name, part) in enumerate(zip(self.items, self.columns, strict=True)):
            taken = [level for _, item, level in self.codes if item == at]
            others = np.delete(np.arange(part.start, part.stop), taken)[1:]
            found += [Predictor(position, name, labels[position]) for position in others]
        return found

    def profile(self, values: Values) -> np.ndarray:
        return self.by_slot(values)[0]

    def describe(self) -> dict[str, str]:
        if not self.own_level.any():
            return super().describe()
        wrong = self.delta.constant.reshape(-1, *self.own_level.shape)[0] * self.own_level.any(0)
        states, levels = (self.delta.coords[dim] for dim in self.delta.dims[-2:])
        pairs = (f"{states[a]} as {levels[b]}" for a, b in np.argwhere(wrong > self.own_level))
        return {"misreports": ", ".join(pairs) or "none"} | super().describe()

    def level_weights(self) -> np.ndarray:
        return np.concatenate([np.linspace(0, i.ordered, len(i.levels)) for i in self.scales])

    def start(self, rng: np.random.Generator) -> Values:
        weights = rng.exponential(size=self.own_level.shape) + USUALLY * self.own_level
        weights = weights * self.delta.constant
        edges, sizes = [part.start for part in self.columns], [len(i.levels) for i in self.scales]
        return {"delta": weights / np.add.reduceat(weights, edges, axis=-1).repeat(sizes, axis=-1)}

    def features(self, values: Values) -> Values:
        return {"delta": np.sqrt(values["delta"])} | super().features(values)

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        weights = own[0] * np.exp(offset) if offset.ndim else own[0]
        return np.dstack([draw_categories(weights[..., part], rng) for part in self.columns])


def categorical_block(request: Request) -> Categorical | None:
    """All of a panel's categorical items that are not ordinal."""
    panel, given = request.panel, request.priors.delta
    if not (scales := tuple(item for item in panel.items if not item.ordinal)):
        return None
    refuse({"A panel lists its ordinal items last.": panel.items[: len(scales)] != scales})
    fields = fields_of(request, [item.name for item in scales])
    names, parts = fields["items"], panel.response_slices[: len(scales)]
    owners = [item.name for item in scales for _ in item.levels]
    axes = request.measured("response", panel.responses[: len(owners)], owners)
    by_item = isinstance(given, Mapping)
    concentration = prior_numbers("delta", 1 if by_item else given, axes.shape)
    for item, own in by_position("delta", given if by_item else {}, names).items():
        numbers = concentration[..., parts[item]]
        numbers[:] = prior_numbers("delta", own, numbers.shape)

    absent, reveals = axes.absent.copy(), np.zeros(len(owners), dtype=bool)
    for _, item, level in fields["codes"]:
        reveals[parts[item].start + level] = True
    # An absent state stands on a level that reveals nothing, and a known one on its answer.
    stand_in = np.isin(range(len(owners)), [part.start + reveals[part].argmin() for part in parts])
    possible, own_level = (~absent | stand_in) & ~reveals, np.zeros(axes.shape[-2:])
    if (options := request.options).misreport is not None:
        part = parts[scales.index(options.reporter)]
        possible[..., part] &= options.reports
        own_level[:, part] = np.eye(options.states)
    for state, item, level in fields["codes"]:
        possible[..., state, parts[item]] = np.arange(len(scales[item].levels)) == level
        absent[..., state, parts[item]] = False
    choices = np.empty(axes.shape, dtype=int)
    for name, part in zip(names, parts, strict=True):
        choices[..., part] = possible[..., part].sum(axis=-1, keepdims=True)
        none = f"Every level of {name!r} reveals a state, which leaves none for the other states."
        refuse({none: not choices[..., part].all()})
    prior, certain = Dirichlet(concentration * possible), ~possible | (choices == 1)
    return Categorical(
        **fields,
        delta=axes._replace(absent=absent).variable(
            "delta", Simplexes(parts), prior, fixed=certain
        ),
        scales=scales,
        own_level=own_level,
    )
