"""A panel as groups of InferenceData and some JSON, and back."""

import re
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from ltabayes.data.panel import KINDS, LACKING, NUMERIC, SILENT, Covariate, Item, Panel
from ltabayes.data.survey import Survey
from ltabayes.data.visits import Visits

FORMAT_VERSION = 2
"""Of a saved fit, from either engine or from maximum likelihood."""
LISTS = (*NUMERIC.values(), "waves", "times", "notes")
BY_PERSON = ("person", "wave", "question")
MOST_REPEATED = 100_000_000
"""The answers that writing out frequencies may add. Past this there is no `observed_data`."""


def labels_of(panel: Panel) -> dict[str, Any]:
    """All but the arrays."""
    labels = {
        "items": [asdict(item) for item in panel.items],
        "covariates": {covariate.name: covariate.levels for covariate in panel.covariates},
        **{name: getattr(panel, name) for name in LISTS},
        "left_out": panel.left_out,
        "labels": panel.labels,
    }
    if panel.codes:
        labels["codes"] = panel.codes
    if isinstance(panel, Visits):
        labels["dated"] = panel.dated
    if panel.outcomes:
        labels["outcomes"] = {outcome.name: outcome.levels for outcome in panel.outcomes}
    if panel.survey:
        labels["survey"] = {"sizes": panel.survey.sizes, "columns": panel.survey.columns}
    return labels


def observed_axes(panel: Panel) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    """The dimensions of `Panel.by_person`, and the labels of those that have any."""
    questions = {"question": list(panel.item_names)}
    if isinstance(panel, Visits):
        return ("visit", "question"), questions
    return BY_PERSON, {"wave": list(panel.waves)} | questions


def groups_of(panel: Panel) -> dict[str, xr.Dataset]:
    """The arrays, by group. PyMC overwrites all but `panel`, which alone is read back."""
    groups, repeats = groups_by_row(panel), panel.n_people - len(panel.frequency)
    if repeats * panel.lengths.mean() * len(panel.item_names) <= MOST_REPEATED:
        dims, coords = observed_axes(panel)
        groups["observed_data"] = xr.Dataset({"answers": (dims, panel.by_person())}, coords)
    return groups


def groups_by_row(panel: Panel) -> dict[str, xr.Dataset]:
    """All but `observed_data`, which only ArviZ reads."""
    constant = xr.Dataset({"id": ("row", panel.ids), "frequency": ("row", panel.frequency)})
    if isinstance(panel, Visits):
        constant.update({"visits": ("row", panel.visits), "time": ("record", panel.time)})
    if panel.covariates:
        constant["covariates"] = _stacked(panel.covariates, "covariate", panel)
    rows = constant.copy()
    if panel.outcomes:
        rows["outcomes"] = _stacked(panel.outcomes, "outcome", panel)
    if panel.survey:
        rows.update({name: ("row", array) for name, array in panel.survey.arrays.items()})
    for name, items in KINDS.items():
        if names := [getattr(item, "name", item) for item in getattr(panel, items)]:
            dim = (name if name in NUMERIC else items).removesuffix("s")
            rows[name] = _labelled(panel.arrays[name], dim, names, panel)
    return {"panel": rows, "constant_data": constant}


def _labelled(array: np.ndarray, dim: str, names: list[str], panel: Panel) -> xr.DataArray:
    """An array (row, wave, name). With no waves it is (record, name), a record being a visit."""
    if isinstance(panel, Visits):
        return xr.DataArray(array[:, 0], {dim: names}, ("record", dim))
    return xr.DataArray(array, {"wave": list(panel.waves), dim: names}, ("row", "wave", dim))


def _stacked(variables: tuple[Covariate, ...], dim: str, panel: Panel) -> xr.DataArray:
    array, names = np.dstack([v.values for v in variables]), [v.name for v in variables]
    return _labelled(array, dim, names, panel).transpose(dim, ...)


def panel_of(rows: xr.Dataset, labels: dict[str, Any]) -> Panel:
    """The inverse of both, from the group `panel`."""
    shape, fields = (rows.sizes["row"], len(labels["waves"])), dict[str, Any]()
    if timed := "dated" in labels:
        fields = {name: np.asarray(rows[name]) for name in ("time", "visits")}
        shape, fields["dated"] = (rows.sizes["record"], 1), labels["dated"]
    for name in KINDS:
        fields[name] = np.asarray(rows.get(name, ())).reshape(*shape, -1)
    fields |= {name: tuple(labels.get(name, ())) for name in LISTS}
    for kind in ("covariates", "outcomes"):
        fields[kind] = tuple(
            Covariate(name, np.asarray(rows[kind])[position].reshape(shape), tuple(levels))
            for position, (name, levels) in enumerate(labels.get(kind, {}).items())
        )
    if survey := labels.get("survey"):
        arrays = {name: np.asarray(rows[name]) for name in ("weight", "stratum", "cluster")}
        fields["survey"] = Survey(**arrays, sizes=tuple(survey["sizes"]), columns=survey["columns"])
    return (Visits if timed else Panel)(
        **fields | {"answers": fields["answers"].astype(np.int16, copy=False)},
        items=tuple(Item(**i | {"levels": tuple(i["levels"])}) for i in labels["items"]),
        left_out=tuple(map(tuple, labels.get("left_out", _noted(labels["notes"])))),
        labels=labels.get("labels", {}),
        codes=labels.get("codes", {}),
        ids=np.asarray(rows["id"]),
        frequency=np.asarray(rows["frequency"]),
    )


def _noted(notes: list[str]) -> list[tuple[str, int]]:
    """Who was left out of a fit of version 0.1.0, which says so only in its notes."""
    found = re.findall(r"Left out ([\d,]+) \w+ (with no answer|who lack)", " ".join(notes))
    return [(LACKING if "lack" in why else SILENT, int(n.replace(",", ""))) for n, why in found]
