r"""Backslashes that a model did not double. JSON would read LaTeX's \frac as a form feed and "rac"."""

import re

from consensus.answers.windows import matches

# What may follow a backslash. These LaTeX commands open like a tab or a line break, and no line opens like their rest.
_COMMAND = (
    r"(?:t(?:imes|heta|ilde|anh|frac|riangle[a-z]{0,5}|herefore|ext(?:bf|it|rm|tt|sf|style|(?=\{)))"
    r"|n(?:eq(?![\d_]| ?[=.(\[])|abla|otin|[lg]eq|ewline|onumber|oindent|subseteq))(?![A-Za-z])"
)
_SHORT_COMMAND = r"(?:t(?:au|an|op|o)|n(?:exists|mid|eg|ot|e|i|u))(?![A-Za-z])"  # But "\ni = 0" does start a line.
_TEXT = rf"b[A-Za-z]|[fr][a-z]|{_COMMAND}"  # Nobody means a backspace, a form feed or a lone return inside a word.
_PATH = r"(?:(?<=\b[C-PR-Z]:\\)|(?<=[\"'][c-z]:\\))[nt][a-z]"  # C:\new
_FORMULA = rf"(?<=[\"' $({{^_=]\\){_SHORT_COMMAND}|{_SHORT_COMMAND}(?=[$^_{{}}])"  # x \to 0
_FILE = r"[nt][a-z][\w-]{0,60}\.\w{1,4}[\"']"  # The end of docs\new.txt

_PAIR_OR_SUSPECT = re.compile(rf"\\(?:\\|(?=(?P<suspect>{_TEXT}|{_PATH}|{_FILE}|{_FORMULA})))")
_PAIR_OR_MISTAKE = re.compile(rf"\\(?:\\|(?=(?P<suspect>{_TEXT}|(?<=\"[A-Za-z]:\\)[nt])))")
# The name of the group that matches is the escape's kind.
_ESCAPE = re.compile(
    r"\\(?:(?P<exact>u[0-9a-fA-F]{4}|[\"'/])|(?P<doubled>\\)"
    rf"|(?=(?P<text>{_TEXT}|[^bfnrt])|(?P<path>{_PATH})|(?P<formula>{_FORMULA})"
    rf"|(?P<short>b|{_SHORT_COMMAND})|(?P<control>.)).)",
    re.S,
)
_ALL_FORMULA = re.compile(r"""["']\$[^$]++\$["']""")
_RELATIVE_PATH = re.compile(rf"""["'](?:\.\.?|[\w-]++)(?:\\[nt][\w-]++(?=\\))*+\\{_FILE}""")
_NAME_IN_MARKDOWN = re.compile(r"""["']\w++(?:\\_\w++)++["']""")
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
