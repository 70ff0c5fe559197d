"""Limits on threads, which Python cannot stop, and a note of those that keep the processor busy."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import anyio

from consensus.agent import AgentError
from consensus.forks import at_fork, delaying_forks

MAX_THREADS = 32
LOOK_AGAIN_SECONDS = 0.05


@dataclass(slots=True)
class _Places:
    """One owner's threads, and the calls that wait for one."""

    taken: dict[object, float] = field(default_factory=dict)  # When each thread began.
    abandoned: set[object] = field(default_factory=set)
    waiting: OrderedDict[object, Callable[[], None]] = field(default_factory=OrderedDict)  # What wakes each.


_places: dict[Hashable, _Places] = {}
_lock = threading.RLock()  # The garbage collector may close a waiting call while its thread holds this.
_computing: set[int] = set()  # The ids of threads.


def _start_afresh() -> None:
    global _lock
    _lock = threading.RLock()
    _places.clear()
    _computing.clear()


at_fork(in_child=_start_afresh)


@contextmanager
def computing() -> Iterator[None]:
    """Note that this thread keeps the processor busy, as by validating with pydantic."""
    thread = threading.get_ident()
    _computing.add(thread)
    try:
        with delaying_forks():
            yield
    finally:
        _computing.discard(thread)


def is_any_computing() -> bool:
    """If so, each system call of the event loop may wait a whole turn for the interpreter, by default 5 ms."""
    return bool(_computing)


class Allowance:
    """One seat's share of threads. It follows the agent, since an app may build a council for each request.

    A call that hangs looks like one that is slow until it is too late, so every thread counts from its start.
    """

    def __init__(
        self, agent: object, name: Hashable, timeout: float, on_queue: Callable[[bool], None], most: int | None = None
    ) -> None:
        self._timeout = timeout
        self._on_queue = on_queue
        self._most = most or MAX_THREADS
        instance = getattr(agent, "__self__", agent)  # A bound method is a new object each time.
        self._owner = (id(instance), name)

    async def wait_for_room(self, thread: object, call_on_loop: Callable[..., None]) -> None:
        """The wait is no part of a call's timeout. Whether or not this returns, `abandon` or `forget` must follow."""
        with _lock:
            places = _places.setdefault(self._owner, _Places())
            if len(places.taken) < self._most:
                places.taken[thread] = time.monotonic()
                return
            admitted = anyio.Event()
            places.waiting[thread] = partial(call_on_loop, admitted.set)
        self._on_queue(True)
        while thread not in places.taken:
            with anyio.move_on_after(self._seconds_until_stuck(places)):
                await admitted.wait()
        self._on_queue(False)

    def _seconds_until_stuck(self, places: _Places) -> float:
        """A seat that is merely slow gets its turn. One whose threads have all outlived the timeout fails."""
        with _lock:
            left = max(places.taken.values()) + self._timeout - time.monotonic()
            if left <= 0 and len(places.abandoned) >= self._most:
                detail = f"{self._most} earlier calls have never returned. Give the agent's own requests a timeout"
                raise AgentError("stuck", detail, permanent=True, billed=False)
        return max(left, LOOK_AGAIN_SECONDS)

    def abandon(self, thread: object) -> None:
        """Nobody waits for it any longer, but it keeps its place until it ends."""
        with _lock:
            places = _places.get(self._owner)
            if places is not None and thread in places.taken:
                places.abandoned.add(thread)

    def forget(self, thread: object) -> None:
        """Its place goes to the call that has waited longest."""
        with _lock:
            places = _places.get(self._owner)
            if places is None:
                return
            places.waiting.pop(thread, None)
            places.abandoned.discard(thread)
            had_a_place = places.taken.pop(thread, None) is not None
            if had_a_place and places.waiting:
                heir, admit = places.waiting.popitem(last=False)
                places.taken[heir] = time.monotonic()
                admit()
            if not places.taken:
                del _places[self._owner]
