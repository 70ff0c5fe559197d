"""What a seat was shown, against which its reply's JSON is checked: an object that it was shown may be a quotation."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from consensus.answers.canonical import canonical, composed

ASK_ALONE = "give your own answer alone, with no other words and no quotation"

_shown: ContextVar[Callable[[], str]] = ContextVar("consensus.shown", default=str)

# Forwarded text is quoted as JSON, perhaps more than once, so an escape may have any number of backslashes.
_ESCAPE = re.compile(r"\\++(?:u(?P<code>[0-9a-fA-F]{4})|[nrt])?")
_LAST_ZEROS = re.compile(r"\.(?<=\d\.)(\d++)")
_SEPARATORS = str.maketrans("{}[]", ",,,,", "\"'`* \t\r\n")


@contextmanager
def in_reply_to(prompt: Callable[[], str]) -> Iterator[None]:
    """Read a reply inside this block. `prompt` is called only for one that may hold a quotation."""
    token = _shown.set(prompt)
    try:
        yield
    finally:
        _shown.reset(token)


def any_was_shown(objects: Sequence[object]) -> bool:
    """Whether the prompt holds every member of one of `objects`, in whatever order, spacing, case or quotes."""
    prompt = _shown.get()()
    shown = _members(prompt[prompt.find("{") : prompt.rfind("}") + 1])
    return bool(shown) and any(_members(canonical(data)) <= shown for data in objects)


def was_shown_with(marker: str, following: str) -> bool:
    """Whether the prompt holds a `marker`, such as </think>, and after it the start of what is `following`."""
    prompt = _shown.get()()
    return marker.lstrip("<") in prompt and _levelled(marker + following[:40]) in _levelled(prompt)


def _members(text: str) -> set[str]:
    """The pieces between brackets and commas, such as answer:true."""
    return set(_levelled(text).split(",")) - {""}


def _levelled(text: str) -> str:
    """A spelling of `text` that is the same at every depth of quoting."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape["code"], 16)) if escape["code"] else "", text)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LAST_ZEROS.sub(lambda decimals: decimals[0].rstrip("0").removesuffix("."), text)
    return composed(text).casefold().translate(_SEPARATORS).replace(":none", ":null")
