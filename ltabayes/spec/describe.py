"""A model in words: its blocks, its priors, and what its data cannot tell."""

import math
from typing import Any

import numpy as np

from ltabayes.data.values import counted
from ltabayes.spec.options import Options
from ltabayes.spec.resolve import Blocks
from ltabayes.spec.variables import Variables

FEW_UNITS = 20


def whole(options: Options, blocks: Blocks) -> str:
    """The text that printing a model shows."""
    panel, size = options.panel, sum(v.n_parameters for v in blocks.variables.values())
    length = counted(len(panel.waves), "wave")
    if blocks.rates:
        length = counted(int(panel.lengths @ panel.frequency), "visit")
    lines = [
        f"LTA with {states_of(options)}: "
        f"{counted(panel.n_people, 'person', 'people')}, "
        f"{length}, {counted(len(panel.item_names), 'item')}, "
        f"{counted(size, 'free parameter')}",
        *(f"  {heading:<15} {text}" for heading, text in phrases(options, blocks).items()),
        *([f"  {'survey':<15} {panel.survey}"] if panel.survey else []),
        "Priors",
        *(f"  {name:<15} {text}" for name, text in prior_texts(blocks.variables).items()),
        *(f"Note: {note}" for note in notes(options, blocks)),
    ]
    return "\n".join(lines)


def states_of(options: Options) -> str:
    """Such as "3 states", or "2, then 3 states"."""
    by_wave = ", then ".join(map(str, options.states_by_wave))
    return f"{by_wave} states" if by_wave else counted(options.states, "state")


def phrases(options: Options, blocks: Blocks) -> dict[str, str]:
    """A phrase for each part of the model, by heading."""
    texts = {}
    for block in blocks:
        if block is blocks.emissions[0]:
            which = f" for {', '.join(options.varying_items)}" if options.varying_items else ""
            texts["measurement"] = options.measurement.replace("_", " ") + which
        texts |= block.describe()
    return texts


def prior_texts(variables: Variables) -> dict[str, str]:
    """Each variable's prior as a formula."""
    texts = {}
    for name, variable in variables.items():
        prior = variable.prior
        numbers = [_brief(array, variable.free) for array in prior]
        if len(numbers) > 1:
            numbers = [f"{part}={n}" for part, n in zip(prior._fields, numbers, strict=True)]
        texts[name] = f"{type(prior).__name__}({', '.join(numbers)})"
        texts[name] += ", summing to 0 over the states" * variable.zero_sum
    return texts


def _brief(array: Any, free: np.ndarray) -> str:
    """The numbers of a prior, without the axes along which they repeat."""
    if len(distinct := np.unique(array[free] if free.any() else array.max())) == 1:
        return f"{distinct[0]:.3g}"
    while (array == array[:1]).all():
        array = array[0]
    style: Any = {"float_kind": "{:.3g}".format}
    return " ".join(np.array2string(array, separator=", ", threshold=64, formatter=style).split())


def notes(options: Options, blocks: Blocks) -> tuple[str, ...]:
    """Reasons for care that can be seen before fitting."""
    found = []
    gaps = np.diff(options.panel.times)
    if options.transitions == "constant" and len(gaps) > 1 and gaps.max() > 1.1 * gaps.min():
        found.append(
            f"The waves are unevenly spaced (gaps from {gaps.min():.4g} to {gaps.max():.4g}), but "
            'one transition matrix serves every gap. Consider transitions="by_wave".'
        )
    if (survey := options.panel.survey) and survey.degrees_of_freedom < FEW_UNITS:
        found.append(
            f"The survey's design leaves only {survey.degrees_of_freedom} degrees of freedom (its "
            "units less its strata), so standard errors and tests are rough."
        )
    if reason := _why_unidentified(options, blocks):
        found.append(
            f"These data cannot identify this model: {reason}. It can be fitted, but the data "
            "alone will not determine some estimates."
        )
    return tuple(found)


def _why_unidentified(options: Options, blocks: Blocks) -> str:
    """A necessary condition for identification that fails, if there is one."""
    panel, size = options.panel, sum(v.n_parameters for v in blocks.variables.values())
    reason = next(filter(None, (block.unidentified(panel) for block in blocks)), "")
    if reason or not all(block.by_patterns for block in blocks):
        return reason
    levels = np.array([len(item.levels) for item in panel.items])
    patterns = math.exp(min(float((panel.given.any(axis=0) * np.log(levels)).sum()), 40))
    information = (round(patterns) - 1) * max(len(blocks.axes["group"]), 1)
    if size > information:
        return (
            f"it has {size:,} free parameters, and the possible answer patterns determine at most "
            f"{information:,}"
        )
    if len(levels) == 1 and options.states > 1 and options.allowed.all() and not blocks.masks:
        if panel.n_waves == 2:
            return "one item at two waves cannot tell moves from measurement error"
        if options.measurement == "by_wave" and options.transitions == "by_wave":
            return "with one item, the first and last waves cannot have their own measurement"
    if size > panel.frequency @ panel.given.sum(axis=(1, 2)):
        return f"it has {size:,} free parameters, more than there are answers"
    return ""
