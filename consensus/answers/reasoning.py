"""Separating a reply from the reasoning that a server left in it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from consensus.answers import scan
from consensus.answers.canonical import Unreadable
from consensus.answers.quotations import ASK_ALONE, was_shown_with
from consensus.answers.windows import matches


class Markers(NamedTuple):
    """Patterns for the two ends of some reasoning. Where `is_markup`, prose may open with it and mean it."""

    opens: str
    closes: str
    is_markup: bool = False


MARKERS = (
    *(Markers(f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning")),
    *(Markers(f"<{tag}>", f"</{tag}>", True) for tag in ("analysis", "reflection", "scratchpad")),
    Markers("<(?:seed|mm):think>", "</(?:seed|mm):think>"),  # Seed, MiniMax
    Markers(r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    Markers("◁think▷", "◁/think▷"),  # Kimi
    Markers(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    Markers(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    Markers(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    Markers(r"<\|channel>thought", r"<channel\|>"),  # Gemma
    Markers("Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    Markers("Here is my thought process:", "Here is my response:", True),  # Granite
    # gpt-oss, and the same where the server has dropped its special tokens.
    Markers(r"(?:<\|start\|>assistant)?<\|channel\|>analysis", r"<\|end\|>|(?=<\|channel\|>(?:final|commentary))"),
    Markers(r"analysis(?=(?-i:We|The|User|Need|I|Let)\b)", "assistantfinal|assistant(?=commentary to=)"),
)
# What these models put before and after the reply proper.
_BEFORE_REPLY = re.compile(
    r"\A(?:<\|start\|>assistant\s*)?(?:<\|channel\|>final(?: ?<\|constrain\|>\w{1,20})?<\|message\|>"
    r"|<\|begin_of_solution\|>|<\|START_RESPONSE\|>)?"
)
_AFTER_REPLY = (
    *("<|return|>", "<|end|>", "<|end_of_solution|>", "<|END_RESPONSE|>", "[END FINAL RESPONSE]"),
    *("<|im_end|>", "<|eot_id|>", "<end_of_turn>"),
)

_PAIRS = [(re.compile(rf"\s*+(?:{it.opens})", re.I), re.compile(it.closes, re.I), it.is_markup) for it in MARKERS]
_ANY_MARKER = re.compile(
    r"(?=[<\[◁ah])(?:(?P<opens>{})|{})".format(
        "|".join(it.opens for it in MARKERS if not it.opens[0].isalpha()),
        "|".join(it.closes.partition("|(?=")[0] for it in MARKERS if not it.is_markup),
    ),
    re.I,
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*+`", re.S)
_FENCE = re.compile(r"```(?:[\w+-]{0,20}[ \t]*\r?\n)?(.*)```", re.S)
_MARKUP_PAGE = re.compile(r"<(?:!doctype|html|head|body|\?xml)\b", re.I)
_GATEWAY_ERROR = re.compile(r"[>|]\s*+(?:Error )?(?:50[234]\b|500\W{1,3}internal server)", re.I)
# Every marker, wrapper and fence holds one of these. Example: the "<" of <think>
_SIGN_OF_MORE = re.compile(r"[<\[◁`\ufeff]|analysis|assistant|here (?:is|are) my", re.I)
_SHORT_CHARS = 200
_MOST_MARKERS = 1000
_CUT_OFF = "the reply ends inside its reasoning"


def visible(reply: str) -> str:
    """A ballot without its reasoning, wherever that stands, and without its outer code fence."""
    if scan.looks_like_sole_object(reply) and (not _ANY_MARKER.search(reply) or scan.sole_object(reply) is not None):
        return reply
    if is_plain(reply):
        return reply
    text = _unwrapped(_without_inner_reasoning(_after_opening_reasoning(reply, is_prose=False)))
    if _MARKUP_PAGE.match(text):
        raise Unreadable("the reply is a web page")
    return _unwrapped(unfenced(text))


def is_plain(reply: str) -> bool:
    """Whether it is short, and surely has nothing to take off: no reasoning, wrapper, fence or outer space."""
    return 0 < len(reply) <= _SHORT_CHARS and reply == reply.strip() and not _SIGN_OF_MORE.search(reply)


def after_thinking(reply: str) -> str:
    """Without only what cannot be a quotation: reasoning that opens the reply, and a fence around all the rest."""
    return _unwrapped(unfenced(_unwrapped(_after_opening_reasoning(reply, is_prose=False))))


def is_error_page(text: str) -> bool:
    return bool(_MARKUP_PAGE.match(text) and _GATEWAY_ERROR.search(text[:1000]))


def unfenced(text: str) -> str:
    fenced = _FENCE.fullmatch(text)
    return fenced[1].strip() if fenced and "```" not in fenced[1] else text


def prose(reply: str) -> str:
    """Prose may hold any markup, so only reasoning at its start is dropped."""
    text = _after_opening_reasoning(reply, is_prose=True)
    marker = next(_markers(text), None)
    # Some templates open the reasoning themselves. A model puts no space before its end, and a mention has one.
    if marker and not marker["opens"] and text[marker.start() - 1 : marker.start()] not in (" ", "("):
        text = text[marker.end() :]
    if is_error_page(text):
        raise Unreadable("the reply is a server's error page")
    return _unwrapped(text)


def is_unfinished(reply: str) -> bool:
    """Whether the reply opens with reasoning that never ends."""
    return any(
        (it := opens.match(reply)) and not any(matches(closes, reply, start=it.end())) for opens, closes, _ in _PAIRS
    )


def _after_opening_reasoning(reply: str, *, is_prose: bool) -> str:
    if len(reply) > scan.MAX_REPLY_CHARS:
        raise Unreadable(f"the reply is longer than {scan.MAX_REPLY_CHARS:,} characters")
    text, start = reply.strip().lstrip("\ufeff"), 0
    for _ in range(_MOST_MARKERS):
        if (end := _end_of_reasoning(text, start, is_prose)) is None:
            return text[start:].lstrip()
        start = end
    raise Unreadable("the reply is all reasoning")


def _end_of_reasoning(text: str, start: int, is_prose: bool) -> int | None:
    """`None` unless some reasoning opens at `start`."""
    for opens, closes, is_markup in _PAIRS:
        if not (is_markup and is_prose) and (opening := opens.match(text, start)):
            for closing in matches(closes, text, start=opening.end()):
                if not _is_quoted(text, closing):
                    return closing.end()
            raise Unreadable(_CUT_OFF)
    return None


def _without_inner_reasoning(text: str) -> str:
    kept: list[str] = []
    start, last_end = 0, None
    for marker in _markers(text):
        if marker.start() < start:
            continue
        if not marker["opens"]:
            before = text[start : marker.start()].strip()
            # With its opening lost, all before it is reasoning, unless it only trails one whole object.
            kept = [before] if marker.end() == len(text) and scan.is_one_object(before) else []
            start, last_end = marker.end(), marker
        elif text[marker.start() - 1 : marker.start()] != " " or "</" + marker[0][1:] in text:
            kept.append(text[start : marker.start()])
            start = _end_of_reasoning(text, marker.start(), False) or marker.end()
    # A seat that quotes a planted end of reasoning would otherwise lose all its own words.
    if last_end and text[last_end.end() :] and was_shown_with(last_end[0], text[last_end.end() :]):
        raise Unreadable(f"the reply's end may be quoted from what you were shown; {ASK_ALONE}")
    return "\n".join([*kept, text[start:]])


def _markers(text: str) -> Iterator[re.Match[str]]:
    """Those that are not data: in quotes, in code or in a JSON object."""
    found = [marker for _, marker in zip(range(_MOST_MARKERS + 1), matches(_ANY_MARKER, text), strict=False)]
    if len(found) > _MOST_MARKERS:
        raise Unreadable(f"the reply holds more than {_MOST_MARKERS:,} marks of reasoning")
    if found:
        spans = [*(code.span() for code in _CODE.finditer(text) if code[0].endswith("`")), *scan.whole_objects(text)]
        spans.sort(reverse=True)
        for marker in found:
            while spans and spans[-1][1] <= marker.start():
                spans.pop()
            if not (_is_quoted(text, marker) or (spans and spans[-1][0] < marker.start())):
                yield marker


def _is_quoted(text: str, marker: re.Match[str]) -> bool:
    return text[marker.start() - 1 : marker.start()] + text[marker.end() : marker.end() + 1] in ("``", '""', "''", "“”")


def _unwrapped(text: str) -> str:
    text = _BEFORE_REPLY.sub("", text.strip(), count=1)
    for ending in _AFTER_REPLY:
        text = text.removesuffix(ending).rstrip()
    if not (text := text.lstrip()):
        raise Unreadable("the reply is empty")
    return text
