import io
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ltabayes as lta
from ltabayes.cli import analysis, demo, output, select, workers
from ltabayes.cli.main import main
from ltabayes.results.report.lock import claimed

PANEL = 'survey.csv --id id --item "{item}_w{wave}"'
FIT = f"fit {PANEL} --states 2 --engine gibbs --seed 1"
signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@pytest.fixture(autouse=True)
def survey(tmp_path, monkeypatch):
    """A wide file of 300 people in the working folder."""
    panel, _ = lta.simulate(pi=demo.PI, tau=demo.TAU, delta=demo.DELTA, people=300, waves=3, seed=0)
    names = [f"{item}_w{wave}" for wave in (1, 2, 3) for item in "abcd"]
    frame = pd.DataFrame(panel.answers.reshape(300, -1), columns=names)
    frame = frame.assign(id=[f"person-{n}" for n in range(300)], sex=["f", "m"] * 150)
    frame.to_csv(tmp_path / "survey.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def run(capsys):
    """A command's exit code, and what it printed."""

    def run(command):
        try:
            code = main(shlex.split(command))
        except SystemExit as stop:
            code = stop.code
        return code, "".join(capsys.readouterr())

    return run


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def put(*names):
    for path in map(Path, names):
        path.parent.mkdir(exist_ok=True)
        path.write_text("earlier")


def test_describe_lists_columns_and_then_shows_the_panel(run):
    code, text = run("describe survey.csv")
    assert code == 0 and "300 rows, 14 columns" in text
    code, text = run(f"describe {PANEL}")
    assert code == 0 and "300 people, 3 waves, 4 items" in text


def test_fit_replaces_an_earlier_result_with_a_report_and_private_fits(run):
    put("out/effects.csv", "out/mine.txt", "out-fits/pymc.nc")
    code, text = run(f"{FIT} --group sex --out out --overwrite")
    assert code == 0 and max(map(len, text.splitlines())) <= 80
    assert "Fits hold people's answers" in text and "safe to share" in text
    assert listing("out-fits") == ["gibbs.nc"]
    shared = set(listing("out"))
    assert {"report.html", "transitions.png", "prevalence.png", "mine.txt"} <= shared
    assert "effects.csv" not in shared
    for path in Path("out").iterdir():
        assert not re.search(rb"person-\d|survey\.csv", path.read_bytes())
    tau = lta.load("out-fits/gibbs.nc")["posterior"]["tau"].sel(group="m", from_state=1)
    stay = tau.sel(to_state=1)
    assert f"{stay.mean():.2f} [{stay.quantile(0.025):.2f}, {stay.quantile(0.975):.2f}]" in text


@pytest.mark.parametrize(("fewest", "is_withheld"), [(0, False), (10, True)])
def test_fewest_decides_what_the_folder_withholds(run, undrawn, fewest, is_withheld):
    pd.read_csv("survey.csv").head(8).to_csv("survey.csv", index=False)
    for command, file in ((FIT, "prevalence"), (f"select {PANEL} --states 2", "selection")):
        text = run(f"{command} --draws 40 --out {file} --fewest {fewest}")[1]
        assert ("safe to share" in text) == is_withheld
        path = Path(file, f"{file}.csv")
        assert (not path.exists() or "withheld" in pd.read_csv(path)) == is_withheld


def test_a_short_run_is_inconclusive_and_its_printed_seed_repeats_it(run):
    code, text = run(f"fit {PANEL} --states 2 --engine gibbs --draws 20 --fits one")
    assert code == 4 and "WARNING: Not converged" in text
    assert sys.platform == "win32" or Path("one").stat().st_mode & 0o777 == 0o700
    run(f"{FIT} --draws 20 --fits two --seed {re.search(r'Seed (\d+)', text)[1]}")
    assert lta.load("one/gibbs.nc")["posterior"].equals(lta.load("two/gibbs.nc")["posterior"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --item a --states 2 --engine gibbs", "absent.csv"),
        ("fit survey.csv --item a=a_w1,a_w22 --states 2 --engine gibbs", "Did you mean 'a_w2'"),
        (f"fit {PANEL}", "--states"),
        (f"{FIT} --draws 0", "draws"),
        (f"{FIT} --backend jax", "for the pymc engine"),
        (f"{FIT} --errors sandwich", "for --engine ml"),
        (f"{FIT} --engine ml --draws 100", "does not sample"),
        (f"{FIT} --formats docx", "needs a folder"),
        (f"{FIT} --out out --formats doc", "'docx'"),
        (f"{FIT} --out out --greyscale", "pdf or svg"),
        (f"{FIT} --initial-formula 'open(sex)'", "not allowed"),
        ("report a.nc --selection survey.csv", "selection.csv"),
        ("classify a.nc", "no file a.nc"),
        ("demo --engine gibbs --seed -1", "seed"),
        ("compare survey.csv survey.csv", "None of these files is a saved fit"),
        ("compare a.nc b.nc", "no file a.nc"),
    ],
)
def test_bad_input_is_a_message_and_exit_code_2(run, command, message):
    code, text = run(command)
    assert code == 2 and message in " ".join(text.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out old", "--overwrite"),
        ("--out other", "other-fits"),
        ("--out survey.csv", "is a file"),
        ("--out survey.csv/inner", "Cannot write"),
        ("--out new --fits new/fits", "for sharing"),
        ("--out ''", "is empty"),
        ("--out new --fewest -1", "--fewest must be a whole number"),
    ],
)
def test_bad_output_paths_fail_before_sampling(run, monkeypatch, flags, message):
    put("old/report.html", "other-fits/pymc.nc")
    monkeypatch.setattr(analysis, "fits_as_they_finish", lambda *_, **__: pytest.fail("sampled"))
    code, text = run(f"{FIT} {flags}")
    assert code == 2 and message in " ".join(text.split())
    assert listing(".") == ["old", "other-fits", "survey.csv"]


@pytest.mark.parametrize(
    ("command", "busy"),
    [
        (f"{FIT} --out out", "out"),
        (f"{FIT} --out out", "out-fits"),
        (f"{FIT} --out other --fits out-fits", "out-fits"),
        ("demo --engine gibbs --out out", "out"),
        (f"select {PANEL} --out out", "out"),
        ("compare a.nc b.nc --out out", "out"),
    ],
)
def test_a_folder_in_use_is_refused_before_sampling(run, monkeypatch, command, busy):
    monkeypatch.setattr(analysis, "fits_as_they_finish", lambda *_, **__: pytest.fail("sampled"))
    monkeypatch.setattr(select, "select_states", lambda *_, **__: pytest.fail("sampled"))
    with claimed(Path(busy), [], overwrite=False):
        code, text = run(f"{command} --overwrite")
        assert listing(".") == [busy, "survey.csv"]
    assert code == 2 and f"Another run is writing to {busy}." in text


def test_a_run_holds_its_folders_until_it_ends_even_by_being_killed(run, undrawn):
    flags = shlex.split(f"{FIT} --draws 10000000 --out out --overwrite")
    with subprocess.Popen(
        [sys.executable, "-m", "ltabayes", *flags], stdout=subprocess.PIPE
    ) as first:
        try:
            next(line for line in first.stdout if line.startswith(b"Seed"))
            code, text = run(f"{FIT} --out out --overwrite")
        finally:
            first.kill()
    assert code == 2 and "Another run" in text
    put("out/.writing-1/report.html", "out-fits/.writing-2/gibbs.nc")  # as if killed while writing
    assert run(f"{FIT} --out out")[0] == 0
    assert listing("out-fits") == ["gibbs.nc"]
    assert {Path(name).suffix for name in listing("out")} == {".csv", ".html"}


def test_an_earlier_result_that_can_no_longer_be_replaced_stays_whole(run, monkeypatch, tmp_path):
    def opened_since(path, overwrite):
        raise lta.InputError(f"Cannot replace {path}.")

    put("out/report.html", "out-fits/gibbs.nc")
    monkeypatch.setattr(output, "check_destination", opened_since)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code, text = run(f"{FIT} --out out --overwrite")
    assert code == 2 and lta.load(re.search(r"Saved (.*\.nc)", text)[1])
    assert Path("out-fits/gibbs.nc").read_text() == Path("out/report.html").read_text() == "earlier"


def test_a_result_never_replaces_the_data(run):
    Path("survey.csv").rename("profiles.csv")
    code, text = run(FIT.replace("survey", "profiles") + " --out . --overwrite")
    assert code == 2 and "would replace the input" in text


def test_the_fit_is_saved_before_the_report_can_fail(run, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(analysis, "write_report", full_disk)
    code, text = run(f"{FIT} --out out")
    assert code == 1 and "error: No space left" in text
    assert lta.load("out-fits/gibbs.nc").attrs["status"] == "converged"


def test_one_engines_failure_does_not_lose_the_others_fit(run, monkeypatch, tmp_path):
    work = workers._work
    monkeypatch.setattr(
        workers, "_work", lambda e, line, _: work(e, line) if e == "gibbs" else line.close()
    )
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code, text = run(f"{FIT} --engine both --cores 1")
    assert code == 1 and "The pymc engine was killed" in text
    assert lta.load(re.search(r"Saved (.*\.nc)", text)[1]).attrs["status"] == "converged"


@pytest.mark.parametrize(("draws", "shown"), [(1000, ["gibbs"]), (20, ["gibbs", "pymc"])])
def test_the_gibbs_results_are_printed_before_pymc_ends(run, monkeypatch, capsys, draws, shown):
    sample, early = lta.sample, []

    def quick(model, engine, **options):
        if engine == "pymc":  # a second Gibbs run stands in for it
            early.append(capsys.readouterr().out)
        return sample(model, seed=len(early), draws=1000 if early else draws, progressbar=False)

    monkeypatch.setattr("ltabayes.sampling.sample.sample", quick)
    monkeypatch.setenv("FORCE_COLOR", "1")  # a progress bar must not take over standard output
    late = run(f"{FIT} --engine both --cores 1")[1]
    assert "Transitions (tau)" in early[0] and "stay at the next wave" in " ".join(early[0].split())
    assert "Verdict" not in early[0] and "Verdict" in late
    assert re.findall(r"intervals, from (\w+)", early[0] + late) == shown


def test_long_steps_show_progress_on_a_terminal_unless_told_not_to(monkeypatch, capsys, undrawn):
    monkeypatch.setenv("FORCE_COLOR", "1")  # which makes any stream a terminal
    command = shlex.split(f"{FIT} --engine ml --starts 4 --out out --overwrite")
    main(command)
    printed, progress = capsys.readouterr()
    assert all(step in progress for step in ("reading", "maximising", "tables", "report: "))
    main([*command, "--no-progress"])
    assert capsys.readouterr() == (printed, "")


def test_a_module_that_the_worker_puts_off_still_works_when_used(monkeypatch):
    monkeypatch.setitem(sys.modules, "colorsys", stand_in := workers._Unloaded("colorsys"))
    import colorsys

    assert sys.modules["colorsys"] is stand_in
    assert colorsys.rgb_to_hsv(1, 0, 0) == (0, 1, 1)


def test_output_survives_an_ascii_console(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", console)
    assert main(shlex.split(f"{FIT} --state-names 低,[b]é")) == 0
    assert rb"from [b]\xe9" in console.buffer.getvalue()


def test_counts_go_from_a_file_to_a_report(run):
    truth = {"pi": demo.PI, "tau": demo.TAU, "count_mean": [[2.0], [12.0]]}
    panel, _ = lta.simulate(**truth, people=300, waves=3, seed=0)
    pd.DataFrame(panel.counts[..., 0], columns=["y1", "y2", "y3"]).to_csv("y.csv", index=False)
    command = "fit y.csv --counts y=y1:y3 --states 2 --engine gibbs --seed 1"
    assert run(f"{command} --count-family poisson --out out")[0] == 0
    means = pd.read_csv("out/profiles.csv").query("level == 'mean'")
    assert (abs(means["mean"] - [2, 12]) < 4 * means["sd"]).all()


def test_modes_lists_two_equal_rivals_and_a_fit_starts_in_either(run):
    truth = {"pi": [0.5, 0.5], "tau": [[0.9, 0.1], [0.1, 0.9]], "people": 60, "waves": 2}
    delta = [[[0.92, 0.08]] * 3, [[0.08, 0.92]] * 3]
    one, other = (lta.simulate(**truth, delta=delta, seed=seed)[0].answers for seed in (1, 2))
    # Two states can follow either of two traits, which every person's twin has exchanged.
    answers = np.vstack([np.dstack([one, other]), np.dstack([other, one])]).reshape(120, -1)
    columns = [item + wave for wave in "12" for item in "abcdef"]
    pd.DataFrame(answers, columns=columns).to_csv("traits.csv", index=False)
    flags = 'traits.csv --item "{item}{wave}" --states 2 --seed 1'
    code, text = run(f"modes {flags}")
    shares, errors = np.array(re.findall(r"mode \d .* (\S+)% +(\S+)%", text), float).T
    assert code == 0 and len(shares) == 2 and (abs(shares - 50) <= 4 * (errors + 0.05)).all()

    follows_a = set()
    for mode in (1, 2):
        assert run(f"fit {flags} --engine gibbs --draws 200 --mode {mode} --fits {mode}")[0] == 4
        yes = lta.load(f"{mode}/gibbs.nc")["posterior"]["delta"].sel(response="a=1")
        follows_a.add(np.ptp(yes.mean(["chain", "draw"]).data) > 0.5)
    assert follows_a == {False, True}
    code, text = run(f"fit {flags} --engine gibbs --mode 3")
    assert code == 2 and "--mode must be" in text


def test_select_finds_two_states(run):
    code, text = run(f"select {PANEL} --states 1-2 --seed 1 --out out")
    assert code == 0 and "BIC prefers 2 states. LOO prefers 2." in text
    table = pd.read_csv("out/selection.csv")
    assert list(table["parameters"]) == [4, 11]
    assert f"{table['marginal_likelihood'][1]:,.1f}" in text
    assert Path("out/selection.png").read_bytes().startswith(b"\x89PNG")


ML = f"fit {PANEL} --states 2 --engine ml --seed 1"


def test_maximum_likelihood_is_saved_and_reported_again_under_new_names(run):
    code, text = run(f"{ML} --errors sandwich --initial-formula sex --label a=Sad --fits fits")
    fit = lta.load("fits/ml.nc")
    assert code == 0 and f"Log-likelihood {fit.log_likelihood:,.3f}" in text
    assert fit.attrs["errors"] == "sandwich" and not re.search("(?i)posterior|prior", text)
    assert run(f"select {PANEL} --states 1-2 --engine ml --replicates 19 --out out")[0] == 0
    assert list(pd.read_csv("out/selection.csv")["blrt_p"].dropna()) == [0.05]
    run(f"{ML} --fits null")
    code, text = run(
        "report fits/ml.nc --order 2,1 --state-names high,low --selection out/selection.csv "
        "--contrast prevalence:sex --test sex=null/ml.nc --out out --formats docx"
    )
    assert code == 0 and "safe to share" in text
    assert {"report-tables.docx", "enumeration.png", "contrasts.csv"} <= set(listing("out"))
    moves = pd.read_csv("out/transitions.csv").set_index(["from_state", "to_state"])["mean"]
    assert moves["low", "high"] == pytest.approx(fit.values["tau"][0, 1])
    gain = 2 * (fit.log_likelihood - lta.load("null/ml.nc").log_likelihood)
    assert pd.read_csv("out/tests.csv")["statistic"].item() == pytest.approx(gain, abs=1e-3)
    assert "Sad: 1" in Path("out/report.html").read_text(encoding="utf-8")


def test_report_gives_two_runs_the_same_new_names(run):
    model = lta.LTA(lta.read_panel("survey.csv", id="id", items="{item}_w{wave}"), 2)
    lta.save(lta.sample(model, seed=1), "one.nc")
    lta.save(lta.name_states(lta.sample(model, seed=2), order=[2, 1]), "other.nc")
    code, text = run("report one.nc other.nc --state-names low,high")
    assert (
        code == 0 and "Verdict: agree" in text and 'stickiest is "high"' in " ".join(text.split())
    )


def test_classify_exports_by_id_and_never_into_a_folder_for_sharing(run):
    run(f"{ML} --fits out-fits")
    assert run("classify out-fits/ml.nc --state-names low,high")[0] == 0
    people = pd.read_csv("out-fits/ml-people.csv").set_index(["id", "wave"])
    expected = lta.classify(lta.load("out-fits/ml.nc"))
    np.testing.assert_allclose(people["p_high"], expected["p_2"])
    assert sys.platform == "win32" or Path("out-fits/ml-people.csv").stat().st_mode & 0o077 == 0
    assert run("classify out-fits/ml.nc --wide --to later/wide.csv")[0] == 0
    wide = pd.read_csv("later/wide.csv").set_index("id")
    np.testing.assert_allclose(wide["p_2_3"], people["p_high"].xs(3, level="wave")[wide.index])

    put("old/report.html", "old/profiles.csv")
    for folder in ("out", "old", "old/inner", "later/../old"):
        code, text = run(f"classify out-fits/ml.nc --to {folder}/people.csv")
        assert code == 2 and "for sharing" in " ".join(text.split())
    text = run(f"select {PANEL} --states 1 --engine ml --out later")[1]
    assert "safe to share" not in text and "wide.csv" in text


def test_compare_models_tests_them_and_withholds_what_a_rare_level_adds(run):
    frame = pd.read_csv("survey.csv")
    frame.assign(rare=["yes"] * 3 + ["no"] * 297).to_csv("survey.csv", index=False)
    for name, flags in {"a": "", "b": "--transitions by-wave", "c": "--group rare"}.items():
        run(f"{ML} {flags} --fits {name}")
    a, b = (lta.load(f"{name}/ml.nc") for name in "ab")
    code, text = run("compare-models free=b/ml.nc same=a/ml.nc --test --out out")
    assert code == 0 and "BIC prefers same." in text and "models-lines.png" in listing("out")
    test = pd.read_csv("out/models-tests.csv").iloc[0]
    expected = stats.chi2.sf(2 * (b.log_likelihood - a.log_likelihood), 2)
    assert test["df"] == 2 and test["p_value"] == pytest.approx(expected, abs=1e-3)

    run("compare-models a/ml.nc c/ml.nc --out out --overwrite")
    assert listing("out") == ["models.csv", "models.png"]
    assert pd.read_csv("out/models.csv")["log_likelihood"].isna().all()
    code, text = run("compare a/ml.nc b/ml.nc")
    assert code == 2 and "compare-models" in text


def test_compare_tells_its_verdicts_apart(run):
    model = lta.LTA(lta.read_panel("survey.csv", id="id", items="{item}_w{wave}"), 2)
    fit, other = (lta.sample(model, seed=seed) for seed in (1, 2))
    lta.save(fit, "a/gibbs.nc")
    lta.save(other, "b/gibbs.nc")
    code, text = run("compare a/gibbs.nc b/gibbs.nc --alpha 1e-4")
    assert code == 0 and "Verdict: agree" in text

    draws = other["posterior"].to_dataset().rename(tau="Gamma")
    shifted = draws.assign(Gamma=0.95 * draws["Gamma"] + 0.025)
    for name, posterior in {"shifted": shifted, "short": draws.isel(draw=slice(20))}.items():
        xr.DataTree.from_dict({"posterior": posterior}).to_netcdf(f"{name}.nc", engine="h5netcdf")
    assert run("compare a/gibbs.nc shifted.nc --rename tau=Gamma")[0] == 3
    assert run("compare short.nc a/gibbs.nc --rename tau=Gamma")[0] == 4
    code, text = run("compare a/gibbs.nc shifted.nc")
    assert code == 2 and "--rename" in text

    for chain in range(4):  # as Stan writes them, with the first index running fastest
        columns = {
            ".".join([name, *(str(i + 1) for i in index)]): draws[name].to_numpy()[chain, :, *index]
            for name in draws
            for index in sorted(np.ndindex(draws[name].shape[2:]), key=lambda i: i[::-1])
        }
        pd.DataFrame({"lp__": 0.0, **columns}).to_csv(f"{chain}.csv", index=False)
    assert run("compare a/gibbs.nc 0.csv 1.csv 2.csv 3.csv --rename tau=Gamma --alpha 1e-4")[0] == 0


@pytest.mark.slow
def test_demo_recovers_the_truth_whether_or_not_the_engines_overlap(run):
    code, text = run("demo --out together")
    assert code == 0 and "Verdict: agree" in text
    assert "The samplers agree" in Path("together/report.html").read_text(encoding="utf-8")
    assert re.search(r"tau\[low, high\] +0\.200 +0\.\d+ \[.*\] +0\.\d+ \[", text)
    assert run("demo --cores 1 --fits apart")[0] == 0
    for name in ("gibbs.nc", "pymc.nc"):
        together, apart = (lta.load(Path(f, name))["posterior"] for f in ("together-fits", "apart"))
        assert together.equals(apart)
        tau = together["tau"]
        assert (abs(tau.mean(["chain", "draw"]) - demo.TAU) < 4 * tau.std(["chain", "draw"])).all()


def test_marijuana_demo_names_the_states(run, shared, monkeypatch):
    monkeypatch.setenv("LTABAYES_DATA", str(shared / "data"))
    code, text = run("demo marijuana --engine gibbs")
    assert code == 0
    assert 'most volatile is "occasional". No one state is clearly the stickiest.' in " ".join(
        text.split()
    )


# Presses Ctrl-C once the chains have drawn, however slow the machine.
PRESS_WHILE_DRAWING = """
import os, signal, sys
from ltabayes.cli import main, workers
receive = workers._receive
def press(line, engine):
    message = receive(line, engine)
    if isinstance(message, tuple) and message[0]:
        workers._receive = receive
        os.kill(os.getpid(), signal.SIGINT)
    return message
workers._receive = press
main.main(sys.argv[1:])
"""


@signals
def test_ctrl_c_keeps_the_draws_and_spares_the_earlier_result(tmp_path):
    put("out/report.html", "out-fits/gibbs.nc")
    flags = shlex.split(f"{FIT} --draws 1000000 --out out --overwrite")
    command, environment = [sys.executable, "-c", PRESS_WHILE_DRAWING, *flags], os.environ.copy()
    environment["TMPDIR"] = str(tmp_path)
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (130, "Interrupted.\n")
    kept = lta.load(re.search(r"Saved (.*\.nc)", result.stdout)[1])
    assert kept.attrs["status"] == "interrupted" and 0 < kept["posterior"].sizes["draw"] < 1000000
    assert Path("out-fits/gibbs.nc").read_text() == Path("out/report.html").read_text() == "earlier"
    assert (listing("out"), listing("out-fits")) == (["report.html"], ["gibbs.nc"])


# Presses Ctrl-C while the second model is being fitted, which would never end.
PRESS_WHILE_SELECTING = """
import os, signal, sys, time
from ltabayes.cli import main
from ltabayes.results.checks import selection
assess = selection.assess
def press(plan, numbered):
    if numbered[0]:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1000)
    return assess(plan, numbered)
selection.assess = press
main.main(sys.argv[1:])
"""


@signals
def test_ctrl_c_keeps_the_finished_rows_of_select():
    flags = shlex.split(f"select {PANEL} --states 1-3 --engine ml --out out")
    command = [sys.executable, "-c", PRESS_WHILE_SELECTING, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 130 and "only what was finished" in result.stdout
    assert list(pd.read_csv("out/selection.csv")["states"]) == [1]


@pytest.mark.slow
def test_select_gives_the_same_table_from_several_processes(run):
    command = f"select {PANEL} --states 1-2 --engine ml --replicates 19 --seed 1"
    assert run(f"{command} --jobs 2") == run(command)


@signals
@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_the_compilers(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "start_new_session": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "ltabayes", "demo"], **options) as process:
        next(line for line in process.stdout if line.startswith("Seed"))
        time.sleep(2)
        os.killpg(process.pid, signal.SIGINT)
        pressed = time.monotonic()
        errors = process.stderr.read()  # ends only when the worker has gone too
    assert time.monotonic() - pressed < 2
    assert (process.returncode, errors) == (130, "Interrupted.\n")
