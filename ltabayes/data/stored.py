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
CONSTANT = ("id", "frequency", "visits", "time", "covariates")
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
    rows, repeats = rows_of(panel), panel.n_people - len(panel.frequency)
    groups = {"panel": rows, "constant_data": rows[[name for name in CONSTANT if name in rows]]}
    if repeats * panel.lengths.mean() * len(panel.item_names) <= MOST_REPEATED:
        dims, coords = observed_axes(panel)
        groups["observed_data"] = xr.Dataset({"answers": (dims, panel.by_person())}, coords)
    return groups


def rows_of(panel: Panel) -> xr.Dataset:
    """The group `panel`. With no waves, its arrays have a record for each visit."""
    timed = isinstance(panel, Visits)
    entry, waves = (("record",), {}) if timed else (("row", "wave"), {"wave": list(panel.waves)})
    arrays: dict[str, Any] = {"id": ("row", panel.ids), "frequency": ("row", panel.frequency)}
    coords: dict[str, list[str]] = {}
    if isinstance(panel, Visits):
        arrays |= {"visits": ("row", panel.visits), "time": ("record", panel.time)}
    for dim, variables in {"covariate": panel.covariates, "outcome": panel.outcomes}.items():
        if variables:
            values = np.array([v.values[:, 0] if timed else v.values for v in variables])
            arrays[f"{dim}s"] = (dim, *entry), values
            coords |= waves | {dim: [v.name for v in variables]}
    if panel.survey:
        arrays |= {name: ("row", array) for name, array in panel.survey.arrays.items()}
    for name, items in KINDS.items():
        if names := [getattr(item, "name", item) for item in getattr(panel, items)]:
            dim, array = (name if name in NUMERIC else items).removesuffix("s"), panel.arrays[name]
            arrays[name] = (*entry, dim), array[:, 0] if timed else array
            coords |= waves | {dim: names}
    return xr.Dataset(arrays, coords)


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
