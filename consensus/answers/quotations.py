"""What a seat was shown, against which its reply's JSON is checked: an object that it was shown may be a quotation."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from consensus.answers.canonical import canonical, composed

_shown: ContextVar[Callable[[], str]] = ContextVar("consensus.shown", default=str)

# Forwarded text is quoted as JSON, perhaps more than once, so an escape may have any number of backslashes.
_ESCAPE = re.compile(r"\\++(?:u(?P<code>[0-9a-fA-F]{4})|[nrt])?")
_LAST_ZEROS = re.compile(r"\.(?<=\d\.)(\d++)")
_SEPARATORS = str.maketrans("{}[]", ",,,,", "\"'`* \t\r\n")


@contextmanager
def in_reply_to(prompt: Callable[[], str]) -> Iterator[None]:
    """Read a reply inside this block. `prompt` is called only for one that has JSON among other words."""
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


def _members(text: str) -> set[str]:
    """The pieces between brackets and commas, such as answer:true. These are alike at every depth of quoting."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape["code"], 16)) if escape["code"] else "", text)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LAST_ZEROS.sub(lambda decimals: decimals[0].rstrip("0").removesuffix("."), text)
    return set(composed(text).casefold().translate(_SEPARATORS).replace(":none", ":null").split(",")) - {""}
