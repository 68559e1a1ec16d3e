import errno
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import xarray as xr
from panels import CATALOGUE, simulated_model

import ltabayes as lta
from ltabayes.comparisons import checksum
from ltabayes.comparisons.inference_data import build_fit
from ltabayes.data.panel import Item
from ltabayes.data.stored import FORMAT_VERSION
from ltabayes.results.report.files import write_folder
from ltabayes.sampling import storage

RELEASED = Path(__file__).with_name("format_1.nc")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")


def fit_at_truth(model, truth):
    values = {name: np.broadcast_to(array, (2, 3, *array.shape)) for name, array in truth.items()}
    return lta.with_log_likelihood(build_fit(model, values, {}, {"warning": ""}))


@pytest.fixture
def fit():
    return fit_at_truth(*simulated_model("groups", people=10))


@pytest.mark.parametrize("variant", CATALOGUE)
def test_a_fit_comes_back_whole_with_its_model(variant, tmp_path):
    model, truth = simulated_model(variant, people=10)
    fit = fit_at_truth(model, truth)
    lta.save(fit, tmp_path / "fit.nc")
    loaded = lta.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded, fit)
    again = lta.model_of(loaded)
    assert str(again) == str(model)
    np.testing.assert_equal(again.prior, model.prior)
    np.testing.assert_equal(lta.log_likelihood(again, **truth), lta.log_likelihood(model, **truth))


def test_awkward_labels_and_text_ids_survive(tmp_path):
    model, truth = simulated_model("by_wave", people=3)
    items = (Item("$收入$ <b>", ("=1,5", "да")), *model.panel.items[1:])
    panel = replace(model.panel, items=items, ids=np.array(["007", "7", "é"], dtype=object))
    model = replace(model, panel=panel, state_names=["低", "a/b"])
    lta.save(fit_at_truth(model, truth), tmp_path / "fit.nc")
    loaded = lta.load(tmp_path / "fit.nc")
    assert loaded.posterior["response"][0] == "$收入$ <b>==1,5"
    assert lta.model_of(loaded).panel.ids.tolist() == ["007", "7", "é"]
    assert lta.model_of(loaded).state_names == ("低", "a/b")


def test_only_the_covariates_in_use_are_stored(fit):
    assert [covariate.name for covariate in lta.model_of(fit).panel.covariates] == ["sex"]


def test_nothing_is_replaced_unasked_or_by_a_failed_write(fit, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    with pytest.raises(lta.InputError, match="already exists"):
        lta.save(fit, path)
    fit.attrs["unwritable"] = {"a": None}
    with pytest.raises(TypeError):
        lta.save(fit, path, overwrite=True)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("fit.nc", "earlier")]
    with pytest.raises(lta.InputError, match="Cannot write"):
        lta.save(fit, path / "inside.nc")


def test_files_that_are_not_our_fits_are_refused(fit, tmp_path):
    (tmp_path / "text.nc").write_text("a,b")
    xr.DataTree().to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    fit.attrs["ltabayes_format"] = 99
    lta.save(fit, tmp_path / "future.nc")
    for name, message in [
        ("absent", "no file"),
        ("text", "not a netCDF"),
        ("other", "from_draws"),
        ("future", "Upgrade"),
    ]:
        with pytest.raises(lta.InputError, match=message):
            lta.load(tmp_path / f"{name}.nc")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_fit_saved_in_any_released_format_opens_whole(version):
    """Each file is a short fit of a simulated panel, saved by the release that began its format."""
    fit = lta.load(Path(__file__).with_name(f"format_{version}.nc"))
    model = lta.model_of(fit)
    assert (model.panel.n_people, model.group, model.state_names) == (
        12,
        "sex",
        ("lo", "mid", "hi"),
    )
    assert model.prior["tau"].concentration[0, 0].tolist() == [3, 1, 0]
    recomputed = lta.log_likelihood(model, **fit.posterior.data_vars)
    np.testing.assert_allclose(recomputed, fit.log_likelihood["history"])
    assert fit.attrs["ltabayes_format"] == FORMAT_VERSION
    assert fit["observed_data/answers"].shape[0] == 12
    assert not (fit["observed_data/answers"] == -1).any()


def test_migration_keeps_every_array_and_whatever_a_user_added(tmp_path):
    old = xr.load_datatree(RELEASED)
    old["observed_data/mine"], old["extra"] = xr.Variable("y", [1.5]), xr.Dataset({"x": 2})
    old.to_netcdf(tmp_path / "old.nc")
    new = lta.load(tmp_path / "old.nc")
    assert new.attrs == old.attrs | {"ltabayes_format": 2}
    for group, node in old.children.items():
        for name, array in node.data_vars.items():
            moved = group == "observed_data" and "row" in array.dims
            xr.testing.assert_identical(new["panel" if moved else group][name], array)


def test_a_million_people_who_share_their_rows_make_a_small_file(tmp_path):
    model, truth = simulated_model("base", people=100)
    model = model.with_panel(replace(model.panel, frequency=np.full(100, 10_000)))
    fit = build_fit(model, {name: array[None, None] for name, array in truth.items()}, {}, {})
    lta.save(fit, tmp_path / "fit.nc")
    assert fit["observed_data/answers"].shape == (1_000_000, 3, 4)
    assert (tmp_path / "fit.nc").stat().st_size < 1_000_000


@pytest.fixture
def saved(fit, tmp_path):
    lta.save(fit, tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def zeroed(content, start, length):
    return (content[:start] + bytes(length) + content[start + length :])[: len(content)]


def assert_refused(path, content, cause="damaged"):
    path.write_bytes(content)
    with pytest.raises(lta.InputError, match=cause):
        lta.load(path)


def test_one_wrong_bit_anywhere_is_refused_before_hdf5_sees_it(saved, monkeypatch):
    monkeypatch.setattr(xr, "load_datatree", lambda *_, **__: pytest.fail("read"))
    whole = saved.read_bytes()
    for place in [*range(0, len(whole) - checksum.LINE_BYTES, 41), -2, -1]:
        damaged = bytearray(whole)
        damaged[place] ^= 1
        assert_refused(saved, damaged, "damaged: its checksum does not match")


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[: -checksum.LINE_BYTES],
        lambda whole: whole[: len(whole) // 2],
        lambda whole: b"",
        lambda whole: whole + bytes(512),
        lambda whole: zeroed(whole, len(whole) - 4096, 4096),
        lambda whole: zeroed(whole[:-1], whole.index(b"GCOL") + 512, 512),
        lambda whole: zeroed(whole[: -checksum.LINE_BYTES], whole.index(checksum.PROMISE), 8),
    ],
    ids=["line cut", "half", "empty", "padded", "end", "end and text", "line and promise"],
)
def test_damage_to_the_checksum_does_not_pass_for_a_fit_without_one(saved, damage):
    assert_refused(saved, damage(saved.read_bytes()))


def test_an_edit_in_place_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file["panel/answers"][0] = 0
    with pytest.raises(lta.InputError, match="checksum"):
        lta.load(saved)


def test_outside_draws_are_checked_too(fit, saved):
    whole = saved.read_bytes()
    saved.write_bytes(zeroed(whole, whole.index(fit["panel/answers"].values.tobytes()), 64))
    with pytest.raises(lta.InputError, match="checksum"):
        lta.from_draws(lta.model_of(fit), saved)


@pytest.mark.parametrize("part", ["draws", "structure", "model"])
def test_a_fit_without_a_checksum_is_refused_where_damage_shows(part, tmp_path):
    whole, tau = RELEASED.read_bytes(), xr.load_datatree(RELEASED)["posterior/tau"].values
    sought = {"draws": tau.tobytes(), "structure": b"OCHK", "model": b'"options"'}[part]
    assert_refused(tmp_path / "old.nc", zeroed(whole, whole.index(sought), 8))


@pytest.mark.slow
def test_damaged_text_in_a_fit_without_a_checksum_does_not_hang_the_reader(tmp_path):
    whole = RELEASED.read_bytes()
    (tmp_path / "old.nc").write_bytes(zeroed(whole, whole.index(b"GCOL") + 1500, 512))
    command = [sys.executable, "-c", "import ltabayes; ltabayes.load('old.nc')"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "InputError: old.nc is not a netCDF file, or is damaged" in done.stderr


@pytest.mark.parametrize("load", [lta.load, xr.load_datatree])
@pytest.mark.parametrize("save", [lta.save, xr.DataTree.to_netcdf])
def test_a_fit_that_is_changed_and_saved_again_loads_as_changed(saved, load, save):
    names = ["a long name", "é"]
    changed = lta.name_states(load(saved), names).isel(chain=0, draw=[0, 2])
    changed.attrs["note"] = "one chain"
    changed["extra"] = xr.Dataset({"x": ("y", [1.5])})
    save(changed, saved.with_name("again.nc"))
    again = lta.load(saved.with_name("again.nc"))
    xr.testing.assert_identical(again, changed)
    assert list(lta.model_of(again).state_names) == names


def test_changed_values_are_not_forced_into_the_types_of_the_first_file(saved):
    fit = lta.load(saved)
    ids = fit["constant_data/id"]
    fit["constant_data/id"] = ids.copy(data=ids.values + 0.5)
    lta.save(fit, saved, overwrite=True)
    xr.testing.assert_identical(lta.load(saved), fit)


@posix
def test_a_full_disk_is_an_error_wherever_it_strikes_and_spares_the_earlier_fit(saved):
    script = """if True:
        import os, resource, ltabayes as lta
        fit, size = lta.load("fit.nc"), os.path.getsize("fit.nc")
        fit.attrs["warning"] = "new"
        for room in (size - 1, size // 2, 100, 0):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            try:
                lta.save(fit, "fit.nc", overwrite=True)
            except OSError as error:
                print(error.errno, error.filename)
    """
    earlier, command = saved.read_bytes(), [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=saved.parent, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{errno.EFBIG} fit.nc\n" * 4, "")
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], earlier)


@posix
def test_only_a_fit_is_made_in_a_private_folder(fit, tmp_path, monkeypatch):
    """On Windows a file keeps the permissions of the folder that it was made in."""
    modes, move = {}, Path.replace

    def record(path, target):
        modes[path.name] = path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777
        return move(path, target)

    monkeypatch.setattr(Path, "replace", record)
    earlier = os.umask(0o022)
    try:
        lta.save(fit, tmp_path / "fit.nc")
        write_folder(tmp_path, {"a.csv": b""}, ["a.csv"], False)
    finally:
        os.umask(earlier)
    assert modes == {"fit.nc": (0o700, 0o600), "a.csv": (0o755, 0o644)}


def test_a_file_that_is_open_on_windows_is_refused_before_any_is_replaced(tmp_path, monkeypatch):
    move = Path.replace

    def as_on_windows(path, target):
        if Path(target).name == "open.csv":
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return move(path, target)

    names = ["a.csv", "open.csv", "z.csv"]
    write_folder(tmp_path, dict.fromkeys(names, b"earlier"), names, False)
    monkeypatch.setattr(storage, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(lta.InputError, match=r"open\.csv\. Close any program"):
        write_folder(tmp_path, dict.fromkeys(names, b"new"), names, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"] * 3
