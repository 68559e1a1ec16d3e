"""Fits on disk, as netCDF. A saved fit holds people's answers and ids."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from ltabayes.comparisons.inference_data import FORMAT_VERSION, model_of
from ltabayes.data.errors import InputError


def check_destination(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Refuse a file that cannot or may not be written, before any work is spent on it."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} already exists. Choose another name, or replace it with overwrite=True "
            "(--overwrite)."
        )
    try:
        tempfile.TemporaryFile(dir=next(p for p in path.absolute().parents if p.exists())).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


@contextmanager
def writing(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """A temporary path, whose file becomes `path` only if the block finishes."""
    path = check_destination(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        partial = Path(folder, path.name)
        yield partial
        partial.replace(check_destination(path, overwrite))


def save(fit: xr.DataTree, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a fit to a netCDF file, whole or not at all.

    The file holds each person's id, answers and the covariates that the model uses, so guard it
    as you guard the survey. Only its owner can read it.
    """
    model_of(fit)
    with writing(path, overwrite) as partial:
        fit.to_netcdf(partial, engine="h5netcdf")
        partial.chmod(0o600)


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a saved fit into memory. The file holds only arrays and JSON, so no code is run."""
    fit = read_netcdf(path)
    version = fit.attrs.get("ltabayes_format")
    if version is None:
        raise InputError(f"{path} is not an ltabayes fit. Bring other draws in with from_draws.")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this ltabayes reads format {FORMAT_VERSION}. "
            "Upgrade ltabayes."
        )
    return fit


def read_netcdf(path: str | os.PathLike[str]) -> xr.DataTree:
    """Any InferenceData file, read whole and closed."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        return xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a netCDF file, or is damaged: {error}") from None
