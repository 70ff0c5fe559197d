"""Finding where a reply gives its answer, in time linear in the reply."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from consensus.answers.canonical import MAX_DIGITS, Unreadable
from consensus.answers.size import MAX_NESTING, MAX_VALUES, check_size, has_too_many_values
from consensus.answers.windows import matches

MAX_REPLY_CHARS = 1_000_000
MAX_CANDIDATES = 50
MAX_PARTS = 10_000  # Objects, or statements of an answer.

_THINKING = r"(?:think|thinking|reasoning|thought)"
_THINKING_OPENS = re.compile(rf"\s*<{_THINKING}>", re.I)
_THINKING_TAG = re.compile(rf"<(/?){_THINKING}>", re.I)
_THINKING_LINE = re.compile(rf"^<{_THINKING}>", re.I | re.M)
_FENCE = re.compile(r"```(?:[\w+-]{0,20}[ \t]*\r?\n)?(.*)```", re.S)
_MARKUP_PAGE = re.compile(r"<(?:!doctype|html|head|body|\?xml)\b", re.I)
_OBJECT_START = re.compile(r'\{\s*+"')
_JSON_TOKEN = re.compile(r'["{}\[\]](?:(?<=")(?:[^"\\]++|\\.)*+"?)?', re.S)
_LAST_FIELD = re.compile(r"""["']answer["']\s*+:\s*+(?:"([^"\n]{0,500})"|'([^'\n]{0,500})'|([^\s,{}\[\]]{1,100}))""")
_CLOSING = re.compile(r"\s*+,?\s*+\}")
_STATEMENT = re.compile(
    r"(?P<boxed>\\boxed\s*+\{)"
    r"|(?P<quoted>[\"“'])?\b(?:(?:final )?(?:answer|verdict)|(?P<advice>(?:correct|best|closest) (?:option|choice)))"
    r"\b[*_ ]{0,4}(?:(?P<colon>[:=：])|(?:is|would be|should be)\b[*_ ]{0,4}:?)(?: ?(?:\.{3}|…))?",
    re.I,
)
_NEXT_TURN = re.compile(r"(?:\A|\n\r?\n)[#* ]{0,6}(?:Question|Q|Problem|User|Human)\*{0,2}:")
_BRACE = re.compile(r"[{}]")
_WINDOW = 1000
_INVALID = "the JSON is not valid"


class Statement(NamedTuple):
    """The text after "Answer:" or "the answer is". Only the first kind is `binding`: it cannot be passing talk."""

    text: str
    binding: bool


def visible(reply: str, *, keep_fence: bool = False) -> str:
    """The reply without its reasoning blocks and outer code fence."""
    if len(reply) > MAX_REPLY_CHARS:
        raise Unreadable(f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
    text = reply.strip().lstrip("\ufeff")
    # A tag inside an object is data. Some servers drop the opening tag, so the last closing one is what counts.
    if "<" in text and not _is_one_object(text):
        ends = [tag.end() for tag in matches(_THINKING_TAG, text) if tag[1]]
        text = text[ends[-1] :].strip() if ends else text
        if _THINKING_OPENS.search(text[:100]) or any(matches(_THINKING_LINE, text)):
            raise Unreadable("the reply ends inside its reasoning")
        if _MARKUP_PAGE.match(text):
            raise Unreadable("the reply is a web page")
    fenced = None if keep_fence else _FENCE.fullmatch(text)
    if fenced and "```" not in fenced[1]:
        text = fenced[1].strip()
    if not text:
        raise Unreadable("the reply is empty")
    return text


def _is_one_object(text: str) -> bool:
    return _OBJECT_START.match(text) is not None and _end_of_object(text, 0) == len(text)


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _JSON_TOKEN.finditer(text, start):
        if token[0] in "{[":
            depth += 1
            if depth > MAX_NESTING:
                raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")
        elif token[0] in "}]":
            depth -= 1
            if depth == 0:
                return token.end()
    return None


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs) and any(merged[name] != value for name, value in pairs):
        raise Unreadable("the JSON gives one field two values")
    return merged


def _decimal(written: str) -> Decimal:
    if len(written) > 10 * MAX_DIGITS:
        raise Unreadable(f"the number has more than {MAX_DIGITS} digits")
    return Decimal(written)


_DECODER = json.JSONDecoder(strict=False, parse_float=_decimal, object_pairs_hook=_without_conflicts)


def _check_values(text: str) -> None:
    if len(text) > MAX_VALUES and has_too_many_values(text.encode(errors="replace"), MAX_VALUES):
        raise Unreadable(f"the answer holds more than {MAX_VALUES:,} values")


def parse_json(text: str) -> Any:
    """JSON with exact decimals, and with the raw line breaks that models leave inside strings."""
    _check_values(text)
    try:
        data = _DECODER.decode(text)
    except Unreadable:
        raise
    except (ValueError, ArithmeticError, RecursionError):
        raise Unreadable(_INVALID) from None
    check_size(data)
    return data


def split_objects(text: str) -> tuple[list[dict[str, Any]], str]:
    """The outermost JSON objects in `text`, and the prose around them. What an object quotes is never prose."""
    objects: list[dict[str, Any]] = []
    prose: list[str] = []
    position = 0
    while start := _OBJECT_START.search(text, position):
        if len(prose) == MAX_PARTS:
            raise Unreadable(f"the reply holds more than {MAX_PARTS:,} JSON objects; give one")
        prose.append(text[position : start.start()])
        end = _end_of_object(text, start.start())
        position = end or len(text)
        span = text[start.start() : position]
        try:
            objects.append(parse_json(span))
        except Unreadable as error:
            if str(error) != _INVALID:
                raise
            if (salvaged := closing_answer(span)) is not None:
                objects.append({"answer": salvaged})
            elif end is None:
                raise Unreadable("the JSON is cut off") from None
    prose.append(text[position:])
    return objects, "\n".join(prose)


def closing_answer(broken: str) -> str | None:
    """The answer that closes an object which is not quite JSON: a stray quote, LaTeX, or Python's quotes."""
    fields = list(islice(matches(_LAST_FIELD, broken), 2))
    if len(fields) != 1 or not _CLOSING.match(broken, fields[0].end()):
        return None
    answer = next(group for group in fields[0].groups() if group is not None)
    return None if answer in ("None", "null") else answer


def statements(prose: str) -> Iterator[Statement]:
    """Explicit statements of an answer, the last first. One that opens a quotation is somebody else's."""
    found = list(islice((match for match in matches(_STATEMENT, prose) if not match["quoted"]), MAX_PARTS + 1))
    if len(found) > MAX_PARTS:
        raise Unreadable(f"the reply states an answer more than {MAX_PARTS:,} times; state it once")
    # A model that misses its stop runs on into questions of its own. What it answers there is not its ballot.
    if found and (turn := next(matches(_NEXT_TURN, prose), None)) and found[0].end() <= turn.start():
        found, prose = [match for match in found if match.end() <= turn.start()], prose[: turn.start()]
    # After "Answer: ...", talk of the best option is an aside, as in "otherwise the best option would be ...".
    if any(match["boxed"] or (match["colon"] and not match["advice"]) for match in found):
        found = [match for match in found if not match["advice"]]
    for match in reversed(found[-MAX_CANDIDATES:]):
        rest = prose[match.end() : match.end() + _WINDOW]
        if match["boxed"]:
            yield Statement(_inside_braces(rest), True)
        else:
            yield Statement(rest, bool(match["colon"]) and not match["advice"])


def _inside_braces(rest: str) -> str:
    depth = 1
    for brace in _BRACE.finditer(rest):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return rest[: brace.start()]
    return ""
