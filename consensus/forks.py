"""A child has only the thread that forked. Whatever lock another thread held then stays locked in it for good."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

IMPORT_SECONDS = 10.0
POLL_SECONDS = 0.001


def _nothing() -> None:
    pass


def at_fork(
    *,
    before: Callable[[], object] = _nothing,
    in_parent: Callable[[], object] = _nothing,
    in_child: Callable[[], object] = _nothing,
) -> None:
    if hasattr(os, "register_at_fork"):  # Windows has no fork.
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def fork_safe_lock() -> "threading.RLock":
    """A lock that every fork waits for. Hold it only for work that is sure to end, and that takes no other of ours."""
    lock = threading.RLock()
    at_fork(before=lock.acquire, in_parent=lock.release, in_child=lock.release)
    return lock


_door = threading.RLock()  # A fork holds it, so that no more work begins while it waits.
_waited_for: dict[int, float] = {}  # By the id of each thread, until when.


@contextmanager
def delaying_forks(seconds: float = 1.0) -> Iterator[None]:
    """Another thread's fork waits for this work, but only during its first `seconds`, since it may never end.

    It is for work that takes others' locks: an import does, and so does pydantic when it first uses a feature.
    """
    thread = threading.get_ident()
    if thread in _waited_for:
        yield
        return
    with _door:
        _waited_for[thread] = time.monotonic() + seconds
    try:
        yield
    finally:
        _waited_for.pop(thread, None)


@contextmanager
def letting_forks_pass() -> Iterator[None]:
    """A pause within `delaying_forks`, for the app's own code. That may be waiting for the very thread that forks."""
    thread = threading.get_ident()
    until = _waited_for.pop(thread, None)
    try:
        yield
    finally:
        if until is not None:
            with _door:
                _waited_for[thread] = until


def _wait_for_others() -> None:
    _door.acquire()
    for thread, until in _waited_for.copy().items():
        if thread == threading.get_ident():
            continue
        while thread in _waited_for and time.monotonic() < until:
            time.sleep(POLL_SECONDS)


def _forget_others() -> None:
    _waited_for.clear()
    _door.release()


# Hooks run in the reverse order of their registration, so a fork has all our other locks before it shuts the door.
at_fork(before=_wait_for_others, in_parent=_door.release, in_child=_forget_others)


def _own_classes() -> Iterator[type]:
    for name, module in sys.modules.copy().items():
        if name.startswith("consensus.") and module is not None:
            yield from (it for it in vars(module).values() if isinstance(it, type) and it.__module__ == name)


def _unlock_cached_properties() -> None:
    """In Python 3.11 each has one lock for all the instances of its class, held while a value is worked out."""
    for owner in _own_classes():
        for attribute in vars(owner).values():
            if isinstance(attribute, cached_property):
                vars(attribute)["lock"] = threading.RLock()


if sys.version_info < (3, 12):
    at_fork(in_child=_unlock_cached_properties)
