"""Progress bars, on standard error and only where somebody is watching."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import chain

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

PATIENCE = 1.0
"""The seconds before a bar appears for work that is usually quick."""
_OUTERMOST = threading.Lock()
"""One task at a time has the display, so one that is told to be quiet silences its steps too."""


@contextmanager
def progress_bar(enabled: bool, patience: float = 0.0) -> Iterator[Progress]:
    """A bar with the time spent and the time left, which vanishes when its work is done."""
    with ExitStack() as stack:
        if is_outermost := _OUTERMOST.acquire(blocking=False):
            stack.callback(_OUTERMOST.release)
        console = Console(stderr=True)
        # In a notebook without ipywidgets, Rich shows a warning in place of the bar.
        is_watched = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
        is_wanted = enabled and is_outermost and not os.environ.get("LTABAYES_NO_PROGRESS")
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not (is_wanted and is_watched),
        )
        stack.callback(bar.stop)
        if patience and not bar.disable:
            (timer := threading.Timer(patience, bar.start)).start()
            stack.callback(timer.join)
            stack.callback(timer.cancel)
        else:
            bar.start()
        yield bar


@contextmanager
def working(task: str, enabled: bool = True, patience: float = PATIENCE) -> Iterator[None]:
    """Show a task of unknown length, and its time so far. The block must print nothing."""
    with progress_bar(enabled, patience) as bar:
        bar.add_task(task, total=None)
        yield


def watched[T](steps: Iterable[T], total: int, task: str) -> Iterator[T]:
    """The steps, with a bar if they take long. With no `task` there is none."""
    steps, deadline = iter(steps), time.monotonic() + PATIENCE
    for done, step in enumerate(steps):
        if task and time.monotonic() >= deadline:
            with progress_bar(True) as bar:
                yield from bar.track(chain([step], steps), total, done, description=task)
            return
        yield step
