"""The Stan baseline: compiled by CmdStan, and run on a base model."""

import logging
import os
import re
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cmdstanpy

from ltabayes import LTA
from ltabayes.data.histories import distinct_rows
from ltabayes.spec.values import check_values
from ltabayes.spec.variables import Values

SOURCES = Path(__file__).parent / "baselines"
BUILD = Path(tempfile.gettempdir(), "ltabayes-stan")
cmdstanpy.utils.get_logger().setLevel(logging.ERROR)


@dataclass(frozen=True)
class StanRun:
    """Unaligned draws (chain, draw, ...), the CPU seconds that they took, and CmdStan's files."""

    values: Values
    cpu_seconds: float
    warm_up_share: float
    files: list[str]


def cpu_time() -> float:
    """CPU seconds used by this process and its finished children."""
    return time.process_time() + os.times().children_user + os.times().children_system


def compile_program() -> cmdstanpy.CmdStanModel:
    """Compile tuned.stan, unless that has been done."""
    shutil.copytree(SOURCES, BUILD, dirs_exist_ok=True)
    return cmdstanpy.CmdStanModel(
        stan_file=BUILD / "tuned.stan",
        stanc_options={"include-paths": [str(BUILD)], "O1": True},
        cpp_options={"STAN_NO_RANGE_CHECKS": True},
    )


def stan_data(model: LTA) -> dict[str, Any]:
    """The data block of common.stan."""
    answers = model.panel.answers[model.histories.rows]
    patterns, waves, items = answers.shape
    flat = answers.reshape(-1, items)
    example, symbol = distinct_rows(flat)
    return {
        "n_states": model.states,
        "n_waves": waves,
        "n_items": items,
        "n_levels": len(model.panel.items[0].levels),
        "n_symbols": len(example),
        "n_patterns": patterns,
        "answers": flat[example] + 1,
        "symbol": symbol.reshape(patterns, waves).T + 1,
        "frequency": model.histories.frequency,
    }


def stan_draws(
    model: LTA,
    *,
    starts: list[Values] | None = None,
    **options: Any,
) -> StanRun:
    """Run a chain from each start, or four. `options` go to CmdStanPy's ``sample``."""
    compiled, shape = compile_program(), (model.states, len(model.panel.items), -1)
    inits: Any = starts and [
        {"initial": start["pi"], "tau": start["tau"], "delta": start["delta"].reshape(shape)}
        for start in starts
    ]
    before = cpu_time()
    run = compiled.sample(
        stan_data(model),
        chains=len(starts) if starts else 4,
        inits=inits,
        show_progress=False,
        **options,
    )
    seconds = cpu_time() - before
    names = {"pi": "initial", "tau": "tau", "delta": "delta"}
    draws = run.draws_xr(list(names.values()))
    values = check_values(model, {ours: draws[theirs] for ours, theirs in names.items()}, leading=2)
    text = "".join(Path(file).read_text() for file in run.csv_files)
    warm_up, total = (
        sum(map(float, re.findall(rf"([\d.]+) seconds \({part}\)", text)))
        for part in ("Warm-up", "Total")
    )
    return StanRun(values, seconds, warm_up / total, run.csv_files)
