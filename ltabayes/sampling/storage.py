"""Fits on disk, as netCDF. A saved fit holds people's answers and ids."""

import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from ltabayes.comparisons.checksum import add_checksum
from ltabayes.comparisons.inference_data import model_of
from ltabayes.comparisons.netcdf import read_netcdf
from ltabayes.data.errors import InputError
from ltabayes.optimize.maximum import ENGINE, MaximumLikelihood

LEAST_COMPRESSED = 10_000
SCRATCH_PREFIX = ".writing-"
PRIVATE_FOLDER, ORDINARY_FOLDER = 0o700, 0o777
"""Windows heeds only the first. A file made in such a folder stays its owner's when moved out."""


def check_destination(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Refuse a file that cannot or may not be written, before any work is spent on it."""
    path = Path(path).expanduser()
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if path.exists():
            _check_replaceable(path, overwrite)
        with _scratch(next((p for p in path.absolute().parents if p.exists()), path.parent)):
            return path
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if not overwrite:
        raise InputError(
            f"{path} already exists. Choose another name, or replace it with overwrite=True "
            "(--overwrite)."
        )
    if sys.platform == "win32":  # which replaces no file that is read-only or open elsewhere
        try:
            path.open("r+b").close()
            path.replace(path)
        except PermissionError:
            raise InputError(
                f"Cannot replace {path}. Close any program that has it open, and check that it is "
                "not read-only."
            ) from None


@contextmanager
def _scratch(parent: Path, mode: int = ORDINARY_FOLDER) -> Iterator[Path]:
    """A folder for the length of the block.

    On Windows, `tempfile` would hide a report from all but its owner, and where it may not write
    it tries two billion names.
    """
    folder = parent / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir(mode)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def writing(
    path: str | os.PathLike[str], overwrite: bool = False, mode: int = ORDINARY_FOLDER
) -> Iterator[Path]:
    """A path in a scratch folder of that `mode`. Its file becomes `path` if the block finishes."""
    path = check_destination(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _scratch(path.parent, mode) as folder:
        yield folder / path.name
        (folder / path.name).replace(check_destination(path, overwrite))


def save(
    fit: xr.DataTree | MaximumLikelihood, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a fit to a netCDF file with a checksum, whole or not at all.

    The file holds each person's id, answers and the covariates that the model uses, so guard it
    as you guard the survey. Only its owner can read it.
    """
    fit = fit.tree if isinstance(fit, MaximumLikelihood) else fit
    model_of(fit)
    with writing(path, overwrite, PRIVATE_FOLDER) as partial, io.BytesIO() as image:
        # In memory, as HDF5 crashes if a write of its own fails.
        fit.to_netcdf(image, engine="h5netcdf", encoding=_compression(fit))
        add_checksum(image)
        try:
            partial.touch(0o600)
            with partial.open("wb") as file:
                file.write(image.getvalue())
                file.flush()
                os.fsync(file.fileno())  # else a power cut could lose both this and the earlier fit
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _compression(fit: xr.DataTree) -> dict[str, dict]:
    """Answers shrink tenfold and more. Draws would not repay the time."""
    return {
        node.path: {
            name: {"zlib": True, "complevel": 1, "shuffle": True}
            for name, array in node.data_vars.items()
            if array.size > LEAST_COMPRESSED and array.dtype.kind in "if"
        }
        for node in fit.children.values()
        if str(node.name).endswith(("panel", "_data", "_predictive"))
    }


def load(path: str | os.PathLike[str]) -> Any:
    """Read a saved fit or maximum-likelihood result into memory, or refuse it if it is damaged.

    The file holds only arrays and JSON, so none of it is run as code.
    """
    fit = read_netcdf(path)
    if "ltabayes_format" not in fit.attrs:
        raise InputError(f"{path} is not an ltabayes fit. Bring other draws in with from_draws.")
    return MaximumLikelihood.from_tree(fit) if fit.attrs.get("engine") == ENGINE else fit
