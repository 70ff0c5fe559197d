"""What a seat was shown, against which its reply's JSON is checked: an object that it was shown may be a quotation."""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache

from consensus.answers.canonical import canonical, composed

ASK_ALONE = "give your own answer alone, with no other words and no quotation"

_shown: ContextVar[Callable[[], str]] = ContextVar("consensus.shown", default=str)

# Forwarded text is quoted as JSON, perhaps more than once, so an escape may have any number of backslashes.
_ESCAPE = re.compile(r"\\++(?:u(?P<code>[0-9a-fA-F]{4})|[nrt])?")
_LAST_ZEROS = re.compile(r"\.(?<=\d\.)(\d++)")
_BLOCK = re.compile(r"```[\w+-]{0,20}\r?\n(?P<fenced>[^`]{1,2000}+)```|^> [^\n]{1,2000}+$", re.M)
_MOST_BLOCKS = 20
_SEPARATORS = str.maketrans("{}[]", ",,,,", "\"'`* \t\r\n")


class in_reply_to:
    """Read a reply inside this block. `prompt` is called only for one that may hold a quotation."""

    def __init__(self, prompt: Callable[[], str]) -> None:
        self._prompt = prompt

    def __enter__(self) -> None:
        self._token = _shown.set(self._prompt)

    def __exit__(self, *raised: object) -> None:
        _shown.reset(self._token)


def any_was_shown(objects: Sequence[object]) -> bool:
    """Whether the prompt holds every member of one of `objects`, in whatever order, spacing, case or quotes."""
    prompt = _shown.get()()
    shown = _members(prompt[prompt.find("{") : prompt.rfind("}") + 1])
    return bool(shown) and any(_members(canonical(data)) <= shown for data in objects)


def was_shown_with(marker: str, following: str) -> bool:
    """Whether the prompt holds a `marker`, such as </think>, and after it the start of what is `following`."""
    prompt = _shown.get()()
    return marker.lstrip("<") in prompt and _levelled(marker + following[:40]) in _levelled(prompt)


def without_quoted_blocks(text: str) -> str:
    """`text` without the fenced or indented words that it copies from the prompt. JSON is weighed elsewhere."""

    def kept(block: re.Match[str]) -> str:
        words = block["fenced"] or block[0].replace(">", "")
        is_copied = "{" not in words and _levelled(words) and _levelled(words) in shown()
        return "" if is_copied and block[0].strip() != text else block[0]

    shown = cache(lambda: _levelled(_shown.get()()))
    return _BLOCK.sub(kept, text, count=_MOST_BLOCKS).strip() if "```" in text or ">" in text else text


def _members(text: str) -> set[str]:
    """The pieces between brackets and commas, such as answer:true."""
    return set(_levelled(text).split(",")) - {""}


def _levelled(text: str) -> str:
    """A spelling of `text` that is the same at every depth of quoting."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape["code"], 16)) if escape["code"] else "", text)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LAST_ZEROS.sub(lambda decimals: decimals[0].rstrip("0").removesuffix("."), text)
    return composed(text).casefold().translate(_SEPARATORS).replace(":none", ":null")
