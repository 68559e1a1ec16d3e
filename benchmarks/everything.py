"""CPU time and memory of every public function and command: ``python -m benchmarks.everything``.

Each row is a line of Python, which runs after those that define its names. It needs Linux.
"""

import argparse
import ctypes
import gc
import io
import re
import resource
import signal
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numba.core import event
from rich.progress import Progress
from threadpoolctl import threadpool_limits

import ltabayes as lta
from benchmarks.memory import kibibytes
from ltabayes.cli.main import main as run_command

ROWS = """
csv = survey(people)
panel = read_panel(csv, items="{item}_{wave}", covariates=["sex", "age"], outcomes="income")
model = LTA(panel, 3, initial_covariates=["sex", "age"], transition_covariates=["sex", "age"])
plain = LTA(panel, 3, priors=Priors(sticky=1))
fit = sample(model, seed=1)
other = sample(plain, seed=1)
best = maximum_likelihood(model, seed=1)
saved = save(fit, "fit.nc") or "fit.nc"
load(saved); model_of(fit); name_states(fit, ["a", "b", "c"], [3, 1, 2])
simulate(model, seed=1, **best.values); log_likelihood(model, **best.values)
summary(fit); estimates(fit, "tau"); profiles(fit); odds_ratios(fit); item_effects(fit)
initial_states(fit); transitions(fit); transitions(best); transitions(fit, {"age": [30, 70]})
prevalence(fit); flows(fit); durations(fit); forecast(fit); common_paths(fit)
contrast(fit, "prevalence", "sex"); distal(fit, "income"); distal(best, "income")
classify(fit); sample_paths(fit); entropy(fit); average_probabilities(fit)
classify(best); entropy(best); average_probabilities(best)
checks = predictive_check(fit)
prior_predictive_check(model); prior_sensitivity(fit); loo(fit); marginal_likelihood(fit)
with_log_likelihood(fit.isel(draw=slice(100))); with_predictive(fit); with_prior(fit)
plot_profiles(fit); plot_profile_lines(fit); plot_transitions(fit); plot_diagram(fit)
plot_prevalence(fit); plot_flows(fit); plot_effects(fit); plot_item_effects(fit)
plot_estimates(fit, "tau"); plot_durations(fit); plot_person(fit, 1); plot_checks(checks)
plot_densities(fit); plot_forest(fit); plot_rank(fit); plot_trace(fit); plot_alignment(fit)
save_figure(plot_flows(fit), "flows.pdf", width="column", greyscale=True)
write_tables(fit, "tables.docx"); report(fit, "report"); report(best, "best")
compare({"a": fit, "b": fit}); align(fit); from_draws(model, fit["posterior"].to_dataset())
modes(plain, seed=1); likelihood_ratio_test(plain, best, seed=1)
compare_models({"plain": other, "covariates": fit}, seed=1)
selection = select_states(panel, 3, engine="ml", seed=1)
plot_selection(selection)
calibration = calibrate(plain, replicates=20, seed=1)
plot_calibration(calibration)
visits = read_panel(register(people), id="id", time="year", items="stage", covariates="age")
timed = maximum_likelihood(LTA(visits, 3, transition_covariates="age", **ILL), starts=2, seed=1)
rates(timed); hazard_ratios(timed); survival(timed); prevalence(timed); classify(timed)
plot_rates(timed); plot_survival(timed); predictive_check(timed); report(timed, "timed")
sample(LTA(panel, 3, transitions="by_wave", group="sex"), seed=1)
sample(LTA(panel, 3, measurement="by_wave"), seed=1); sample(LTA(panel, 3, stayers=True), seed=1)
command("describe", csv, "--item={item}_{wave}"); command("demo", "--engine=gibbs")
command("fit", csv, "--item={item}_{wave}", "--states=3", "--engine=gibbs", "--out=a", "--seed=1")
command("select", csv, "--item={item}_{wave}", "--states=1-3", "--engine=ml", "--seed=1")
command("modes", csv, "--item={item}_{wave}", "--states=3", "--seed=1")
command("report", saved, "--out=b"); command("classify", saved); command("compare", saved, saved)
rival = save(other, "other.nc") or "other.nc"
command("compare-models", rival, saved, "--seed=1")
"""
PYMC_ROWS = """
pymc_model(model)
nuts = sample(plain, "pymc", seed=1)
own = own_model(people)
hidden_states(own[0], "y", own[1], seed=1)
"""
ILL = {"misreport": [(1, 2), (2, 1)], "start": 1, "forbid": "backward", "exact": 3}
TICK = 0.02
"""Seconds between the signals that stand in for Ctrl-C."""


def survey(people: int) -> str:
    """A file of three waves of five items, with moves that depend on age, and an outcome."""
    rng = np.random.default_rng(7)
    age, sex = rng.integers(20, 80, people), rng.choice(["f", "m"], people)
    table, state = {"age": age, "sex": sex}, rng.choice(3, people, p=[0.5, 0.3, 0.2])
    for wave in (1, 2, 3):
        moves = (wave > 1) & (rng.random(people) < age / 150)
        state = np.where(moves, rng.integers(0, 3, people), state)
        for item, levels in zip("abcde", (2, 2, 3, 3, 4), strict=True):
            score = (levels - 1) * rng.normal(state / 2, 0.35)
            answer = score.round().clip(0, levels - 1)
            table[f"{item}_{wave}"] = np.where(rng.random(people) < 0.03 * wave, np.nan, answer)
    pd.DataFrame(table | {"income": rng.normal(30 + 2 * state, 8)}).to_csv("s.csv", index=False)
    return "s.csv"


def register(people: int) -> pd.DataFrame:
    """Up to four visits each, a stage that is sometimes misread, and exactly timed deaths."""
    rng = np.random.default_rng(7)
    age, year = rng.integers(40, 80, (people, 1)), rng.uniform(1, 3, (people, 4)).cumsum(axis=1)
    year, onset = year - year[:, :1], rng.exponential(400 / age)
    death = np.minimum(onset + rng.exponential(4, (people, 1)), rng.exponential(30, (people, 1)))
    stage = np.where(year < death, 1 + ((year > onset) ^ (rng.random(year.shape) < 0.08)), 3)
    columns = np.broadcast_arrays(np.arange(people)[:, None], age, np.minimum(year, death), stage)
    names = ["id", "age", "year", "stage"]
    return pd.DataFrame(dict(zip(names, map(np.ravel, columns), strict=True))).drop_duplicates()


def own_model(people: int) -> tuple[Any, Any]:
    """Draws from the prior of a PyMC model around `HiddenMarkov`, and that model."""
    import pymc as pm

    y = np.random.default_rng(7).normal(size=(people, 3))
    with pm.Model() as model:
        tau = pm.Dirichlet("tau", np.ones((2, 2)))
        lta.HiddenMarkov("y", [0.5, 0.5], tau, pm.Normal.dist([-1, 1]), observed=y)
        prior = pm.sample_prior_predictive(200, var_names=["tau"], random_seed=1)
    prior["posterior"] = prior["prior"]
    return prior, model


def command(*arguments: Any) -> None:
    """`ltabayes` with these arguments, less the time that Python takes to start."""
    with redirect_stdout(io.StringIO()):
        if run_command(list(map(str, arguments))) in (1, 2):
            raise RuntimeError(f"ltabayes {arguments[0]} failed")


class Meter(event.Listener):
    """CPU seconds, less numba's compiling, and the longest stretch of them without a signal."""

    def __init__(self) -> None:
        self.compiling, self.depth, self.wait = 0.0, 0, 0.0
        self.start = self.last = self.now()

    def now(self) -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime - self.compiling

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.paused = self.now()

    def on_end(self, _: Any) -> None:
        if self.depth == 1:
            self.compiling += self.now() - self.paused
        self.depth -= 1

    def tick(self, *_: Any) -> None:
        if not self.depth:
            self.wait, self.last = max(self.wait, self.now() - self.last), self.now()


def measured(line: str, names: dict[str, Any]) -> str:
    """Run a line, drawing any figure that it makes, and return its row of the table."""
    name, _, call = line.rpartition(" = ")
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, meter = kibibytes("VmRSS"), Meter()
    signal.signal(signal.SIGALRM, meter.tick)
    with (
        event.install_listener("numba:compiler_lock", meter),
        mock.patch.object(Progress, "start", autospec=True, side_effect=Progress.start) as bar,
    ):
        signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
        try:
            found = names[name] = eval(call, names)
            if isinstance(found, Figure):
                found.savefig(io.BytesIO())
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    meter.tick()
    seconds, memory = meter.last - meter.start, (kibibytes("VmHWM") - before) / 1000
    if name == "nuts":  # PyTensor compiles it, and not numba
        seconds -= found.attrs["compile_seconds"] - meter.compiling
    return (
        f"| `{line}` | {names['people']:,} | {seconds:.2f} | {memory:.0f} | {meter.wait:.1f} "
        f"| {'yes' * bar.called} |"
    )


def rows(lines: list[str], chosen: str, **known: Any) -> Iterator[str]:
    """Of the lines that match a pattern, and of those that define the names that they need."""
    used = {own for line in lines for own in re.findall(r"\w+", line)}
    names = globals() | {own: getattr(lta, own) for own in used.intersection(lta.__all__)} | known
    defining = {line.partition(" = ")[0]: line for line in lines if " = " in line}

    def run(line: str) -> Iterator[str]:
        if line.partition(" = ")[0] not in names:
            for name in compile(line.rpartition(" = ")[2], "row", "eval").co_names:
                yield from run(defining[name]) if name in defining else ()
            yield measured(line, names)

    for line in filter(re.compile(chosen).search, lines):
        yield from run(line)


def lines_of(text: str) -> list[str]:
    """The rows of `ROWS` or `PYMC_ROWS`."""
    return re.split("; |\n", text.strip())


def main() -> None:
    """Print the table, a row at a time."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everything", description=__doc__)
    parser.add_argument("--rows", default="", help="a regular expression, such as 'plot_|loo'")
    parser.add_argument("--people", type=int, nargs="+", default=[10**4, 10**5])
    parser.add_argument("--pymc", action="store_true", help="add the rows that need PyMC")
    args = parser.parse_args()
    lines = lines_of(ROWS) + lines_of(PYMC_ROWS) * args.pymc
    warnings.simplefilter("ignore")
    print("| call | people | CPU seconds | further MB | longest wait for Ctrl-C, s | bar |")
    print("| --- | --- | --- | --- | --- | --- |")
    for people in args.people:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
            for row in rows(lines, args.rows, people=people):
                print(row, flush=True)


if __name__ == "__main__":
    main()
