"""What a seat was shown, against which its reply's JSON is checked: an object that it was shown may be a quotation."""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache

from consensus.answers.canonical import canonical, composed
from consensus.answers.grammar import FENCE_LANGUAGE, LINE_BREAK, either

ASK_ALONE = "give your own answer alone, with no other words and no quotation"

_shown: ContextVar[Callable[[], str]] = ContextVar("consensus.shown", default=str)

# Forwarded text is quoted as JSON, perhaps more than once, so an escape may have any number of backslashes.
_CODE_POINT = "u(?P<code>[0-9a-fA-F]{4})"
# Examples: r"\u00e9", r"\\\\n"
_ESCAPE = re.compile(r"\\++" + either(_CODE_POINT, "[nrt]") + "?")
# The point is matched first, which lets the search skip ahead. Example: "12.50"
_DECIMALS = re.compile(r"\.(?<=\d\.)\d++")

_FENCED_BLOCK = f"```{FENCE_LANGUAGE}{LINE_BREAK}(?P<fenced>[^`]{{1,2000}}+)```"
_QUOTED_LINE = r"^> [^\n]{1,2000}+$"
# Examples: "```text\nAnswer: yes\n```", "> Answer: yes"
_BLOCK = re.compile(either(_FENCED_BLOCK, _QUOTED_LINE), re.M)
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
    prompt = _prompt()
    shown = _members(prompt[prompt.find("{") : prompt.rfind("}") + 1])
    return bool(shown) and any(_members(canonical(data)) <= shown for data in objects)


def was_shown_with(marker: str, following: str) -> bool:
    """Whether the prompt holds a `marker`, such as </think>, and after it the start of what is `following`."""
    prompt = _prompt()
    return marker.lstrip("<") in prompt and _levelled(marker + following[:40]) in _levelled(prompt)


def without_quoted_blocks(text: str) -> str:
    """`text` without the fenced or indented words that it copies from the prompt. JSON is weighed elsewhere."""
    if "```" not in text and ">" not in text:
        return text

    @cache
    def shown() -> str:
        return _levelled(_prompt())

    def kept(block: re.Match[str]) -> str:
        words = block["fenced"] or block[0].replace(">", "")
        if "{" in words:
            return block[0]
        levelled = _levelled(words)
        is_copied = bool(levelled) and levelled in shown()
        is_whole_reply = block[0].strip() == text
        return "" if is_copied and not is_whole_reply else block[0]

    return _BLOCK.sub(kept, text, count=_MOST_BLOCKS).strip()


def _prompt() -> str:
    make_prompt = _shown.get()
    return make_prompt()


def _members(text: str) -> set[str]:
    """The pieces between brackets and commas, such as answer:true."""
    return set(_levelled(text).split(",")) - {""}


def _levelled(text: str) -> str:
    """A spelling of `text` that is the same at every depth of quoting."""
    text = _ESCAPE.sub(_unescaped, text)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # It joins surrogate pairs.
    text = _DECIMALS.sub(_without_last_zeros, text)
    return composed(text).casefold().translate(_SEPARATORS).replace(":none", ":null")


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape["code"], 16)) if escape["code"] else ""


def _without_last_zeros(decimals: re.Match[str]) -> str:
    return decimals[0].rstrip("0").removesuffix(".")
