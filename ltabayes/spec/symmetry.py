"""The relabellings of the states that leave a model's posterior unchanged.

A relabelling is an array `order` (..., slot, state): new state k is old state ``order[k]``.
Usually one labelling serves the whole model, so there is one slot. A wave or a group has its own
when nothing ties its labels to the others'. The components of a mixture have labels too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.histories import distinct_rows
from ltabayes.spec.model import LTA
from ltabayes.spec.resolve import Blocks
from ltabayes.spec.variables import STATE_DIMS, Values

MAX_PATTERNS = 1_000


@dataclass(frozen=True, eq=False)
class Symmetry:
    """What a model permits.

    Attributes
    ----------
    by : "wave", "group" or None
        What the slots are.
    patterns : list of bool arrays (pattern, new state, old state), one for each slot
        A relabelling is permitted if it stays within the True entries of one pattern.
    """

    by: str | None
    patterns: list[np.ndarray]


_FOUND = WeakKeyDictionary[Blocks, Symmetry]()


def find_symmetry(model: LTA) -> Symmetry:
    """The permitted relabellings, which follow from the model's blocks and priors alone."""
    if model.blocks not in _FOUND:
        _FOUND[model.blocks] = _derive(model)
    return _FOUND[model.blocks]


def _derive(model: LTA) -> Symmetry:
    if model.ordered:
        return Symmetry(None, [np.eye(model.states, dtype=bool)[None]])
    by = model.blocks.emissions[0].by
    if not any(block.ties(by) for block in model.blocks):
        patterns = [_patterns(_colours(model, by, slot)) for slot in range(len(model.coords[by]))]
        if any(pattern.sum() > model.states for pattern in patterns):
            return Symmetry(by, patterns)
    return Symmetry(None, [_patterns(_colours(model, None, 0))])


def count_copies(model: LTA) -> int:
    """How many times the posterior repeats itself, under relabellings and changes of sign."""
    copies = 2 ** sum(variable.mirrored for variable in model.variables.values())
    for patterns in [
        *find_symmetry(model).patterns,
        *(own.patterns for own in model.blocks.labelled),
    ]:
        # The k-th of a class of twins has k places, among those before it.
        copies *= len(patterns) * math.prod(np.tril(patterns[0]).sum(axis=1).tolist())
    return copies


def _colours(model: LTA, by: str | None, slot: int) -> np.ndarray:
    """A code for each pair of states (and each state, on the diagonal): equal for equal priors."""
    states = model.states
    own, pair = [np.zeros((states, 1))], [np.zeros((states**2, 1))]
    for variable in model.variables.values():
        for numbers in (*variable.prior, variable.fixed):
            dims, array = variable.dims, np.where(variable.absent, np.nan, numbers)
            axes = [axis for axis, dim in enumerate(dims) if dim in STATE_DIMS]
            if by is None and len(axes) == 2:
                pair.append(np.moveaxis(array, axes, [0, 1]).reshape(states**2, -1))
            elif by is None and axes:
                own.append(np.moveaxis(array, axes[0], 0).reshape(states, -1))
            elif by == "group" and axes:
                within = np.moveaxis(array, [dims.index(by), *axes], range(len(axes) + 1))[slot]
                (pair if len(axes) == 2 else own).append(within.reshape(states ** len(axes), -1))
            else:
                for axis in axes:
                    along, slots = _slots(model, dims, dims[axis], by)
                    if slot in slots:
                        within = (
                            array.take([slots.index(slot)], dims.index(along)) if along else array
                        )
                        own.append(np.moveaxis(within, axis, 0).reshape(states, -1))
    codes = distinct_rows(*pair)[1].reshape(states, states)
    codes[np.diag_indices(states)] = -1 - distinct_rows(*own, codes.diagonal())[1]
    return codes


def _patterns(colours: np.ndarray) -> np.ndarray:
    """The symmetries of a coloured graph: classes of twins, and the ways to exchange classes."""

    def alike(these: list[int], those: list[int]) -> bool:
        return np.array_equal(colours[np.ix_(these, these)], colours[np.ix_(those, those)])

    states = list(range(len(colours)))
    classes: list[list[int]] = []
    for state in states:
        for twins in classes:
            swap = {state: twins[0], twins[0]: state}
            if alike(states, [swap.get(other, other) for other in states]):
                twins.append(state)
                break
        else:
            classes.append([state])

    def exchanges(images: list[list[int]]) -> Iterator[list[list[int]]]:
        if len(images) == len(classes):
            yield images
            return
        placed = [state for twins in classes[: len(images) + 1] for state in twins]
        for image in classes:
            if image not in images and alike(placed, [s for c in [*images, image] for s in c]):
                yield from exchanges([*images, image])

    found = list(islice(exchanges([]), MAX_PATTERNS + 1))
    if len(found) > MAX_PATTERNS:
        raise InputError(
            f"These forbidden moves leave over {MAX_PATTERNS:,} ways to exchange blocks of states. "
            "Pin the labels with ordered=True."
        )
    patterns = np.zeros((len(found), *colours.shape), dtype=bool)
    for pattern, images in zip(patterns, found, strict=True):
        for twins, image in zip(classes, images, strict=True):
            pattern[np.ix_(twins, image)] = True
    return patterns


def _slots(
    model: LTA, dims: tuple[str, ...], state_dim: str, by: str | None
) -> tuple[str | None, list[int]]:
    """The dimension along which a state axis changes slot, if any, and the slots that it takes."""
    if by in dims:
        return by, list(range(len(model.coords[by])))
    if by != "wave" or state_dim == "state":
        return None, [0]
    first = int(state_dim == "to_state")
    return "move" if "move" in dims else None, list(range(first, first + model.panel.n_waves - 1))


def relabel(model: LTA, values: Values, order: np.ndarray, by: str | None = None) -> Values:
    """Permute every state axis of every variable. `order` has the variables' leading axes."""
    variables = model.variables
    return {n: relabel_axes(model, a, variables[n].dims, order, by) for n, a in values.items()}


def relabel_axes(
    model: LTA, array: np.ndarray, dims: tuple[str, ...], order: np.ndarray, by: str | None
) -> np.ndarray:
    """`relabel` for any array whose last axes are `dims`."""
    for axis, dim in enumerate(dims):
        if dim in STATE_DIMS:
            along, slots = _slots(model, dims, dim, by)
            shape = [len(model.coords[d]) if d in (along, dim) else 1 for d in dims]
            index = order[..., slots, :].reshape(*order.shape[:-2], *shape)
            if along and dims.index(along) > axis:
                index = order[..., slots, :].mT.reshape(index.shape)
            array = np.take_along_axis(array, index, axis - len(dims))
    return array
