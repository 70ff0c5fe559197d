"""What a seat was shown, against which its reply's JSON is checked: an object that it was shown may be a quotation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown: ContextVar[Callable[[], str]] = ContextVar("consensus.shown", default=str)


@contextmanager
def in_reply_to(prompt: Callable[[], str]) -> Iterator[None]:
    """Read a reply inside this block. `prompt` is called only for one that has JSON among other words."""
    token = _shown.set(prompt)
    try:
        yield
    finally:
        _shown.reset(token)
