"""Whether a value that opens some text is really stated there, or only begins a longer thought."""

import re

_DECORATION = re.compile(
    r"[*`\"“”「」『』【】]|\[\[|\]\]|\\[()\[\]]|\\(?:text|textbf|mathrm|mathbf)\b|\\[,!;]|\\(?=[$%_ ])"
    r"|(?<![\w\\])_+|_+(?!\w)"
)
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | dict.fromkeys((0xA0, 0x202F, 0x2009, 0x3000), 32)
_WIDE_STOP = re.compile(r"[。、]|[，：；！？](?!\d)|(?<!\d)[，：；！？]")
_REASON = r"\b(?:because|since|as(?! well| long| soon)|given|due|which)\b|因为|因為"
_ENDS = re.compile(rf"[ \t]*(?:$|[\r\n]|[.!,;:](?![\w\\]|\.+(?!\.| ))|[—–(]|- |です|입니다|{_REASON})")
_HEDGES = re.compile(r"[\s,(]{0,4}(?:or|nor|vs|versus|and/or)\b|\s{0,2}[/?？或]")
_CONDITIONS = re.compile(r"\b(?:if|unless|otherwise|or|maybe|perhaps|depending|provided)\b|如果|否则|或", re.I)
_END_OF_THOUGHT = re.compile(rf"[.!?](?!\S)|\n|{_REASON}", re.I)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])[ \t]|(?<=[.!?][\"”’')])[ \t]|\n|(?<=[。！？])")
_RETRACTS = re.compile(r"\W{0,4}(?:not|neither|either|never|none|between|un(?:clear|known|certain))\b", re.I)


def plain(text: str) -> str:
    """`text` without Markdown emphasis, quotation marks, LaTeX wrappers and full-width forms."""
    if not text.isascii():
        text = _WIDE_STOP.sub(lambda stop: {"。": ".", "、": ","}.get(stop[0], stop[0]) + " ", text).translate(_NARROW)
    return _DECORATION.sub("", re.sub(r"(?<=\d)\s?\*\*?\s?(?=\d)", "×", text)).strip()


def sentences_of(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_BREAK.split(text) if (sentence := part.strip())]


def ends_statement(rest: str) -> bool:
    return _ENDS.match(rest) is not None and not hedges(rest)


def hedges(rest: str) -> bool:
    return _HEDGES.match(rest) is not None


def same_thought(rest: str) -> str:
    """What follows a value in its own sentence, up to any reason that is given for it."""
    end = _END_OF_THOUGHT.search(rest)
    return rest[: end.start()] if end else rest


def before_reason(rest: str) -> str:
    return re.split(_REASON, rest, maxsplit=1, flags=re.I)[0]


def is_conditional(rest: str) -> bool:
    return _CONDITIONS.search(same_thought(rest)) is not None


def retracts(statement: str) -> bool:
    """Whether "the answer is ..." goes on to withdraw an earlier answer, as in "is not refund"."""
    return _RETRACTS.match(statement) is not None or re.search(r"^.{0,30}\bor\b", statement) is not None
