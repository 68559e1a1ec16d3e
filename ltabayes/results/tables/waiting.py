"""A progress bar for a table that turns out to be slow."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

from ltabayes.results.tables.sharing import RULE
from ltabayes.sampling.progress import progress_bar

PATIENCE = 1.0
"""The seconds before a bar appears. Most tables are done by then."""


def watched[T](steps: Iterable[T], total: int, task: str) -> Iterator[T]:
    """The steps, with a bar if they take long. With no `task` there is none.

    Nor is there within a report, whose caller decides what is shown.
    """
    steps, deadline = iter(steps), time.monotonic() + PATIENCE
    for done, step in enumerate(steps):
        if task and not RULE.get() and time.monotonic() >= deadline:
            with progress_bar(True) as bar:
                yield from bar.track(chain([step], steps), total, done, description=task)
            return
        yield step
