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
from consensus.answers.grammar import LINE_BREAK, either
from consensus.answers.size import MAX_NESTING, MAX_VALUES, check_size, has_too_many_values
from consensus.answers.windows import first_match, matches

MAX_REPLY_CHARS = 1_000_000
MAX_LOOSE_CHARS = 100_000  # Longer JSON must be exact, since respelling is slow.
MAX_PARTS = 10_000  # Objects, or statements of an answer.

# The tokens of nearly-JSON. A string or a comment that never ends takes all the rest.
#
#   token   = [reason's key] string / comment / word
#   string  = text in double or in single quotes
#   comment = "//" to the end of the line / "/*" to "*/"
#   word    = a name with no quotes. It is a key if a colon follows.
_IN_DOUBLE_QUOTES = r'(?:[^"\\]++|\\.)*+'
_IN_SINGLE_QUOTES = r"(?:[^'\\\n]++|\\.)*+"
_IN_COMMENT = r"(?:[^*]++|\*(?!/))*+"
CLOSED_STRING = f'"{_IN_DOUBLE_QUOTES}"'
_STRING = either(f"{CLOSED_STRING}?", f"'{_IN_SINGLE_QUOTES}'?")
_COMMENT = either(r"//[^\n]*+", rf"/\*{_IN_COMMENT}\*/")
_ENDLESS_COMMENT = r"/\*.*+"
_WORD = r"(?<![\w.])(?P<word>[A-Za-z_]\w*+)(?P<is_key>(?= ?:))?"
_COLON = r"\s*+:\s*+"
_KEY_OF_REASON = f'"reason(?:ing)?"{_COLON}'
# Examples: '"reason": "late"', "'refund'", "// a remark", "True"
_LOOSE_TOKEN = re.compile(
    either(f"(?P<reason>{_KEY_OF_REASON})?(?P<string>{_STRING})", f"(?P<idle>{_COMMENT})", _ENDLESS_COMMENT, _WORD),
    re.S,
)
_WORDS = {"True": "true", "False": "false", "None": "null"}

_COMMA_BEFORE_CLOSE = r",(?=\s*+[}\]])"
# A string is matched too, so that a comma inside it is passed over. Example: "[1, 2,]"
_LAST_COMMA = re.compile(either(f"(?P<string>{CLOSED_STRING})", _COMMA_BEFORE_CLOSE), re.S)

# A bracket, or a string or a comment, which may hide one.
# The first character is matched alone, which lets the search skip ahead.
_FIRST_CHARACTER = r"""["'/{}\[\]]"""
_AFTER_DOUBLE_QUOTE = '(?<=")'
_AFTER_SINGLE_QUOTE = r"(?<=')(?<!\w')"  # Not the apostrophe of "it's".
_AFTER_SLASH = "(?<=/)(?<!:/)"  # Not that of "https://".
_REST_OF_TOKEN = either(
    f'{_AFTER_DOUBLE_QUOTE}{_IN_DOUBLE_QUOTES}"?',
    f"{_AFTER_SINGLE_QUOTE}{_IN_SINGLE_QUOTES}'?",
    _AFTER_SLASH + either(r"/[^\n]*+", rf"\*{_IN_COMMENT}(?:\*/)?"),
)
# Examples: "{", '"a } in a string"', "/* a ] in a comment */"
_TOKEN = re.compile(f"{_FIRST_CHARACTER}{_REST_OF_TOKEN}?", re.S)

# Where JSON starts. A brace is not enough, since LaTeX and code have them too.
#
#   start     = "{" first key / "[" "{" first key
#   first key = a double quote / 'key': / the start of a comment / key: and the start of a value
_SINGLE_QUOTED_KEY = r"'[^'\n]{1,100}+'\s*+:"
_OPENS_COMMENT = "/[/*]"
_BARE_KEY = r"[A-Za-z_]\w{0,60}+ ?:\s*+"
_OPENS_VALUE = r"""["'\[{\d]"""
_FIRST_KEY = either('"', _SINGLE_QUOTED_KEY, _OPENS_COMMENT, _BARE_KEY + _OPENS_VALUE)
_NOT_IN_LATEX = r"(?<![\w^}]\{)"  # Not the brace of \text{ or x^{.
_OPENS_OBJECT = r"\{" + either(r'\s*+"', rf"{_NOT_IN_LATEX}\s*+{_FIRST_KEY}")
_OPENS_LIST_OF_OBJECTS = r"\[\s*+\{\s*+" + _FIRST_KEY
# Examples: '{"answer"', "{answer: 4", "[{'answer':"
_START = re.compile(either(_OPENS_OBJECT, _OPENS_LIST_OF_OBJECTS))

# The answer in an object that cannot be parsed, and what may follow it.
_QUOTE = """["']"""
_QUOTED_VALUE = either(r'"[^"\n]{0,500}"', r"'[^'\n]{0,500}'")
_BARE_VALUE = r"[^\s,{}\[\]]{1,100}"
_VALUE = either(f"(?P<quoted>{_QUOTED_VALUE})", f"(?P<bare>{_BARE_VALUE})")
# Examples: '"answer": "refund"', "'answer': 42"
_ANSWER_FIELD = re.compile(f"{_QUOTE}answer{_QUOTE}{_COLON}{_VALUE}")
_END_OF_LINE = rf"[ \t`]*+(?:{LINE_BREAK}|\Z)"
# Example: ",\n}```"
_CLOSING = re.compile(r"\s*+,?\s*+\}" + _END_OF_LINE)
_QUOTED_KEY = rf"{_QUOTE}\w{{1,40}}{_QUOTE}"
# Example: ', "reason":'
_NEXT_FIELD = re.compile(rf"\s*+,\s*+{_QUOTED_KEY}\s*+:")

# The letter is matched first, which lets the search skip ahead. Example: "1e399"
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
    """The start and end of each outermost object. The last may have no end."""
    position: int | None = 0
    for _ in range(MAX_PARTS + 1):
        if position is None:
            return
        opening = first_match(_START, text, start=position)
        if opening is None:
            return
        position = _end_of_object(text, opening.start())
        yield opening.start(), position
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
        if data is None:
            data = _salvaged(span)
        if data is None and end is None:
            raise Unreadable("the JSON is cut off")
        found.append(Embedded(start, end or len(text), data))
    return found


def _salvaged(broken: str) -> dict[str, str] | None:
    """Only the answer, if it opens or closes an object whose other fields hold a stray quote or LaTeX."""
    fields = list(islice(matches(_ANSWER_FIELD, broken), 2))
    if len(fields) != 1 or not broken.startswith("{"):
        return None
    field = fields[0]
    if not (_is_last(field, broken) or _is_first(field, broken)):
        return None
    if field["bare"] in ("None", "null"):
        return None
    try:
        return {"answer": field["bare"] or _DECODER.decode(strict_string(field["quoted"]))}
    except ValueError:
        return None


def _is_last(field: re.Match[str], broken: str) -> bool:
    opens_inner_object = broken[1 : field.start()].rstrip().endswith("{")
    return _CLOSING.match(broken, field.end()) is not None and not opens_inner_object


def _is_first(field: re.Match[str], broken: str) -> bool:
    if broken[1 : field.start()].strip() or not _NEXT_FIELD.match(broken, field.end()):
        return False
    return broken.endswith("}") and broken[:-1].rstrip().endswith('"')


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
    if _may_be_too_large(text, one_of):
        check_size(data, one_of=one_of)
    return data


def _may_be_too_large(text: str, one_of: int) -> bool:
    """Short text with no deep nesting and no exponent is within every limit."""
    if len(text) * one_of > MAX_VALUES:
        return True
    return text.count("[") + text.count("{") > MAX_NESTING or _EXPONENT.search(text) is not None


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
    strict = _LAST_COMMA.sub(lambda token: token["string"] or "", strict)
    return _DECODER.decode(strict)


def _respelled(token: re.Match[str], *, has_answer: bool) -> str:
    if word := token["word"]:
        return f'"{word}"' if token["is_key"] is not None else _WORDS.get(word, word)
    string = token["string"]
    if not string:
        return " " if token["idle"] else token[0]
    if len(string) < 2 or string[-1] != string[0]:
        raise ValueError("the string does not end")
    # A doubt in the reason that is given for an answer must not cost the ballot.
    is_reason = has_answer and token["reason"] is not None
    return (token["reason"] or "") + strict_string(string, must_be_exact=not is_reason)


def container_in(text: str) -> Any:
    """The list or object that a model wrote as a string, or `None`."""
    if not text.startswith(("{", "[")):
        return None
    try:
        return parse_json(text)
    except Unreadable:
        return None
