"""Engines that run side by side, and hand over their draws so far when they are told to stop.

numba's compiler holds the GIL, so the second engine gets a process of its own. An engine's draws
depend on its seed alone, wherever it runs.
"""

from __future__ import annotations

import gc
import importlib
import multiprocessing
import signal
import sys
import threading
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ltabayes.cli.interrupts import POLL_SECONDS, CtrlC
from ltabayes.data.errors import InputError
from ltabayes.progress import progress_bar

if TYPE_CHECKING:
    import xarray as xr

    from ltabayes.spec.model import LTA

OBJECTS_PER_COLLECTION = 200_000
"""Imports and compilers make many lasting objects, which Python would look over too often."""
CACHE_BYTES = 100_000_000


@dataclass(frozen=True)
class Workers:
    """A line to each engine's worker, and whether they may run at the same time."""

    lines: dict[str, Connection]
    overlap: bool


@contextmanager
def started(args: Namespace) -> Iterator[Workers]:
    """Workers for the engines that the flags choose, waiting for a model."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    engines = ("gibbs", "pymc") if args.engine == "both" else (args.engine,)
    overlap = args.cores != 1
    spawn = multiprocessing.get_context("spawn")  # the one method that every system has
    lines: dict[str, Any] = {}
    processes = []
    try:
        for engine in engines:
            lines[engine], theirs = spawn.Pipe()
            if overlap and len(lines) > 1:
                processes.append(spawn.Process(target=_work_apart, args=(engine, theirs)))
                processes[-1].start()
                theirs.close()
            else:
                arguments = engine, theirs, overlap and len(engines) > 1
                threading.Thread(target=_work, args=arguments, daemon=True).start()
        yield Workers(lines, overlap)
    finally:
        for process in processes:
            process.kill()
            process.join()
        for line in lines.values():
            line.close()


class _Unloaded(ModuleType):
    """Stands in for a module until it is used. `import` alone would set off a `LazyLoader`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def _work_apart(engine: str, line: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says when to stop
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # This process is ours alone. nutpie takes seconds to import ArviZ, for a trace we never want.
    sys.modules["arviz"] = _Unloaded("arviz")
    importlib.import_module("ltabayes.models.nuts.chains")
    import jax
    import pytensor

    from ltabayes.comparisons.convergence import ConvergenceWarning

    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", f"{pytensor.config.compiledir}/jax")
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
    warnings.simplefilter("ignore", ConvergenceWarning)  # the parent prints the fit's status
    _work(engine, line)


def _work(engine: str, line: Connection, has_help: bool = False) -> None:
    """Receive a model and options. Send (done, planned) now and then, and last a fit or error."""

    def report(done: int, planned: int) -> None:
        if line.poll():
            raise KeyboardInterrupt  # `sample` then returns the draws so far
        line.send((done, planned))

    with line, suppress(EOFError, OSError, KeyboardInterrupt):  # nobody listens, or no draws yet
        model, options = line.recv()
        try:
            from ltabayes.sampling.sample import sample

            if has_help:
                _compile_sweep(model)
            line.send(sample(model, engine, **options, log_likelihood=False, progressbar=report))
        except InputError as error:
            line.send(error)
        except Exception:
            line.send(RuntimeError(f"The {engine} engine failed.\n{traceback.format_exc()}"))


def _compile_sweep(model: LTA) -> None:
    """The Gibbs engine's own kernels come first, as the other process compiles the search's."""
    import numpy as np

    from ltabayes.exact.likelihood import Likelihood
    from ltabayes.gibbs.sweep import Sweep

    Sweep(Likelihood(model.take(np.arange(1))), np.random.default_rng(0), marginal=True)


def fits_as_they_finish(
    workers: Workers,
    model: LTA,
    options: Mapping[str, Mapping[str, Any]],
    ctrl_c: CtrlC,
    *,
    progress: bool,
) -> Iterator[tuple[str, xr.DataTree]]:
    """Each engine and its fit. After Ctrl-C, the fits of those that had begun to draw.

    If an engine fails, the others still finish before its error is raised.
    """
    lines, overlap = workers.lines, workers.overlap
    waiting, drawing, errors = list(lines), set(), []
    running: dict[Any, str] = {}
    stopping = False
    with progress_bar(progress) as bar:
        tasks = {engine: bar.add_task(f"{engine}: starting", total=None) for engine in lines}
        while running or waiting:
            if ctrl_c.pressed and not stopping:
                stopping, waiting = True, []
                running = {line: engine for line, engine in running.items() if engine in drawing}
                for line in running:
                    with suppress(OSError):  # it has just finished
                        line.send("stop")
            elif waiting and (overlap or not running):
                engine = waiting.pop(0)
                running[lines[engine]] = engine
                # A worker listens only when its libraries are loaded, and Ctrl-C cannot wait.
                job = model, options[engine]
                threading.Thread(target=_offer, args=(lines[engine], job), daemon=True).start()
            for ready in wait(list(running), POLL_SECONDS):
                engine = running[ready]
                message = _receive(lines[engine], engine)
                if isinstance(message, tuple):
                    done, planned = message
                    drawing |= {engine} if done else set()
                    stage = f"{engine}: {'sampling' if done else 'warming up'}"
                    bar.update(tasks[engine], description=stage, completed=done, total=planned)
                    continue
                del running[ready]
                bar.remove_task(tasks[engine])
                if isinstance(message, Exception):
                    errors.append(message)
                else:
                    bar.stop()  # or it would catch what the caller prints
                    yield engine, message
                    bar.start()
    if errors and not stopping:
        raise errors[0]


def _offer(line: Connection, job: object) -> None:
    with suppress(OSError):  # `_receive` reports a worker that is gone
        line.send(job)


def _receive(line: Connection, engine: str) -> Any:
    try:
        return line.recv()
    except (EOFError, OSError):
        return ChildProcessError(f"The {engine} engine was killed, perhaps for lack of memory.")
