"""The number formats that make a code of a number, such as 00000 for a postcode, or (###) ###-#### for a phone.

A code's zeros and dashes are part of it. Other formats only dress an amount, whose value says more than they show.
"""

import operator
import re

_QUOTED = r'"[^"]*"'
_ESCAPED = r"\\."
_SPACING = r"[_*]."
_BRACKETED = r"\[[^\]]*\]"
# Examples: '"No. "', r"\-", "_)", "[Red]", "0"
_TOKEN = re.compile(f"{_QUOTED}|{_ESCAPED}|{_SPACING}|{_BRACKETED}|.", re.DOTALL)
_COMPARISON = "(?P<comparison><=|>=|<>|<|>|=)"
_BOUND = r"(?P<bound>-?\d+(?:\.\d+)?)"
# Example: "[<=9999999]"
_CONDITION = re.compile(rf"\[{_COMPARISON}{_BOUND}\]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_DIGITS = ("0", "#", "?")
_OF_AN_AMOUNT = {".", ",", "%", "E", "e", "@"}
# Example: "#"
_DIGIT = re.compile("[0#?]")
# Example: "# ?/?"
_FRACTION = re.compile("[?#]/")
_PADDED = f"0.*{_DIGIT.pattern}"
_DASHED = f"[#?].*[-)].*{_DIGIT.pattern}"
# Examples: "00000", "(###) ###-####"
_PADDED_OR_DASHED = re.compile(f"{_PADDED}|{_DASHED}")


def is_mask(code: str) -> bool:
    return any(map(_is_mask, _sections(code)))


def masked(number: int, code: str) -> str | int:
    """A whole number that is not negative, as a spreadsheet shows it."""
    tokens = next((section for section in _sections(code) if _applies(section, number)), [])
    if not _is_mask(tokens):
        return number
    digits = list(str(number))
    first = next(place for place, token in enumerate(tokens) if token in _DIGITS)
    shown = []
    for place, token in reversed(list(enumerate(tokens))):
        if token not in _DIGITS:
            shown.append(_literal(token))
        elif digits:
            shown.append("".join(digits) if place == first else digits.pop())
        elif token == "0":
            shown.append("0")
    return "".join(reversed(shown)).strip()


def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _applies(section: list[str], number: int) -> bool:
    conditions = filter(None, map(_CONDITION.fullmatch, section))
    return all(_COMPARISONS[found["comparison"]](number, float(found["bound"])) for found in conditions)


def _is_mask(section: list[str]) -> bool:
    shape = "".join(token if token in _DIGITS else _DIGIT.sub("x", _literal(token)) for token in section)
    if _OF_AN_AMOUNT.intersection(section) or _FRACTION.search(shape):
        return False
    return _PADDED_OR_DASHED.search(shape) is not None


def _literal(token: str) -> str:
    if token.startswith('"'):
        return token[1:-1]
    if token.startswith("\\"):
        return token[1:]
    return token if len(token) == 1 else ""
