"""Whether a value that opens some text is really stated there, or only begins a longer thought."""

import re

from consensus.answers.grammar import either

# decoration = emphasis or quote / double brackets / LaTeX wrapper / outer underscores
_EMPHASIS_OR_QUOTE = r"[*`\"“”「」『』【】]"
_DOUBLE_BRACKETS = r"\[\[|\]\]"
_LATEX_DELIMITER = r"\\[()\[\]]"
_LATEX_FONT = r"\\(?:text|textbf|mathrm|mathbf)\b"
_LATEX_SPACE = r"\\[,!;]"
_LATEX_ESCAPE = r"\\(?=[$%_ ])"
_OUTER_UNDERSCORES = r"(?<![\w\\])_+|_+(?!\w)"
_LATEX_WRAPPER = f"{_LATEX_DELIMITER}|{_LATEX_FONT}|{_LATEX_SPACE}|{_LATEX_ESCAPE}"
# Examples: "**yes**", "[[B]]", r"\text{B}", "_yes_"
_DECORATION = re.compile(either(_EMPHASIS_OR_QUOTE, _DOUBLE_BRACKETS, _LATEX_WRAPPER, _OUTER_UNDERSCORES))
# A star between digits is no emphasis. Example: "3 * 4"
_TIMES = re.compile(r"(?<=\d)\s?\*\*?\s?(?=\d)")

_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | dict.fromkeys((0xA0, 0x202F, 0x2009, 0x3000), 32)
_IDEOGRAPHIC_STOPS = {"。": ".", "、": ","}
_WIDE_SIGN = "[，：；！？]"
# One that is not between two digits. Examples: "是。", "是，因为"
_WIDE_STOP = re.compile(either("[。、]", rf"{_WIDE_SIGN}(?!\d)", rf"(?<!\d){_WIDE_SIGN}"))

_REASON_WORD = r"\b(?:because|since|as(?! well| long| soon)|given|due|which)\b|因为|因為"
# Example: "because it is late"
_REASON = re.compile(_REASON_WORD, re.I)

# end of a statement = *space (end of line / stop / opening of an aside / "it is" in Japanese or Korean / reason)
_END_OF_LINE = r"$|[\r\n]"
_STOP = r"[.!,;:](?![\w\\]|\.+(?!\.| ))"  # Not that of "3.5", nor an ellipsis that trails off.
_OPENS_ASIDE = "[—–(]|- "
# Examples: ". It is late.", " (see above)", " because it is late"
_ENDS = re.compile(r"[ \t]*" + either(_END_OF_LINE, _STOP, _OPENS_ASIDE, "です|입니다", _REASON_WORD))

_OR_IN_WORDS = r"[\s,(]{0,4}(?:or|nor|vs|versus|and/or)\b"
_SLASH_OR_QUESTION = r"\s{0,2}[/?？或]"
# Examples: ", or deny", "/deny", "?"
_HEDGES = re.compile(either(_OR_IN_WORDS, _SLASH_OR_QUESTION))

_CONDITION_WORD = r"\b(?:if|unless|otherwise|or|maybe|perhaps|depending|provided)\b"
# Example: ", if it is late"
_CONDITIONS = re.compile(either(_CONDITION_WORD, "如果|否则|或"), re.I)

END_OF_SENTENCE = r"[.!?](?!\S)|\n"
# Examples: ". Next", " since it is late"
_END_OF_THOUGHT = re.compile(either(END_OF_SENTENCE, _REASON_WORD), re.I)

_SPACE_AFTER_STOP = r"(?<=[.!?])[ \t]"
_SPACE_AFTER_QUOTED_STOP = r"(?<=[.!?][\"”’')])[ \t]"
_AFTER_WIDE_STOP = "(?<=[。！？])"
# Examples: "One. Two", "(One.) Two"
_SENTENCE_BREAK = re.compile(either(_SPACE_AFTER_STOP, _SPACE_AFTER_QUOTED_STOP, r"\n", _AFTER_WIDE_STOP))

_RETRACTING_WORD = "not|neither|either|never|none|between|un(?:clear|known|certain)"
# Examples: " not refund", " unclear"
_RETRACTS = re.compile(rf"\W{{0,4}}(?:{_RETRACTING_WORD})\b", re.I)
# Example: " refund or deny"
_EARLY_OR = re.compile(r"^.{0,30}\bor\b")
# Example: ", so"
_WORD_CHARACTER = re.compile(r"\w")


def plain(text: str) -> str:
    """`text` without Markdown emphasis, quotation marks, LaTeX wrappers and full-width forms."""
    if not text.isascii():
        text = _WIDE_STOP.sub(_with_space, text).translate(_NARROW)
    text = _TIMES.sub("×", text)
    return _DECORATION.sub("", text).strip()


def _with_space(stop: re.Match[str]) -> str:
    return _IDEOGRAPHIC_STOPS.get(stop[0], stop[0]) + " "


def sentences_of(text: str) -> list[str]:
    parts = [part.strip() for part in _SENTENCE_BREAK.split(text)]
    return [part for part in parts if part]


def has_words(text: str) -> bool:
    return _WORD_CHARACTER.search(text) is not None


def ends_statement(rest: str) -> bool:
    return _ENDS.match(rest) is not None and not hedges(rest)


def hedges(rest: str) -> bool:
    return _HEDGES.match(rest) is not None


def same_thought(rest: str) -> str:
    """What follows a value in its own sentence, up to any reason that is given for it."""
    end = _END_OF_THOUGHT.search(rest)
    return rest[: end.start()] if end else rest


def before_reason(rest: str) -> str:
    return _REASON.split(rest, maxsplit=1)[0]


def is_conditional(rest: str) -> bool:
    return _CONDITIONS.search(same_thought(rest)) is not None


def retracts(statement: str) -> bool:
    """Whether "the answer is ..." goes on to withdraw an earlier answer, as in "is not refund"."""
    return _RETRACTS.match(statement) is not None or _EARLY_OR.search(statement) is not None
