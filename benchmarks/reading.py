"""CPU seconds to read a million rows, beside pandas: ``python -m benchmarks.reading``."""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ltabayes as lta

ROWS = 1_000_000


def main() -> None:
    rng = np.random.default_rng(0)
    row = np.arange(ROWS)
    numbers = {f"y{at}": rng.integers(1, 5, ROWS) for at in range(5)}
    words = {f"y{at}": rng.choice(["No", "Yes"], ROWS) for at in range(5)}
    long = pd.DataFrame({"id": row // 5, "t": row % 5, **numbers}).sample(frac=1, random_state=0)
    wide = pd.DataFrame({"id": row, **words})
    cases = {
        "Long, shuffled, 5 numeric items": (long, {"wave": "t", "items": "y0:y4"}),
        "Wide, 5 waves of a text item": (wide, {"items": "y{wave}"}),
        "Wide, with a 17-digit covariate": (
            wide.assign(x=rng.normal(size=ROWS)),
            {"items": "y{wave}", "covariates": "x"},
        ),
    }
    print("| CSV file | `pandas.read_csv` | `read_panel` |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "survey.csv"
        for title, (frame, options) in cases.items():
            frame.to_csv(path, index=False)
            readers = partial(pd.read_csv, path), partial(lta.read_panel, path, id="id", **options)
            times = [min(timeit.repeat(r, timer=time.process_time, number=1)) for r in readers]
            print(f"| {title} | {times[0]:.2f} s | {times[1]:.2f} s |")


if __name__ == "__main__":
    main()
