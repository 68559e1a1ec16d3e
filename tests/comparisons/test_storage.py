from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from panels import VARIANTS, simulated_model

import ltabayes as lta
from ltabayes.comparisons.inference_data import FORMAT_VERSION, build_fit
from ltabayes.data.panel import Item


def fit_at_truth(model, truth):
    values = {name: np.broadcast_to(array, (2, 3, *array.shape)) for name, array in truth.items()}
    return lta.with_log_likelihood(build_fit(model, values, {}, {"warning": ""}))


@pytest.fixture
def fit():
    return fit_at_truth(*simulated_model("groups", people=10))


@pytest.mark.parametrize("variant", VARIANTS)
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
