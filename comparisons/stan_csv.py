"""The CSV files of CmdStan and RStan as InferenceData."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import stanio
import xarray as xr

from ltabayes.comparisons.plain_draws import unnamed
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
    posterior = unnamed({name: own for name, own in arrays.items() if not name.endswith("__")})
    stats = {}
    if "divergent__" in arrays:
        stats["diverging"] = (("chain", "draw"), arrays["divergent__"] > 0)
    groups = {"posterior": posterior, "sample_stats": xr.Dataset(stats)}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={"seconds": sum(seconds)}), **groups})


def _read_chain(path: Path) -> tuple[str, np.ndarray, float]:
    """The header, the draws (draw, column), and the seconds that Stan reports."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    comments: dict[str, int] = {}
    try:
        with (
            # Only paths in the comments can be other than ASCII, and they are not used.
            path.open(encoding="utf-8-sig", errors="replace") as lines,
            warnings.catch_warnings(action="error", category=UserWarning),  # such as "no data"
        ):
            rows = _rows(lines, comments)
            header = next(rows, "")
            table = np.loadtxt(rows, delimiter=",", ndmin=2)
        draws = table.reshape(len(table), header.count(",") + 1)
    except (OSError, ValueError, UserWarning) as error:
        cause = "it has no draws." if isinstance(error, UserWarning) else error
        raise InputError(f"{path} is not a CmdStan CSV file, or is cut short: {cause}") from None
    if not header.startswith("lp__"):
        raise InputError(f"{path} is not a CmdStan CSV file: its first column is not lp__.")

    text = "\n".join(comments)
    setting = dict(re.findall(r"^(\w+) ?= ?(\w+)", text, flags=re.MULTILINE))
    method = setting.get("method", "variational" if "(Variational Bayes)" in text else "sample")
    if method != "sample":
        raise InputError(f"{path} comes from Stan's {method} method, not from sample.")
    draws = draws[comments.get("Adaptation terminated", _saved_warmup(setting)) :]
    if not len(draws):
        raise InputError(f"{path} holds only warm-up. Give the files of a run that has finished.")
    return header, draws, sum(map(float, re.findall(r"([\d.e+-]+) seconds \(Total\)", text)))


def _rows(lines: Iterable[str], comments: dict[str, int]) -> Iterator[str]:
    """The header and the draws. Each comment goes into `comments`, with the draws before it."""
    draws = -1
    for line in filter(None, map(str.strip, lines)):
        if line.startswith("#"):
            comments[line.lstrip("# ")] = max(draws, 0)
        else:
            draws += 1
            yield line


def _saved_warmup(setting: dict[str, str]) -> int:
    """The rows of warm-up, for a file that does not mark their end. Stan thins them too."""
    if setting.get("save_warmup") not in ("1", "true"):
        return 0
    iterations = setting.get("num_warmup", setting.get("warmup", "0"))  # CmdStan, or else RStan
    return math.ceil(int(iterations) / int(setting.get("thin", "1")))
