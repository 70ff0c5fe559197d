"""Threads that a cancelled call leaves behind. Python cannot stop one, so a seat may have only so many."""

import os
import time
from collections.abc import Callable, Hashable
from typing import Any

import anyio

from consensus.agent import AgentError

MAX_ABANDONED = 32

# By owner, when each of its abandoned threads began.
_abandoned: dict[Hashable, dict[object, float]] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandoned.clear)


class Allowance:
    """One seat's share of abandoned threads. It follows the agent, since an app may build a council per request."""

    def __init__(self, agent: Callable[..., Any], seat: str, timeout: float) -> None:
        self._agent, self._timeout = agent, timeout
        self._owner = (id(getattr(agent, "__self__", agent)), seat)

    async def wait_for_room(self) -> None:
        """A seat that is merely slow gets its turn. One whose threads have all outlived the timeout fails at once."""
        while len(began := list(_abandoned.get(self._owner, {}).values())) >= MAX_ABANDONED:
            if time.monotonic() - max(began) > self._timeout:
                detail = f"{len(began)} earlier calls have never returned. Give the agent's own requests a timeout"
                raise AgentError("stuck", detail, permanent=True, billed=False)
            await anyio.sleep(0.01)

    def abandon(self, thread: object, began: float) -> None:
        _abandoned.setdefault(self._owner, {})[thread] = began

    def forget(self, thread: object) -> None:
        threads = _abandoned.get(self._owner, {})
        if threads.pop(thread, None) is not None and not threads:
            _abandoned.pop(self._owner, None)
