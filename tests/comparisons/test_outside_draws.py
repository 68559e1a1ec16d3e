"""Other samplers' draws come in whole, from every source, or are refused with the cause."""

import numpy as np
import pytest
import xarray as xr
from panels import VARIANTS, blank_panel, clear_truth, simulated_model

import ltabayes as lta
from ltabayes.comparisons.inference_data import values_of
from ltabayes.comparisons.outside_draws import gather

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def model():
    blank = lta.LTA(blank_panel(300, levels=(3, 3, 3, 3)), 2)
    return blank.with_panel(lta.simulate(blank, seed=0, **clear_truth(blank))[0])


@pytest.fixture(scope="module")
def fit(model):
    return lta.sample(model, seed=1, chains=2, draws=600)


@pytest.fixture
def values(fit, model):
    return {name: array.copy() for name, array in values_of(fit, model).items()}


def assert_same_draws(found, fit):
    xr.testing.assert_allclose(found["posterior"].dataset, fit["posterior"].dataset, atol=1e-5)
    assert found.attrs["status"] == "converged"


def write_stan_csv(folder, values, warmup=0, method="sample"):
    """Files as CmdStan writes them: the first index runs fastest, and comments lie in between."""
    delta = values["delta"].reshape(*values["delta"].shape[:3], 4, 3)
    arrays = {"initial": values["pi"], "tau": values["tau"], "delta": delta}
    columns = {"lp__": np.zeros(delta.shape[:2]), "divergent__": np.zeros(delta.shape[:2])}
    columns["divergent__"][0, 0] = 1
    for name, array in arrays.items():
        for backwards in np.ndindex(array.shape[:1:-1]):
            index = backwards[::-1]
            columns[".".join([name, *(str(i + 1) for i in index)])] = array[:, :, *index]
    paths = []
    for chain, table in enumerate(np.stack(list(columns.values()), axis=-1)):
        rows = [",".join(f"{number:.6g}" for number in row) for row in table]
        lines = [
            f"# method = {method} (Default)",
            f"#     num_warmup = {2 * warmup or 1000}",
            f"#     save_warmup = {'true' if warmup else 'false (Default)'}",
            "#     thin = 2",
            ",".join(columns),
            *[rows[0]] * warmup,
            "# Adaptation terminated",
            *rows,
            "#  Elapsed Time: 0.5 seconds (Warm-up)",
            "#                1.5 seconds (Total)",
        ]
        paths.append(folder / f"chain {chain}.csv")
        paths[-1].write_text("\n".join(lines) + "\n")
    return paths


def test_arrays_with_switched_labels_become_an_aligned_fit(model, fit, values):
    values["pi"][0], values["delta"][0] = values["pi"][0, :, ::-1], values["delta"][0, :, ::-1]
    values["tau"][0] = values["tau"][0, :, ::-1, ::-1]
    values["delta"] = values["delta"].reshape(2, 600, 2, 4, 3)
    assert_same_draws(lta.from_draws(model, **values), fit)


def test_inference_data_is_read_by_its_names_axes_and_labels(model, fit, tmp_path):
    posterior = fit["posterior"].to_dataset().rename(pi="start", tau="moves")
    posterior = posterior.isel(response=slice(None, None, -1)).transpose("draw", "to_state", ...)
    outside = xr.DataTree.from_dict({"posterior": posterior})
    outside.to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")
    for source in (outside, posterior, tmp_path / "draws.nc"):
        assert_same_draws(lta.from_draws(model, source, names={"pi": "start", "tau": "moves"}), fit)
    with pytest.raises(lta.InputError, match=r"no 'pi'.*names="):
        lta.from_draws(model, outside)
    with pytest.raises(lta.InputError, match="from the model's variables to yours"):
        lta.from_draws(model, outside, names={"start": "pi"})


@pytest.mark.parametrize("warmup", [0, 7])
def test_stan_files_give_their_draws_divergences_and_time(model, fit, values, tmp_path, warmup):
    found = lta.from_draws(model, write_stan_csv(tmp_path, values, warmup))
    assert_same_draws(found, fit)
    assert (found.attrs["seconds"], int(found["sample_stats"]["diverging"].sum())) == (3.0, 1)
    lta.save(found, tmp_path / "fit.nc")
    result = lta.compare({"gibbs": fit, "stan": lta.load(tmp_path / "fit.nc")})
    assert "stan had 1 divergent transition." in result.explanation


def test_faulty_stan_files_are_refused_by_name(model, values, tmp_path):
    first, second = write_stan_csv(tmp_path, values)
    text = second.read_text()
    for content, cause in {
        text[: text.rindex(",")]: "cut short",
        "\n".join(text.splitlines()[:50]): "chains of one length",
        "": "not a CmdStan CSV",
        "id,wave\n1,2\n": "not a CmdStan CSV",
        text.replace("tau.", "other."): "different columns",
        text.replace("method = sample", "method = variational"): "variational",
    }.items():
        second.write_text(content)
        with pytest.raises(lta.InputError, match=f"chain 1.csv.*{cause}"):
            lta.from_draws(model, [first, second])
    for files, cause in [([first, first], "only once"), ([tmp_path / "no.csv"], "no file")]:
        with pytest.raises(lta.InputError, match=cause):
            lta.from_draws(model, files)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("tau", lambda tau: tau.mT, "tau must sum to 1"),
        ("pi", lambda pi: np.where(pi == pi.max(), np.nan, pi), "pi holds NaN"),
        ("delta", lambda delta: delta[:, :-1], "delta must have the shape"),
        ("pi", lambda pi: pi[0], r"pi must have the shape \(chain, draw, state\)"),
        ("pi", lambda pi: pi[:, :0], "no draws"),
        ("delta", lambda delta: 0 * delta + [1, 0, 0] * 4, "impossible"),
    ],
)
def test_invalid_arrays_are_refused(model, values, name, spoil, cause):
    with pytest.raises(lta.InputError, match=cause):
        lta.from_draws(model, **values | {name: spoil(values[name])})


def test_added_arrays_follow_their_states_and_paths_do_not_go_stale(model, fit, values):
    values = {name: np.flip(a, (2, 3) if name == "tau" else 2) for name, a in values.items()}
    added = {"odds": values["pi"] / (1 - values["pi"]), "z": values["delta"].argmax(axis=2)}
    with pytest.warns(UserWarning, match="'z'.* leaves them out"):
        found = lta.from_draws(model, values | added, state_dims="odds_dim_0")["posterior"]
    np.testing.assert_allclose(found["odds"], fit["posterior/pi"] / (1 - fit["posterior/pi"]))
    assert "z" not in found


def test_a_sampler_for_one_item_needs_no_axis_of_items_and_is_told_how_to_name_its_own():
    model = lta.LTA(blank_panel(10, levels=(), counts=1), 2, count_family="poisson")
    draws = {name: value[None, None] for name, value in clear_truth(model).items()}
    mean = draws.pop("count_mean")
    with pytest.raises(lta.InputError, match=r"names=\{'count_mean'"):
        lta.from_draws(model, **draws, lam=mean[..., 0])
    found = gather(model, draws | {"lam": mean[..., 0]}, {"count_mean": "lam"}, {})[0]
    np.testing.assert_equal(found["count_mean"], mean)


def test_short_outside_chains_warn(model, values):
    with pytest.warns(lta.ConvergenceWarning, match="Not converged"):
        lta.from_draws(model, {name: array[:, :30] for name, array in values.items()})


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variants_variables_are_taken(variant):
    model, truth = simulated_model(variant, 30)
    draws = {name: np.broadcast_to(value, (2, 3, *value.shape)) for name, value in truth.items()}
    dims = {name: ("chain", "draw", *variable.dims) for name, variable in model.variables.items()}
    found = gather(model, xr.Dataset({n: (dims[n], a) for n, a in draws.items()}), None, {})[0]
    for name, array in draws.items():
        np.testing.assert_allclose(found[name], array, atol=1e-12)
