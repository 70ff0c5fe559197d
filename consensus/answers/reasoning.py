"""Separating a reply from the reasoning that a server left in it."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from consensus.answers import scan
from consensus.answers.canonical import Unreadable
from consensus.answers.grammar import FENCE_LANGUAGE, LINE_BREAK, either
from consensus.answers.quotations import ASK_ALONE, was_shown_with
from consensus.answers.reasoning_markers import AFTER_REPLY, ANY_MARKER, BEFORE_REPLY, ENDS, SIGN_OF_A_MARKER
from consensus.answers.windows import first_match, matches

_FENCED_CODE = r"```.*?(?:```|\Z)"
_INLINE_CODE = r"`[^`\n]*+`"
# Examples: "```\n<think>\n```", "`<think>`"
_CODE = re.compile(either(_FENCED_CODE, _INLINE_CODE), re.S)
# Example: "```json\n42\n```"
_FENCE = re.compile(rf"```(?:{FENCE_LANGUAGE}[ \t]*{LINE_BREAK})?(?P<inside>.*)```", re.S)

# Example: "<!DOCTYPE html>"
_MARKUP_PAGE = re.compile(r"<(?:!doctype|html|head|body|\?xml)\b", re.I)
_GATEWAY_STATUS = either(r"50[234]\b", r"500\W{1,3}internal server")
# Examples: "<title>502 Bad Gateway", "example.com | Error 504"
_GATEWAY_ERROR = re.compile(rf"[>|]\s*+(?:Error )?{_GATEWAY_STATUS}", re.I)

_QUOTE_PAIRS = ("``", '""', "''", "“”")
_SHORT_CHARS = 200
_MOST_MARKERS = 1000
_CUT_OFF = "the reply ends inside its reasoning"


def visible(reply: str) -> str:
    """A ballot without its reasoning, wherever that stands, and without its outer code fence."""
    if _is_only_an_object(reply) or is_plain(reply):
        return reply
    text = _after_opening_reasoning(reply, is_prose=False)
    text = _unwrapped(_without_inner_reasoning(text))
    if _MARKUP_PAGE.match(text):
        raise Unreadable("the reply is a web page")
    return _unwrapped(unfenced(text))


def _is_only_an_object(reply: str) -> bool:
    """A marker inside one of its strings is data."""
    if not scan.looks_like_sole_object(reply):
        return False
    return not ANY_MARKER.search(reply) or scan.sole_object(reply) is not None


def is_plain(reply: str) -> bool:
    """Whether it is short, and surely has nothing to take off: no reasoning, wrapper, fence or outer space."""
    return 0 < len(reply) <= _SHORT_CHARS and reply == reply.strip() and not SIGN_OF_A_MARKER.search(reply)


def after_thinking(reply: str) -> str:
    """Without only what cannot be a quotation: reasoning that opens the reply, and a fence around all the rest."""
    text = _unwrapped(_after_opening_reasoning(reply, is_prose=False))
    return _unwrapped(unfenced(text))


def is_error_page(text: str) -> bool:
    return bool(_MARKUP_PAGE.match(text) and _GATEWAY_ERROR.search(text[:1000]))


def unfenced(text: str) -> str:
    fenced = _FENCE.fullmatch(text)
    if fenced and "```" not in fenced["inside"]:
        return fenced["inside"].strip()
    return text


def prose(reply: str) -> str:
    """Prose may hold any markup, so only reasoning at its start is dropped."""
    text = _after_opening_reasoning(reply, is_prose=True)
    marker = next(_markers(text), None)
    # Some templates open the reasoning themselves. A model puts no space before its end, and a mention has one.
    if marker and not marker["opens"] and _character_before(marker) not in (" ", "("):
        text = text[marker.end() :]
    if is_error_page(text):
        raise Unreadable("the reply is a server's error page")
    return _unwrapped(text)


def is_unfinished(reply: str) -> bool:
    """Whether the reply opens with reasoning that never ends."""
    for ends in ENDS:
        opening = ends.opening.match(reply)
        if opening and not first_match(ends.closing, reply, start=opening.end()):
            return True
    return False


def _after_opening_reasoning(reply: str, *, is_prose: bool) -> str:
    if len(reply) > scan.MAX_REPLY_CHARS:
        raise Unreadable(f"the reply is longer than {scan.MAX_REPLY_CHARS:,} characters")
    text = reply.strip().lstrip("\ufeff")
    start = 0
    for _ in range(_MOST_MARKERS):
        end = _end_of_reasoning(text, start, is_prose=is_prose)
        if end is None:
            return text[start:].lstrip()
        start = end
    raise Unreadable("the reply is all reasoning")


def _end_of_reasoning(text: str, start: int, *, is_prose: bool) -> int | None:
    """`None` unless some reasoning opens at `start`."""
    for ends in ENDS:
        if ends.is_markup and is_prose:
            continue
        if opening := ends.opening.match(text, start):
            for closing in matches(ends.closing, text, start=opening.end()):
                if not _is_quoted(closing):
                    return closing.end()
            raise Unreadable(_CUT_OFF)
    return None


def _without_inner_reasoning(text: str) -> str:
    kept: list[str] = []
    start = 0
    last_closing = None
    for marker in _markers(text):
        if marker.start() < start:
            continue
        if not marker["opens"]:
            before = text[start : marker.start()].strip()
            # With its opening lost, all before it is reasoning, unless it only trails one whole object.
            trails_object = marker.end() == len(text) and scan.is_one_object(before)
            kept = [before] if trails_object else []
            start = marker.end()
            last_closing = marker
        elif not _is_only_mentioned(marker):
            kept.append(text[start : marker.start()])
            start = _end_of_reasoning(text, marker.start(), is_prose=False) or marker.end()
    if last_closing:
        _check_not_planted(last_closing)
    return "\n".join([*kept, text[start:]])


def _is_only_mentioned(opening: re.Match[str]) -> bool:
    """As in "a <think> tag", which follows a space and is never closed."""
    closing = "</" + opening[0][1:]
    return _character_before(opening) == " " and closing not in opening.string


def _check_not_planted(closing: re.Match[str]) -> None:
    """A seat that quotes a planted end of reasoning would otherwise lose all its own words."""
    following = closing.string[closing.end() :]
    if following and was_shown_with(closing[0], following):
        raise Unreadable(f"the reply's end may be quoted from what you were shown; {ASK_ALONE}")


def _markers(text: str) -> Iterator[re.Match[str]]:
    """Those that are not data: in quotes, in code or in a JSON object."""
    found = list(islice(matches(ANY_MARKER, text), _MOST_MARKERS + 1))
    if len(found) > _MOST_MARKERS:
        raise Unreadable(f"the reply holds more than {_MOST_MARKERS:,} marks of reasoning")
    if not found:
        return
    spans_ahead = deque(_spans_of_data(text))
    for marker in found:
        while spans_ahead and spans_ahead[0][1] <= marker.start():
            spans_ahead.popleft()
        is_inside_data = bool(spans_ahead) and spans_ahead[0][0] < marker.start()
        if not (is_inside_data or _is_quoted(marker)):
            yield marker


def _spans_of_data(text: str) -> list[tuple[int, int]]:
    """The start and end of each piece of code and each JSON object, in order."""
    closed_code = [code.span() for code in _CODE.finditer(text) if code[0].endswith("`")]
    return sorted([*closed_code, *scan.whole_objects(text)])


def _is_quoted(marker: re.Match[str]) -> bool:
    after = marker.string[marker.end() : marker.end() + 1]
    return _character_before(marker) + after in _QUOTE_PAIRS


def _character_before(marker: re.Match[str]) -> str:
    return marker.string[marker.start() - 1 : marker.start()]


def _unwrapped(text: str) -> str:
    text = BEFORE_REPLY.sub("", text.strip(), count=1)
    for ending in AFTER_REPLY:
        text = text.removesuffix(ending).rstrip()
    if not text:
        raise Unreadable("the reply is empty")
    return text.lstrip()
