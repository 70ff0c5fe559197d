"""Finding and parsing the JSON in a reply, in time linear in the reply.

Nearly-JSON is respelled token by token, and only where it can mean one thing. Libraries that repair JSON also guess:
json-repair reads `{"answer": 3 + 4}` as 3, and closes what was cut off.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from consensus.answers.canonical import MAX_DIGITS, Unreadable
from consensus.answers.escapes import has_mistakes, has_suspects, strict_string
from consensus.answers.size import MAX_NESTING, MAX_VALUES, check_size, has_too_many_values
from consensus.answers.windows import matches

MAX_REPLY_CHARS = 1_000_000
MAX_LOOSE_CHARS = 100_000  # Longer JSON must be exact, since respelling is slow.
MAX_PARTS = 10_000  # Objects, or statements of an answer.

# The tokens of nearly-JSON. A string or a comment that never ends takes all the rest.
_IN_DOUBLE_QUOTES = r'(?:[^"\\]++|\\.)*+'
_IN_SINGLE_QUOTES = r"(?:[^'\\\n]++|\\.)*+"
_IN_COMMENT = r"(?:[^*]++|\*(?!/))*+"
_STRING = rf"""(?:"{_IN_DOUBLE_QUOTES}"?|'{_IN_SINGLE_QUOTES}'?)"""
_COMMENT = rf"//[^\n]*+|/\*{_IN_COMMENT}\*/"
_WORD = r"(?<![\w.])(?P<word>[A-Za-z_]\w*+)(?P<is_key>(?= ?:))?"
_LOOSE_TOKEN = re.compile(
    rf"""(?P<reason>"reason(?:ing)?"\s*+:\s*+)?(?P<string>{_STRING})|(?P<idle>{_COMMENT})|/\*.*+|{_WORD}""", re.S
)
_LAST_COMMA = re.compile(rf'("{_IN_DOUBLE_QUOTES}")|,(?=\s*+[}}\]])', re.S)

# A bracket, or what may hide one. The first character is matched alone, which lets the search skip ahead.
_REST_OF_STRING = rf"""(?<="){_IN_DOUBLE_QUOTES}"?|(?<=')(?<!\w'){_IN_SINGLE_QUOTES}'?"""
_REST_OF_COMMENT = rf"(?<=/)(?<!:/)(?:/[^\n]*+|\*{_IN_COMMENT}(?:\*/)?)"
_TOKEN = re.compile(rf"""["'/{{}}\[\]](?:{_REST_OF_STRING}|{_REST_OF_COMMENT})?""", re.S)

_FIRST_KEY = r"""(?:"|'[^'\n]{1,100}+'\s*+:|/[/*]|[A-Za-z_]\w{0,60}+ ?:\s*+["'\[{\d])"""
_START = re.compile(rf'\{{(?:\s*+"|(?<![\w^}}]\{{)\s*+{_FIRST_KEY})|\[\s*+\{{\s*+{_FIRST_KEY}')
_WORDS = {"True": "true", "False": "false", "None": "null"}
_ANSWER_FIELD = re.compile(r"""["']answer["']\s*+:\s*+(?:("[^"\n]{0,500}"|'[^'\n]{0,500}')|([^\s,{}\[\]]{1,100}))""")
_CLOSING = re.compile(r"\s*+,?\s*+\}[ \t`]*+(?:\r?\n|\Z)")
_NEXT_FIELD = re.compile(r"""\s*+,\s*+["']\w{1,40}["']\s*+:""")
_EXPONENT = re.compile(r"[eE](?<=\d[eE])")

INVALID = "the JSON is not valid; mind its quotes, and double any backslash that is text"


class Exponential(Decimal):
    """A number that was written like 12e3, and so cannot be given back as it was written."""


class Embedded(NamedTuple):
    """An outermost object, or list of objects, in some text. `data` is `None` where it cannot be read."""

    start: int
    end: int
    data: Any


def looks_like_sole_object(text: str) -> bool:
    return len(text) <= 5000 and text.startswith('{"') and text.endswith("}")


def sole_object(text: str) -> dict[str, Any] | None:
    """The quick way for the usual reply, which is one short object and nothing else."""
    if not looks_like_sole_object(text):
        return None
    try:
        return dict(parse_json(text))
    except Unreadable:
        return None


def is_one_object(text: str) -> bool:
    return _START.match(text) is not None and _end_of_object(text, 0) == len(text)


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] in "{[":
            depth += 1
            if depth > MAX_NESTING:
                raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")
        elif token[0] in "}]":
            depth -= 1
            if depth == 0:
                return token.end()
    return None


def _spans(text: str) -> Iterator[tuple[int, int | None]]:
    position: int | None = 0
    for _ in range(MAX_PARTS + 1):
        if position is None or not (start := next(matches(_START, text, start=position), None)):
            return
        yield start.start(), (position := _end_of_object(text, start.start()))
    raise Unreadable(f"the reply holds more than {MAX_PARTS:,} JSON objects; give one")


def whole_objects(text: str) -> Iterator[tuple[int, int]]:
    """Where `text` holds JSON that can be read."""
    with suppress(Unreadable):
        for start, end in _spans(text):
            if end is not None and _parsed_or_none(text[start:end]) is not None:
                yield start, end


def embedded(text: str) -> list[Embedded]:
    """Raises if the last of them is cut off."""
    if (data := sole_object(text)) is not None:
        return [Embedded(0, len(text), data)]
    found = []
    for start, end in _spans(text):
        span = text[start:end]
        data = _parsed_or_none(span) if end else None
        if data is None and (answer := _only_answer(span)) is not None:
            data = {"answer": answer}
        if data is None and end is None:
            raise Unreadable("the JSON is cut off")
        found.append(Embedded(start, end or len(text), data))
    return found


def _only_answer(broken: str) -> str | None:
    """The answer that opens or closes an object whose other fields hold a stray quote or LaTeX."""
    fields = list(islice(matches(_ANSWER_FIELD, broken), 2))
    if len(fields) != 1 or not broken.startswith("{"):
        return None
    field, before = fields[0], broken[1 : fields[0].start()].rstrip()
    is_last = _CLOSING.match(broken, field.end()) and not before.endswith("{")
    is_first = not before and _NEXT_FIELD.match(broken, field.end()) and broken.rstrip()[:-1].rstrip().endswith('"')
    quoted, bare = field.groups()
    if not (is_last or (is_first and broken.endswith("}"))) or bare in ("None", "null"):
        return None
    with suppress(ValueError):
        return str(bare or _DECODER.decode(strict_string(quoted)))
    return None


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs) and any(merged[name] != value for name, value in pairs):
        raise Unreadable("the JSON gives one field two values")
    return merged


def _decimal(written: str) -> Decimal:
    if len(written) > 10 * MAX_DIGITS:
        raise Unreadable(f"the number has more than {MAX_DIGITS} digits")
    return Exponential(written) if "e" in written or "E" in written else Decimal(written)


_DECODER = json.JSONDecoder(strict=False, parse_float=_decimal, object_pairs_hook=_without_conflicts)


def parse_stored(text: str) -> Any:
    """JSON that a program wrote, in which every escape means what it says."""
    return json.loads(text, parse_float=Decimal)


def parse_json(text: str, *, one_of: int = 1, is_literal: bool = False) -> Any:
    """A model's JSON, with exact decimals. It may have raw line breaks, comments, last commas and Python's words.

    If it `is_literal`, valid JSON is taken at its word or refused, and never rewritten.
    """
    if len(text) > MAX_VALUES and has_too_many_values(text.encode(errors="replace"), MAX_VALUES):
        raise Unreadable(f"the answer holds more than {MAX_VALUES:,} values")
    try:
        data = _decoded(text, is_literal)
    except Unreadable:
        raise
    except (ValueError, ArithmeticError, RecursionError):
        raise Unreadable(INVALID) from None
    # Short text with no deep nesting and no exponent is within every limit.
    if len(text) * one_of > MAX_VALUES or text.count("[") + text.count("{") > MAX_NESTING or _EXPONENT.search(text):
        check_size(data, one_of=one_of)
    return data


def _parsed_or_none(text: str) -> Any:
    try:
        return parse_json(text)
    except Unreadable as error:
        if str(error) != INVALID:
            raise
        return None


def _decoded(text: str, is_literal: bool) -> Any:
    if is_literal or not has_suspects(text):
        try:
            data = _DECODER.decode(text)
        except json.JSONDecodeError:
            pass
        else:
            if is_literal and has_mistakes(text):
                raise Unreadable(INVALID)
            return data
    if len(text) > MAX_LOOSE_CHARS or not text.lstrip().startswith(("{", "[")):
        raise Unreadable(INVALID)
    strict = _LOOSE_TOKEN.sub(partial(_respelled, has_answer='"answer"' in text), text)
    return _DECODER.decode(_LAST_COMMA.sub(lambda token: token[1] or "", strict))


def _respelled(token: re.Match[str], *, has_answer: bool) -> str:
    if word := token["word"]:
        return f'"{word}"' if token["is_key"] is not None else _WORDS.get(word, word)
    if not (string := token["string"]):
        return " " if token["idle"] else token[0]
    if len(string) < 2 or string[-1] != string[0]:
        raise ValueError("the string does not end")
    # A doubt in the reason that is given for an answer must not cost the ballot.
    is_reason = has_answer and token["reason"] is not None
    return (token["reason"] or "") + strict_string(string, must_be_exact=not is_reason)


def container_in(text: str) -> Any:
    """The list or object that a model wrote as a string, or `None`."""
    with suppress(Unreadable):
        return parse_json(text) if text.startswith(("{", "[")) else None
    return None
