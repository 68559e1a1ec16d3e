"""One Gibbs fit, timed. It uses the public API alone, so that any release can run it."""

import _thread
import json
import signal
import sys
import threading
import time
import warnings
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
from memory import kibibytes  # run as a script, beside them
from panels import named_model

import ltabayes as lta


def least_ess(fit: Any) -> float:
    """The smallest bulk ESS of the entries that vary, by ArviZ."""
    posterior = fit["posterior"].to_dataset()
    ess, varies = az.ess(posterior), posterior.std(("chain", "draw")) > 0
    return float(np.nanmin([ess[name].where(varies[name]).min() for name in ess.data_vars]))


def run(model: lta.LTA, limit: float, **options: Any) -> dict[str, Any]:
    """A fit that takes over `limit` CPU seconds is interrupted, and judged by its draws so far."""
    options |= {"cores": 1, "log_likelihood": False, "progressbar": False}
    done, before = threading.Event(), time.process_time()

    def watch() -> None:
        while not done.wait(0.5):
            if time.process_time() - before > limit:
                return _thread.interrupt_main()

    threading.Thread(target=watch, daemon=True).start()
    try:
        fit = lta.sample(model, **options)
    except KeyboardInterrupt:
        return {"status": "interrupted", "seconds": limit, "ess": 0.0}
    seconds = time.process_time() - before
    done.set()
    return {
        "status": fit.attrs["status"],
        "seconds": seconds - fit.attrs["compile_seconds"],
        "ess": least_ess(fit),
        "gigabytes": kibibytes("VmHWM") * 1024 / 1e9,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    data, limit, options, *names = sys.argv[1:]
    for name in names:
        model = named_model(name, Path(data))
        few = model.with_panel(model.panel.take(np.arange(min(40, len(model.panel.frequency)))))
        lta.sample(few, draws=10, tune=20, seed=0, cores=1, progressbar=False)  # loads the kernels
        print(json.dumps(run(model, float(limit), **json.loads(options))), flush=True)
