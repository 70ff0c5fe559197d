"""Limits on threads, which Python cannot stop, and which take turns with the event loop."""

import os
import sys
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio

from consensus.agent import AgentError

MAX_ABANDONED = 32
SHORT_TURN_SECONDS = 0.0003

# By owner, when each of its abandoned threads began.
_abandoned: dict[Hashable, dict[object, float]] = {}
_reading_at_length: dict[Hashable, object] = {}  # By owner, the thread that reads a long reply.
_computing: list[float] = []  # For each thread that takes short turns, the interval to go back to.


def _start_afresh() -> None:
    _abandoned.clear()
    _reading_at_length.clear()
    while _computing:
        sys.setswitchinterval(_computing.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def short_turns() -> Iterator[None]:
    """Beside a thread that computes, each system call of the event loop waits a whole turn, by default 5 ms."""
    usual = next(iter(_computing), sys.getswitchinterval())
    _computing.append(usual)
    sys.setswitchinterval(min(usual, SHORT_TURN_SECONDS))
    try:
        yield
    finally:
        _computing.pop()
        if not _computing:
            sys.setswitchinterval(usual)


class Allowance:
    """One seat's share of threads. It follows the agent, since an app may build a council for each request."""

    def __init__(self, agent: Callable[..., Any], seat: str, timeout: float) -> None:
        self._agent, self._timeout = agent, timeout
        self.goes_alone = False  # Set it for a long reply, so that a flood of them keeps only one thread busy.
        self._owner = (id(getattr(agent, "__self__", agent)), seat)

    async def wait_for_room(self, thread: object) -> None:
        """A seat that is merely slow gets its turn. One whose threads have all outlived the timeout fails at once."""
        while len(began := list(_abandoned.get(self._owner, {}).values())) >= MAX_ABANDONED:
            if time.monotonic() - max(began) > self._timeout:
                detail = f"{len(began)} earlier calls have never returned. Give the agent's own requests a timeout"
                raise AgentError("stuck", detail, permanent=True, billed=False)
            await anyio.sleep(0.01)
        while self.goes_alone and _reading_at_length.setdefault(self._owner, thread) is not thread:
            await anyio.sleep(0.01)

    def abandon(self, thread: object, began: float) -> None:
        _abandoned.setdefault(self._owner, {})[thread] = began

    def forget(self, thread: object) -> None:
        if _reading_at_length.get(self._owner) is thread:
            _reading_at_length.pop(self._owner, None)
        threads = _abandoned.get(self._owner, {})
        if threads.pop(thread, None) is not None and not threads:
            _abandoned.pop(self._owner, None)
