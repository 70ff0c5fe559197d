r"""Backslashes that a model did not double. JSON would read LaTeX's \frac as a form feed and "rac"."""

import re

from consensus.answers.grammar import either
from consensus.answers.windows import matches

# The parts down to _FILE are what may follow a backslash.
# These LaTeX commands open like a tab or a line break, and no line opens like their rest.
_LIKE_A_TAB = r"t(?:imes|heta|ilde|anh|frac|riangle[a-z]{0,5}|herefore|ext(?:bf|it|rm|tt|sf|style|(?=\{)))"
_LIKE_A_LINE_BREAK = r"n(?:eq(?![\d_]| ?[=.(\[])|abla|otin|[lg]eq|ewline|onumber|oindent|subseteq)"
_END_OF_NAME = "(?![A-Za-z])"
_COMMAND = either(_LIKE_A_TAB, _LIKE_A_LINE_BREAK) + _END_OF_NAME
# These are less sure, since "\ni = 0" does start a line.
_SHORT_COMMAND = either("t(?:au|an|op|o)", "n(?:exists|mid|eg|ot|e|i|u)") + _END_OF_NAME
_TEXT = f"b[A-Za-z]|[fr][a-z]|{_COMMAND}"  # Nobody means a backspace, a form feed or a lone return inside a word.
_AFTER_DRIVE = either(r"(?<=\b[C-PR-Z]:\\)", r"(?<=[\"'][c-z]:\\)")
_PATH = f"{_AFTER_DRIVE}[nt][a-z]"  # C:\new
_AFTER_MATH = r"(?<=[\"' $({^_=]\\)"
_BEFORE_MATH = r"(?=[$^_{}])"
_FORMULA = f"{_AFTER_MATH}{_SHORT_COMMAND}|{_SHORT_COMMAND}{_BEFORE_MATH}"  # x \to 0
_FILE = r"[nt][a-z][\w-]{0,60}\.\w{1,4}[\"']"  # The end of docs\new.txt

# A doubled backslash is matched too, so that its second half is not taken for a suspect.
# Examples: r'"\frac{1}{2}"', r'"docs\new.txt"', r'"x \to 0"'
_PAIR_OR_SUSPECT = re.compile(rf"\\(?:\\|(?=(?P<suspect>{_TEXT}|{_PATH}|{_FILE}|{_FORMULA})))")
_OPENS_AS_PATH = r"(?<=\"[A-Za-z]:\\)[nt]"
# Examples: r'"\frac{1}{2}"', r'"C:\new"'
_PAIR_OR_MISTAKE = re.compile(rf"\\(?:\\|(?=(?P<suspect>{_TEXT}|{_OPENS_AS_PATH})))")

# escape = "\" (exact / doubled / a character, whose kind depends on what follows it)
# The name of the group that matches is the escape's kind.
_EXACT = r"(?P<exact>u[0-9a-fA-F]{4}|[\"'/])"
_DOUBLED = r"(?P<doubled>\\)"
_KIND_AHEAD = either(
    f"(?P<text>{_TEXT}|[^bfnrt])",
    f"(?P<path>{_PATH})",
    f"(?P<formula>{_FORMULA})",
    f"(?P<short>b|{_SHORT_COMMAND})",
    "(?P<control>.)",
)
# Examples: r"\u00e9", r"\alpha", r"one\ntwo"
_ESCAPE = re.compile(r"\\" + either(_EXACT, _DOUBLED, f"(?={_KIND_AHEAD})."), re.S)

_QUOTE = """["']"""
# Example: r'"$x \to 0$"'
_ALL_FORMULA = re.compile(rf"{_QUOTE}\$[^$]++\${_QUOTE}")
_FIRST_FOLDER = r"(?:\.\.?|[\w-]++)"
_INNER_FOLDER = r"\\[nt][\w-]++(?=\\)"
# Example: r'"docs\tests\new.txt"'
_RELATIVE_PATH = re.compile(rf"{_QUOTE}{_FIRST_FOLDER}(?:{_INNER_FOLDER})*+\\{_FILE}")
# Example: r'"needs\_review"'
_NAME_IN_MARKDOWN = re.compile(rf"{_QUOTE}\w++(?:\\_\w++)++{_QUOTE}")
# Examples: '"', r"\'"
_QUOTE_OR_ESCAPE = re.compile(r'"|\\.', re.S)
_STRICT_QUOTES = {'"': '\\"', "\\'": "'"}


def has_suspects(text: str) -> bool:
    """Whether some JSON, though it may be valid, has a backslash that was perhaps meant as text."""
    return "\\" in text and any(found["suspect"] for found in matches(_PAIR_OR_SUSPECT, text))


def has_mistakes(text: str) -> bool:
    """Whether valid JSON has a backslash that was all but surely meant as text."""
    return "\\" in text and any(found["suspect"] for found in matches(_PAIR_OR_MISTAKE, text))


def strict_string(string: str, *, must_be_exact: bool = True) -> str:
    """A quoted string as strict JSON, with the backslashes that are text doubled.

    If it `must_be_exact`, a backslash that may or may not be text raises `ValueError`.
    """
    if _NAME_IN_MARKDOWN.fullmatch(string):
        string = string.replace("\\", "")
    kinds = {found.lastgroup for found in _ESCAPE.finditer(string)}
    knows_escapes = bool(kinds & {"control", "doubled"})
    has_formula = "formula" in kinds and not knows_escapes
    if "text" in kinds or (has_formula and _ALL_FORMULA.fullmatch(string)):
        is_in_doubt = knows_escapes
        string = _ESCAPE.sub(_as_text, string)
    else:
        is_in_doubt = has_formula or "path" in kinds or _RELATIVE_PATH.fullmatch(string) is not None
    if is_in_doubt and must_be_exact:
        raise ValueError("a backslash may or may not be text")
    inner = _QUOTE_OR_ESCAPE.sub(lambda found: _STRICT_QUOTES.get(found[0], found[0]), string[1:-1])
    return f'"{inner}"'


def _as_text(escape: re.Match[str]) -> str:
    return escape[0] if escape.lastgroup in ("exact", "doubled", "control") else "\\" + escape[0]
