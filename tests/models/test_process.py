"""A fit as a guest in the user's process: JAX's settings, forks, and a read-only home."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from textwrap import dedent

import pytest

from ltabayes.models.nuts.forked import FreshProcess

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and file modes")

START = """
import gc, multiprocessing, os, warnings
from concurrent.futures import ProcessPoolExecutor
import numpy as np
import ltabayes as lta

warnings.simplefilter("ignore", lta.ConvergenceWarning)
fork = multiprocessing.get_context("fork" if hasattr(os, "fork") else None)
answers = np.random.default_rng(0).integers(0, 2, (30, 3, 2))

def fit(engine="pymc", states=2, **options):
    model = lta.LTA(lta.read_panel(answers), states)
    options = {"draws": 10, "tune": 20, "chains": 2, "seed": 1, "progressbar": False} | options
    return lta.sample(model, engine, **options).posterior["delta"].values.tolist()
"""


def run(script, start=START, prefix=(), **environment):
    """In a Python of its own, as JAX keeps whatever it is told until its process ends."""
    command = [*prefix, sys.executable, "-c", start + dedent(script)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.slow
def test_a_fit_leaves_jax_as_it_was_and_the_users_own_pymc_still_gets_64_bits():
    run("""
        import jax, jax.numpy as jnp

        def settings():
            ours = {key: value for key, value in os.environ.items() if "JAX" in key or "XLA" in key}
            return dict(jax.config.values) | ours

        before, during = settings(), []
        first = fit(progressbar=lambda *_: during.append(settings()))
        assert during and all(seen.items() >= before.items() for seen in [*during, settings()])
        jax.config.update("jax_num_cpu_devices", 3)  # refused once JAX's own devices exist
        assert len(jax.devices("cpu")) == 3 and jnp.ones(1).dtype == "float32"
        assert fit() == first
        fit(states=3)
        assert jnp.ones(1).dtype == "float32"

        import pytensor.tensor as pt
        x = pt.dscalar()
        assert (x + 1).eval({x: 1e-12}, mode="JAX") > 1
        assert fit() == first
        jax.config.update("jax_enable_x64", False)
        jax.clear_caches()
        assert fit() == first and not jax.config.jax_enable_x64
    """)


@posix
@pytest.mark.slow
@pytest.mark.parametrize("before", ["fit()", "import jax; jax.numpy.ones(3).sum()"])
def test_a_process_forked_after_jax_has_run_makes_the_same_fits(before):
    run(f"""
        gc.disable()  # so that the child inherits all garbage
        {before}
        jobs = [("pymc", 2), ("pymc", 3), ("gibbs", 2)]
        with fork.Pool(1, gc.collect) as pool:
            theirs = pool.starmap_async(fit, jobs).get(300)
        assert theirs == [fit(*job) for job in jobs]
    """)


@posix
@pytest.mark.slow
def test_calibration_in_a_forked_pool_gives_the_same_ranks():
    run("""
        model = lta.LTA(lta.read_panel(answers), 2)
        options = {"replicates": 20, "people": 10, "seed": 1, "progressbar": False}
        alone = lta.calibrate(model, "pymc", **options)
        with ProcessPoolExecutor(2, fork) as pool:
            assert lta.calibrate(model, "pymc", executor=pool, **options).ranks.equals(alone.ranks)
    """)


@posix
def test_a_stand_in_that_dies_is_reported_and_replaced():
    stand_in, square = FreshProcess(), partial(partial, pow, exp=2)
    assert stand_in.call(square, 3) == 9
    with pytest.raises(ChildProcessError, match="ran JAX"):
        stand_in.call(partial(partial, os._exit), 1)
    assert stand_in.call(square, 4) == 16


@pytest.fixture
def read_only(tmp_path):
    """Arguments of `run` for a user who cannot write to their home, and has a temporary folder."""
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    home.mkdir(0o555)
    temporary.mkdir()
    # File modes bind root only once it has given up the right to override them.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    return {"prefix": prefix, "HOME": str(home), "TMPDIR": str(temporary), "PYTENSOR_FLAGS": ""}


SHOW_FOLDER = "import ltabayes.models, pytensor; print(pytensor.config.base_compiledir)"


@posix
@pytest.mark.slow
def test_a_fit_runs_with_a_read_only_home_and_leaves_no_compile_folder(read_only):
    folder = Path(run(f"fit(); {SHOW_FOLDER}", **read_only))
    assert folder.parent == Path(read_only["TMPDIR"])
    assert not folder.exists()


@posix
@pytest.mark.parametrize("how", ["PYTENSOR_FLAGS", "PYTENSORRC"])
def test_the_users_own_compile_folder_is_kept(read_only, tmp_path, how):
    chosen, settings = tmp_path / "chosen", tmp_path / "settings"
    settings.write_text(f"[global]\nbase_compiledir = {chosen}\n")
    value = str(settings) if how == "PYTENSORRC" else f"base_compiledir={chosen}"
    assert run(SHOW_FOLDER, "", **read_only | {how: value}) == str(chosen)


@posix
def test_a_home_that_can_be_written_keeps_the_compiled_code(read_only, tmp_path):
    home = tmp_path / "new"
    assert run(SHOW_FOLDER, "", **read_only | {"HOME": str(home)}) == str(home / ".pytensor")
