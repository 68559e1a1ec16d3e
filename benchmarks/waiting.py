"""Waiting time: seconds on the clock for `ltabayes demo`, with empty and with warm caches."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.versions import interpreter, released_python


def demo_seconds(python: Path | str) -> tuple[float, float]:
    """The first run, and the best of the next three."""
    seconds = []
    with tempfile.TemporaryDirectory() as caches:
        environment = os.environ | {
            "NUMBA_CACHE_DIR": f"{caches}/numba",
            "PYTENSOR_FLAGS": f"base_compiledir={caches}/pytensor",
        }
        for _ in range(4):
            started, command = time.perf_counter(), [*interpreter(python), "-m", "ltabayes", "demo"]
            subprocess.run(command, env=environment, cwd=caches, check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
    return seconds[0], min(seconds[1:])


def rows() -> Iterator[str]:
    """The lines of a Markdown table."""
    yield "| `ltabayes demo` | seconds | the release's | ratio |"
    yield "| --- | --- | --- | --- |"
    times = zip(demo_seconds(sys.executable), demo_seconds(released_python()), strict=True)
    for caches, (ours, theirs) in zip(("empty", "warm"), times, strict=True):
        yield f"| {caches} caches | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} |"
