"""`align` and `compare` on draws that have no `LTA`, whose true labels are known."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import ltabayes as lta

DIMS = ["k", "next"]
MU = np.array([[0.0, 900], [1, 500], [0, 100]])  # no one column sorts the states
TAU = 40 * np.array([[8, 1.5, 0.5], [1, 6, 3], [2, 1, 7]])


def draws(seed, length=500, shift=0.0):
    rng, shape = np.random.default_rng(seed), (4, length)
    gammas = rng.gamma(TAU, size=(*shape, 3, 3))
    posterior = {
        "mu": MU + rng.normal(size=(*shape, 3, 2)) * [0.1, 40],
        "tau": gammas / gammas.sum(axis=-1, keepdims=True),
        "noise": rng.standard_cauchy((*shape, 3)) * 1e4,
        "nu": rng.normal(shift, size=shape),
    }
    dims = {"mu": ["k", "item"], "tau": DIMS, "noise": ["k"]}
    return az.from_dict({"posterior": posterior}, dims=dims, coords={"item": ["x", "y"]})


def switched(idata, seed, share=1.0):
    """The same draws under random labels, and each one's new label for every old one."""
    rng, posterior = np.random.default_rng(seed), idata["posterior"].to_dataset()
    order = rng.random((*posterior["nu"].shape, 3)).argsort()
    order[rng.random(order.shape[:2]) > share] = range(3)
    index = {dim: xr.DataArray(order, dims=("chain", "draw", dim)) for dim in DIMS}
    posterior = posterior.drop_vars(DIMS).isel(index)
    return xr.DataTree.from_dict({"posterior": posterior}), order.argsort()


def test_switched_labels_are_undone_in_every_group_and_path():
    truth = draws(0)
    mixed, new_label = switched(truth, 1, share=0.6)
    mixed["posterior/z"] = xr.Variable(("chain", "draw", "i"), 1 + new_label[..., [2, 0, 1, 1]])
    mixed["predictions"] = mixed["posterior"].to_dataset()[["mu"]].isel(draw=slice(None, None, 7))
    mixed["prior"] = mixed["posterior"].to_dataset()
    with pytest.raises(lta.InputError, match="paths="):
        lta.align(mixed, DIMS)
    aligned = lta.align(mixed, DIMS, paths=["z"])
    for name, array in truth["posterior"].items():
        np.testing.assert_equal(aligned["posterior"][name].values, array.values)
    assert (aligned["posterior/z"] == [3, 1, 2, 2]).all()
    np.testing.assert_equal(aligned["predictions/mu"].values, truth["posterior/mu"].values[:, ::7])
    assert aligned["prior"].identical(mixed["prior"])


def test_chains_in_different_modes_still_fail_rhat():
    idata = draws(0)
    idata["posterior/mu"].values[0, :, 0, 0] += 3
    aligned = lta.align(switched(idata, 1)[0], DIMS)
    assert az.rhat(aligned, var_names="mu")["mu"].max() > 1.2


def test_right_samplers_agree_whatever_their_labels_axes_and_names():
    other = switched(draws(2), 3)[0]["posterior"].to_dataset().transpose("item", ...)
    other = other.isel(item=[1, 0]).assign(tau=other["tau"].rename(k="a", next="b"))
    runs = {"one": switched(draws(0), 1)[0], "other": xr.DataTree.from_dict({"posterior": other})}
    result = lta.compare(runs, state_dims=[*DIMS, "a", "b"], alpha=1e-4)
    assert result.verdict == "agree", result.explanation
    assert len(result.table) == 6 + 9 + 3 + 1
    means = [
        own["posterior/mu"].sel(item="y").mean(("chain", "draw")) for own in result.idata.values()
    ]
    np.testing.assert_allclose(*means, atol=5)
    assert len(lta.plot_densities(result, "mu").axes) >= 6


def arrays_of(idata):
    return {name: array.values for name, array in idata["posterior"].items()}


def test_plain_arrays_take_their_state_axes_from_the_run_that_names_them():
    named = switched(draws(2), 3)[0]
    plain, expected = (
        lta.compare({"a": draws(0), "b": own}, state_dims=DIMS) for own in (arrays_of(named), named)
    )
    assert plain.verdict == "agree"
    assert plain.tests.equals(expected.tests)
    with pytest.raises(lta.InputError, match=r"single chain needs its axis"):
        lta.align({name: array[0] for name, array in arrays_of(named).items()}, "mu_dim_0")


@pytest.mark.parametrize("listed", [[], ["tau_dim_0"]])
def test_a_state_dimension_that_was_left_out_is_named(listed):
    mixed = arrays_of(switched(draws(0, 100), 1, share=0.2)[0])
    with pytest.raises(lta.InputError, match=r"tau switch .*'tau_dim_1'\] as well"):
        lta.align(mixed, ["mu_dim_0", *listed])
    mixed["by_wave"] = np.random.default_rng(0).normal([0, 1, 2], size=(4, 100, 3))
    aligned = lta.align(mixed, ["mu_dim_0", "tau_dim_0", "tau_dim_1"])["posterior"]
    np.testing.assert_equal(aligned["by_wave"].values, mixed["by_wave"])
    np.testing.assert_equal(aligned["tau"].values, draws(0, 100)["posterior/tau"].values)


@pytest.mark.parametrize("share", [0, 1])
def test_as_many_levels_as_states_are_not_taken_for_states(share):
    """Each state favours a level of its own, and nothing else tells the states apart."""
    rng = np.random.default_rng(0)
    gammas = rng.gamma(30 + 300 * np.eye(3) + rng.normal(0, 5, (3, 3)), size=(2, 300, 3, 3))
    delta, pi = gammas / gammas.sum(-1, keepdims=True), rng.dirichlet([99] * 3, (2, 300))
    order = (np.arange(3) * (1 - share) + rng.random(pi.shape)).argsort()
    mixed = {"pi": np.take_along_axis(pi, order, 2)}
    mixed["delta"] = np.take_along_axis(delta, order[..., None], 2)
    aligned = lta.align(mixed, ["pi_dim_0", "delta_dim_0"])["posterior/delta"].values
    np.testing.assert_equal(aligned[:, :, aligned[0, 0].argmax(axis=0)], delta)


def test_false_alarms_are_as_rare_as_alpha_says():
    pairs = ({"a": switched(draws(s, 200), s)[0], "b": draws(100 + s, 200)} for s in range(30))
    verdicts = [lta.compare(pair, state_dims=DIMS, alpha=0.05).verdict for pair in pairs]
    assert verdicts.count("disagree") <= 7  # 1 in 10,000 for a binomial(30, 0.05)


def test_a_shift_and_a_transposed_matrix_are_caught_and_named():
    result = lta.compare({"a": draws(0), "b": switched(draws(1, shift=0.3), 2)[0]}, state_dims=DIMS)
    assert result.verdict == "disagree"
    assert "clearest in nu, where b is higher" in result.explanation
    assert "against hidden_states" in result.explanation
    turned = draws(1)
    turned["posterior/tau"].values[:] = turned["posterior/tau"].values.mT
    assert "transposed" in lta.compare({"a": draws(0), "b": turned}, state_dims=DIMS).explanation


def test_a_reversed_cycle_of_moves_is_called_transposed_and_not_a_change_in_staying():
    turned, cycle = draws(1), np.roll(np.eye(3), 1, axis=1)
    turned["posterior/tau"].values += 0.01 * (cycle - cycle.T)
    explanation = lta.compare({"a": draws(0), "b": turned}, state_dims=DIMS).explanation
    assert "transposed" in explanation
    assert "staying" not in explanation


def test_a_run_that_is_far_wrong_does_not_scramble_a_right_ones_labels():
    def run(seed, means, sd, staying):
        rng = np.random.default_rng(seed)
        stays = rng.beta(20 * np.array(staying), 20 - 20 * np.array(staying), (4, 500, 3))
        return {"rate": rng.normal(means, sd, (4, 500, 3)), "stay": stays}

    right = run(0, [13, 20, 30], 1, [0.85, 0.8, 0.7])
    wrong = run(1, [17, 19, 30], 4, [0.9, 0.15, 0.4])
    for given in ({"right": right, "wrong": wrong}, {"wrong": wrong, "right": right}):
        result = lta.compare(given, state_dims=["rate_dim_0", "stay_dim_0"])
        assert result.verdict == "disagree"
        assert result.table["sd"].filter(like="rate", axis=0)["right"].max() < 1.1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"state_dims": ["kk"]}, "no dimension 'kk'"),
        (None, {"state_dims": ["k", "item"]}, "equally long"),
        (None, {"state_dims": None}, "state_dims"),
        (lambda p: p.drop_vars("nu"), {}, "'b' has no nu"),
        (lambda p: p.isel(item=[0]), {}, r"mu is \(3 states, 2\)"),
        (lambda p: p.rename(next="other"), {}, "Check state_dims"),
        (lambda p: p.assign(nu=p["nu"] * np.nan), {}, "nu in 'b' holds NaN"),
        (lambda p: p.isel(chain=0), {}, "chain and draw"),
    ],
)
def test_draws_that_do_not_match_are_refused(change, options, message):
    other = draws(1, 20)["posterior"].to_dataset()
    runs = {
        "a": draws(0, 20),
        "b": xr.DataTree.from_dict({"posterior": change(other) if change else other}),
    }
    with pytest.raises(lta.InputError, match=message):
        lta.compare(runs, **{"state_dims": DIMS} | options)


@pytest.mark.slow
def test_pymc_and_numpyro_agree_on_a_model_that_we_do_not_offer():
    """Student's t emissions. NumPyro gets a forward algorithm of its own."""
    import jax
    import numpyro
    from numpyro import distributions as dist

    truth = lta.HiddenMarkov.dist(
        [0.6, 0.4], [[0.8, 0.2], [0.3, 0.7]], pm.StudentT.dist(4, mu=[-1.5, 1.5]), shape=(150, 4)
    )
    y = pm.draw(truth, random_seed=1, mode="FAST_COMPILE")
    with pm.Model(coords={"k": [1, 2], "next": [1, 2]}):
        pi = pm.Dirichlet("pi", np.ones(2), dims="k")
        tau = pm.Dirichlet("tau", np.ones((2, 2)), dims=DIMS)
        mu = pm.Normal("mu", 0, 3, dims="k")
        lta.HiddenMarkov("y", pi, tau, pm.StudentT.dist(4, mu=mu), observed=y)
        ours = pm.sample(backend="jax", cores=1, chains=4, random_seed=1, progressbar=False)

    def model():
        alpha = numpyro.sample("pi", dist.Dirichlet(np.ones(2)))
        tau = numpyro.sample("tau", dist.Dirichlet(np.ones((2, 2))))
        mu = numpyro.sample("mu", dist.Normal(np.zeros(2), 3))
        for answers in y.T:
            alpha = (alpha * jax.numpy.exp(dist.StudentT(4, mu).log_prob(answers[:, None]))) @ tau
        numpyro.factor("y", jax.numpy.log(alpha.sum(axis=1)).sum())

    options = {"num_chains": 4, "chain_method": "vectorized", "progress_bar": False}
    run = numpyro.infer.MCMC(numpyro.infer.NUTS(model), num_warmup=500, num_samples=1000, **options)
    run.run(jax.random.key(2))
    theirs = run.get_samples(group_by_chain=True)
    result = lta.compare({"pymc": ours, "numpyro": theirs}, state_dims=DIMS, alpha=1e-4)
    assert result.verdict == "agree", result.explanation
