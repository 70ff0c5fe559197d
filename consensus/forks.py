"""A child has only the thread that forked. Whatever lock another thread held then stays locked in it for good."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cached_property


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


# Held while a decision imports what it needs, since a child would find those modules half made.
importing = fork_safe_lock()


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
