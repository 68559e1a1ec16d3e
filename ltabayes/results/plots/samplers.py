"""Plots that check samplers: densities, intervals, ranks, traces and calibration."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from matplotlib.figure import Figure

from ltabayes.comparisons.alignment import align
from ltabayes.comparisons.inference_data import model_of, values_of
from ltabayes.comparisons.runs import LOG_LIKELIHOOD
from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.results.plots import drawing
from ltabayes.results.tables.common import Results, fits_of
from ltabayes.sampling.uniformity import Calibration
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, evenly, free_labels, free_values

type Parameters = str | Sequence[str] | None

COLUMNS = 4
ROWS = 30
MOST_ASKED = 40
"""ArviZ draws no more panels than this."""
LEAST_DRAWS = 8
QUANTILES = (0.025, 0.25, 0.75, 0.975)
UNLIKE = 5
"""A parameter so many times smaller than another would be a dot on its axis."""
TRACE = {"trace": {"linewidth": 0.5, "alpha": 0.7}}


@dataclass(frozen=True, eq=False)
class _Chosen:
    """What a figure shows. `draws` holds an array (parameter, chain, draw) for each fit."""

    labels: list[str]
    draws: dict[str, np.ndarray]
    notes: list[str]
    warning: str


def plot_densities(fits: Results, parameters: Parameters = None) -> Figure:
    """Each fit's posterior densities, overlaid.

    Parameters
    ----------
    fits : Comparison, a mapping of fits by name, or one fit
    parameters : list of str, optional
        Variables (``"tau"``) or single entries (``"tau[1, 2]"``). By default, as many as suit a
        page: those that differ most between the fits.
    """
    shown = _select(fits, parameters, drawing.MOST_PANELS)
    hidden = dict.fromkeys(["credible_interval", "point_estimate", "point_estimate_text"], False)
    options = _by_fit(shown) | _grid(len(shown.labels))
    return _draw(
        arviz_plots.plot_dist, "Posterior densities", shown, kind="kde", visuals=hidden, **options
    )


def plot_forest(fits: Results, parameters: Parameters = None) -> Figure:
    """Each fit's means with 50% and 95% intervals. The arguments are those of `plot_densities`.

    Probabilities, and parameters of very different size, get axes of their own.
    """
    shown = _select(fits, parameters, ROWS)
    ends = np.array([np.quantile(a, QUANTILES, axis=(1, 2)) for a in shown.draws.values()])
    panels, colours = _alike_in_size(shown.labels, ends), drawing.state_colours(len(ends))
    height = 0.4 + len(shown.labels) * (0.14 + 0.08 * len(ends)) / len(panels)
    page = drawing.canvas(None, len(panels), (8, height), columns=1)
    grid: Any = page.axes[0].get_gridspec()
    grid.set_height_ratios([*map(len, panels)])
    for axes, rows in zip(page.axes, panels, strict=True):
        for at, (draws, colour) in enumerate(zip(shown.draws.values(), colours, strict=True)):
            places = np.arange(len(rows)) + 0.7 * ((at + 0.5) / len(ends) - 0.5)
            lowest, low, high, highest = ends[at][:, rows]
            axes.hlines(places, lowest, highest, colour, lw=1)
            axes.hlines(places, low, high, colour, lw=3)
            axes.scatter(draws[rows].mean(axis=(1, 2)), places, 16, "white", ec=colour, zorder=3)
        axes.set_yticks(range(len(rows)), [drawing.folded(shown.labels[row], 40) for row in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        drawing.plain_frame(axes, "bottom")
        axes.grid(axis="x", color=drawing.FAINT)
    return _finish(page, "Means, with 50% and 95% intervals", shown, list(shown.draws))


def _alike_in_size(labels: list[str], ends: np.ndarray) -> list[np.ndarray]:
    """The parameters of each panel, from the `ends` (fit, end, parameter) of their intervals."""
    size, names = abs(ends).max(axis=(0, 1)), np.array([own.partition("[")[0] for own in labels])
    items = np.array([own.rpartition(", ")[2] for own in labels])
    is_share = np.zeros(len(labels), dtype=bool)
    for name, item in zip(names, items, strict=True):
        own = names == name
        is_share[own] = ends[..., own].min() >= 0 and 1 / UNLIKE < size[own].max() <= 1
        own &= items == item  # whose states belong side by side
        size[own] = size[own].max()
    panels, left = [np.flatnonzero(is_share)] * bool(is_share.any()), np.flatnonzero(~is_share)
    while len(left):
        is_small = size[left] < size[left].max() / UNLIKE
        panels.append(left[~is_small])
        left = left[is_small]
    return sorted(panels, key=min)


def plot_rank(fits: Results, parameters: Parameters = None) -> Figure:
    """The ECDF of each chain's ranks among the chains of all fits, less the uniform one.

    Chains that sample one distribution stay within the envelope, once thinned to be nearly
    independent. The arguments are those of `plot_densities`.
    """
    shown = _select(fits, parameters, drawing.MOST_PANELS)
    arrays = list(shown.draws.values())
    with np.errstate(all="ignore"):
        ess = min(np.nan_to_num(array_stats.ess(a)).min() / a.shape[1] for a in arrays)
    kept = min(int(np.clip(ess / 2, 20, 200)), *(a.shape[2] for a in arrays))
    chains = np.hstack([a[..., evenly(kept, a.shape[2])] for a in arrays])
    if chains.shape[1] < 2:
        raise InputError("A rank plot compares chains, and this fit has only one.")
    options = _by_chain(shown, chains) | _grid(len(shown.labels))
    # ArviZ's envelope for several chains is too narrow: take one chain's, corrected for all.
    options |= {"method": "envelope", "envelope_prob": 1 - 0.01 / chains.shape[1], "thin": False}
    options["stats"] = {"ecdf_pit": {"n_chains": 1, "n_simulations": 3_000}}
    title = "Each chain's ranks, in a 99% envelope"
    return _draw(arviz_plots.plot_rank, title, shown, **options)


def plot_trace(fits: Results, parameters: Parameters = None) -> Figure:
    """Every chain's draws, one fit after another. The arguments are those of `plot_densities`."""
    shown = _select(fits, parameters, drawing.MOST_PANELS)
    arrays = list(shown.draws.values())
    ends = np.cumsum([array.shape[2] for array in arrays])
    padded = [
        np.pad(a, [(0, 0), (0, 0), (end - a.shape[2], ends[-1] - end)], constant_values=np.nan)
        for a, end in zip(arrays, ends, strict=True)
    ]
    options = _by_chain(shown, np.hstack(padded)) | _grid(len(shown.labels))
    return _draw(arviz_plots.plot_trace, "Traces", shown, visuals=dict(TRACE), **options)


def plot_alignment(fit: xr.DataTree, parameters: Parameters = None) -> Figure:
    """Traces before and after label alignment.

    Parameters
    ----------
    fit : InferenceData
        From ``sample(..., aligned=False)``, which keeps the labels as the chains had them.
    parameters : list of str, optional
        By default, the four whose spread alignment shrinks most.
    """
    model = model_of(fit)
    labels, raw = free_labels(model.variables), values_of(fit, model)
    before, after = _by_parameter(model, raw), _by_parameter(model, align(model, raw))
    gain = before.std(axis=(1, 2)) - after.std(axis=(1, 2))
    chosen = _choose(labels, parameters, gain, 4, MOST_ASKED // 2)
    names = [f"{labels[row]} {stage}" for row in chosen for stage in ("before", "after")]
    traces = np.stack([array[row] for row in chosen for array in (before, after)])
    note = "These draws were aligned already. sample(..., aligned=False) keeps the chains' labels."
    shown = _Chosen(
        names, {"": traces}, [note] * np.array_equal(before, after), fit.attrs["warning"]
    )
    options = _by_chain(shown, traces) | _grid(len(names), columns=2, width=5, sharey="row")
    title = "Traces before and after label alignment"
    return _draw(arviz_plots.plot_trace, title, shown, visuals=dict(TRACE), **options)


def plot_calibration(calibration: Calibration) -> Figure:
    """Each test quantity's rank ECDF less the uniform one, in the band that decides the result."""
    if not isinstance(calibration, Calibration):
        raise InputError(f"This {type(calibration).__name__} is not a result of calibrate.")
    ranks, band = calibration.ranks, calibration.band
    page = drawing.canvas(None, ranks.shape[1], (2.9, 2.1))
    at = np.union1d(np.linspace(0, 1, 201), band.index)
    for axes, (name, passed) in zip(page.axes, calibration.table["passed"].items(), strict=True):
        ecdf = np.searchsorted(np.sort(ranks[name]), at, side="right") / len(ranks)
        axes.fill_between(band.index, *band.sub(band.index, axis=0).T.to_numpy(), fc=drawing.FAINT)
        axes.plot(at, ecdf - at, color=drawing.PALETTE[0] if passed else drawing.ALARM)
        axes.set_title(drawing.folded(name if passed else f"{name} (fails)", 32), fontsize=10)
        axes.set_xlabel("Rank of the truth", fontsize=9)
        drawing.plain_frame(axes, "left", "bottom")
    page.figure.supylabel("ECDF less uniform", fontsize=10)
    result = "pass" if calibration.passed else "fail"
    note = (
        "A correct sampler stays in the band. A hump means that the draws are too high, a dip too "
        "low, and a hump then a dip too narrow."
    )
    return page.finish(f"Calibration over {len(ranks):,} replicates: {result}", {}, [note])


def _select(fits: Results, parameters: Parameters, room: int) -> _Chosen:
    """The chosen parameters of each fit, under one labelling."""
    named, comparison = fits_of(fits)
    if comparison:
        table = comparison.table.drop(LOG_LIKELIHOOD, errors="ignore")
        labels, draws = list(table.index), comparison.draws
        interest = table["difference"].to_numpy()
        which, notes = "that differ most", [f"Verdict: {comparison.verdict}."]
    else:
        ((name, fit),) = named.items()
        model, which, notes = model_of(fit), "that come first", []
        labels = free_labels(model.variables)
        interest = -np.arange(len(labels))
        draws = {name: _by_parameter(model, values_of(fit, model))}
    chosen = _choose(labels, parameters, interest, room, MOST_ASKED)
    if parameters is None and len(chosen) < len(labels):
        notes.append(f"Showing the {len(chosen)} of {len(labels):,} parameters {which}.")

    draws = {name: own[chosen] for name, own in draws.items()}
    if min(own.shape[2] for own in draws.values()) < LEAST_DRAWS:
        raise InputError(f"These plots need at least {LEAST_DRAWS} draws in each chain.")
    doubts = [
        f"{n}: " * bool(comparison) + w for n, f in named.items() if (w := f.attrs["warning"])
    ]
    return _Chosen([labels[row] for row in chosen], draws, notes, " ".join(doubts))


def _by_parameter(model: LTA, values: Values) -> np.ndarray:
    return np.moveaxis(free_values(model.variables, values), -1, 0)


def _choose(
    labels: list[str], parameters: Parameters, interest: np.ndarray, room: int, most: int
) -> list[int]:
    """The positions of the parameters asked for, or else of the most interesting."""
    if parameters is None:
        return sorted(np.argsort(-interest, kind="stable")[:room])
    chosen: dict[int, None] = {}
    for asked in [parameters] if isinstance(parameters, str) else parameters:
        wanted = str(asked).replace(" ", "")
        found = [
            position
            for position, label in enumerate(labels)
            if wanted in (label.replace(" ", ""), label.partition("[")[0])
        ]
        if not found:
            raise InputError(f"There is no free parameter {asked!r}. {nearest_hint(asked, labels)}")
        chosen |= dict.fromkeys(found)
    if not 0 < len(chosen) <= most:
        raise InputError(f"This plot shows 1 to {most} parameters, and {len(chosen)} were named.")
    return list(chosen)


def _as_tree(labels: list[str], draws: np.ndarray) -> xr.DataTree:
    """InferenceData with a variable for each row of `draws` (parameter, chain, draw)."""
    variables: dict[str, Any] = {}
    for label, array in zip(labels, draws, strict=True):
        # A DataTree takes "/" for a path, and long labels can be alike once shortened.
        name = drawing.folded(label, 32).replace("/", "\N{DIVISION SLASH}")
        while name in variables:
            name += " "
        variables[name] = (("chain", "draw"), array)
    coords = {"chain": range(draws.shape[1]), "draw": range(draws.shape[2])}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})


def _by_fit(shown: _Chosen) -> dict[str, Any]:
    """Each fit as equally many evenly spaced quantiles, since ArviZ wants fits of one shape."""
    count = min(array[0].size for array in shown.draws.values())
    ranks = (np.arange(count) + 0.5) / count
    data = {}
    for name, array in shown.draws.items():
        ordered = np.sort(array.reshape(len(array), 1, -1))
        data[name] = _as_tree(shown.labels, ordered[..., (ranks * ordered.shape[2]).astype(int)])
    return {"data": data, "key": list(data), "color": drawing.state_colours(len(data))}


def _by_chain(shown: _Chosen, chains: np.ndarray) -> dict[str, Any]:
    """The chains of all fits, coloured by fit or, if there is only one, by chain."""
    key, counts = list(shown.draws), [array.shape[1] for array in shown.draws.values()]
    if len(key) == 1:
        key, counts = [f"chain {chain + 1}" for chain in range(counts[0])], [1] * counts[0]
    colours = np.repeat(drawing.state_colours(len(key)), counts).tolist()
    return {"data": _as_tree(shown.labels, chains), "key": key, "color": colours}


def _grid(panels: int, columns: int = COLUMNS, width: float = 3, **options: str) -> dict[str, Any]:
    """ArviZ's arguments for a page of that many panels."""
    size = (max(width * min(panels, columns), 5) + 1.2, 0.8 + 2.1 * math.ceil(panels / columns))
    return {"col_wrap": columns, "figure_kwargs": {"figsize": size, **options}}


def _draw(
    plot: Callable[..., Any], title: str, shown: _Chosen, data: Any, key: list[str], **options: Any
) -> Figure:
    """Let ArviZ draw, then add the title, key and footnote that all our figures have."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dataset.to_array is deprecated")  # ArviZ's own call
        figure = plot(data, backend="matplotlib", **options).viz["figure"].item()
    figure.set_layout_engine("constrained")
    for axes in figure.axes:
        axes.title.set_fontsize(10)
    return _finish(drawing.Canvas(figure, figure.axes, is_ours=True), title, shown, key)


def _finish(page: drawing.Canvas, title: str, shown: _Chosen, key: list[str]) -> Figure:
    if 1 < len(key) <= len(drawing.PALETTE):
        swatches = [drawing.swatch(colour) for colour in drawing.state_colours(len(key))]
        page.legend(swatches, [drawing.folded(name, 16) for name in key])
    return page.finish(title, {"warning": shown.warning}, shown.notes)
