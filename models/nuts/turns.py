"""Sharing a few cores evenly among chains that each have a thread, and resting them on request."""

import threading
from collections.abc import Sequence
from typing import Protocol

REST = -1
"""A goal that every chain has reached, even one that has not begun."""


class Taker(Protocol):
    """A chain, which has `stored` so many draws."""

    stored: int


class Turns:
    """Lets `cores` chains compute at a time, those that are furthest behind first."""

    def __init__(self, cores: int) -> None:
        self.goal, self.closed = REST, False
        self._idle = cores
        self._waiting: set[Taker] = set()
        self._changed = threading.Condition()

    def run_until(self, goal: int) -> None:
        """Let every chain go on until it has stored this many draws, warm-up included."""
        with self._changed:
            self.goal = goal
            self._changed.notify_all()

    def close(self) -> None:
        """Hold no chain back any more."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def queue(self, chain: Taker, has_core: bool) -> None:
        """Hand back a chain's core, and return when it has one again."""

        def is_next() -> bool:
            behind = min(other.stored for other in self._waiting)
            return self._idle > 0 and chain.stored == behind and behind < self.goal

        with self._changed:
            self._idle += has_core
            self._waiting.add(chain)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.closed or is_next())
            self._waiting.remove(chain)
            self._idle -= 1
            self._changed.notify_all()

    def wait(self, chains: Sequence[Taker], seconds: float) -> bool:
        """Whether all chains reach the goal within this time."""
        with self._changed:
            return self._changed.wait_for(
                lambda: all(chain.stored >= self.goal for chain in chains), seconds
            )
