"""`read_panel`: from a file or a data frame to a `Panel`."""

from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.panel import Covariate, Item, Panel


def read_panel(
    source: Any,
    *,
    items: Any = None,
    id: Any = None,
    wave: Any = None,
    waves: Any = None,
    frequency: Any = None,
    missing: Any = (),
    levels: Any = None,
    covariates: Any = (),
    categorical: Any = (),
    continuous: Any = (),
    names: Any = None,
) -> Panel:
    """Read a clean long or wide table."""
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index(drop=True)
    else:
        frame = pd.read_csv(source, names=names, sep=r"\s+" if names else ",", na_values=["."])

    def column(name: str) -> pd.Series:
        if name not in frame:
            raise InputError(f"There is no column {name!r}. {nearest_hint(name, frame)}")
        return frame[name]

    def mapping(given: Any) -> dict[str, list[str]]:
        if isinstance(given, dict):
            return {k: [v] if isinstance(v, str) else list(v) for k, v in given.items()}
        return {name: [name] for name in given or ()}

    def label(value: Any) -> str:
        return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)

    wanted = mapping(items)
    wanted |= {name: [name] for name in continuous or () if name not in wanted}
    if wave is not None:
        person, ids = pd.factorize(column(id))
        order = pd.Index(waves or sorted(column(wave).unique()))
        position = order.get_indexer(column(wave))
    else:
        person = np.arange(len(frame))
        ids = person + 1 if id is None else column(id)
        order = pd.Index(waves or range(1, max(map(len, wanted.values())) + 1))
    shape = (len(ids), len(order))

    def grid(name: str, sources: list[str]) -> pd.DataFrame:
        codes = missing.get(name, ()) if isinstance(missing, dict) else missing or ()
        cells = np.full(shape, np.nan, dtype=object)
        if wave is not None:
            cells[person, position] = column(sources[0]).to_numpy(object)
        else:
            cells[:] = np.column_stack([column(c).to_numpy(object) for c in sources])
        table = pd.DataFrame(cells)
        return table.mask(table.isin(list(codes)))

    def coded(name: str, table: pd.DataFrame) -> tuple[np.ndarray, list[Any]]:
        flat = pd.Series(table.to_numpy().ravel())
        found = list((levels or {}).get(name) or sorted(flat.dropna().unique()))
        return pd.Index(found, dtype=object).get_indexer(flat).reshape(shape), found

    answers, described, measures, predictors = [], [], [], []
    for name, sources in wanted.items():
        if name in (continuous or ()):
            measures.append(grid(name, sources).to_numpy(float))
        else:
            codes, found = coded(name, grid(name, sources))
            ordered = name in (levels or {}) or not isinstance(found[0], str)
            answers.append(codes)
            described.append(Item(name, tuple(map(label, found)), ordered))
    for name, sources in mapping(covariates).items():
        table = grid(name, sources)
        if name in (categorical or ()) or not pd.api.types.is_numeric_dtype(column(sources[0])):
            codes, found = coded(name, table)
            values = np.where(codes < 0, np.nan, codes)
            predictors.append(Covariate(name, values, tuple(map(label, found))))
        else:
            predictors.append(Covariate(name, table.to_numpy(float)))
    counts = np.ones(shape[0], np.int64)
    if frequency is not None:
        counts[person] = column(frequency)
    panel = Panel(
        answers=np.stack(answers or [np.empty(shape)], 2)[..., : len(answers)].astype(np.int16),
        items=tuple(described),
        measures=np.stack(measures, 2) if measures else np.empty((*shape, 0)),
        continuous=tuple(name for name in wanted if name in (continuous or ())),
        waves=tuple(map(label, order)),
        ids=np.asarray(ids),
        frequency=counts,
        covariates=tuple(predictors),
    )
    return panel.take((panel.last_wave >= 0) & (counts > 0))
