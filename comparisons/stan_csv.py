"""CmdStan's CSV files as InferenceData."""

import math
import re
import warnings
from pathlib import Path

import numpy as np
import stanio
import xarray as xr

from ltabayes.data.errors import InputError


def read_stan_csv(paths: list[Path]) -> xr.DataTree:
    """One chain from each file, without its warm-up."""
    headers, chains, seconds = zip(*map(_read_chain, paths), strict=True)
    for path, header, chain in zip(paths, headers, chains, strict=True):
        if header != headers[0]:
            raise InputError(f"{path} and {paths[0]} have different columns. Give one run's files.")
        if len(chain) != len(chains[0]):
            raise InputError(
                f"{path} has {len(chain):,} draws and {paths[0]} has {len(chains[0]):,}. Give "
                "chains of one length, from a run that has finished."
            )
    arrays = stanio.stan_variables(stanio.parse_header(headers[0]), np.stack(chains))
    posterior = {
        name: (("chain", "draw", *(f"{name}_dim_{axis}" for axis in range(array.ndim - 2))), array)
        for name, array in arrays.items()
        if not name.endswith("__")
    }
    stats = {}
    if "divergent__" in arrays:
        stats["diverging"] = (("chain", "draw"), arrays["divergent__"] > 0)
    groups = {"posterior": xr.Dataset(posterior), "sample_stats": xr.Dataset(stats)}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={"seconds": sum(seconds)}), **groups})


def _read_chain(path: Path) -> tuple[str, np.ndarray, float]:
    """The header, the draws (draw, column), and the seconds that Stan reports."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # such as "no data"
            header, table = stanio.read_csv(str(path))
        draws = table.reshape(-1, header.count(",") + 1)
    except (OSError, ValueError, UserWarning) as error:
        raise InputError(f"{path} is not a CmdStan CSV file, or is cut short: {error}") from None
    if not header.startswith("lp__"):
        raise InputError(f"{path} is not a CmdStan CSV file: its first column is not lp__.")

    with path.open() as lines:
        comments = "".join(line for line in lines if line.startswith("#"))
    setting = dict(re.findall(r"^#\s*(\w+) ?= ?(\w+)", comments, flags=re.MULTILINE))
    if setting.get("method", "sample") != "sample":
        raise InputError(f"{path} comes from Stan's {setting['method']} method, not from sample.")
    if setting.get("save_warmup") in ("1", "true"):
        draws = draws[math.ceil(int(setting.get("num_warmup", 0)) / int(setting.get("thin", 1))) :]
    return header, draws, sum(map(float, re.findall(r"([\d.e+-]+) seconds \(Total\)", comments)))
