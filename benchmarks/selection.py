"""CPU seconds of `select_states` on LSAY: ``python benchmarks/selection.py FOLDER [ENGINE]``.

It uses the public API alone, so that any release can run it.
"""

import sys
import time
from pathlib import Path

from panels import named_model  # run as a script, beside it

import ltabayes as lta

SEEDS = (1, 2, 3)

if __name__ == "__main__":
    folder, engine = [*sys.argv[1:], "gibbs"][:2]
    panel = named_model("lsay_1", Path(folder)).panel
    token = {"sampling": {"draws": 120, "tune": 10}} if engine == "gibbs" else {}
    lta.select_states(panel, 6, engine=engine, seed=1, **token)  # so that compiling does not count
    for seed in SEEDS:
        started = time.process_time()
        table = lta.select_states(panel, 6, engine=engine, seed=seed)
        seconds = time.process_time() - started
        print(f"seed {seed}: {seconds:.1f} CPU seconds;", ", ".join(table["status"]))
