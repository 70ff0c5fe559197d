"""Numbers as people and models spell them."""

import re
import unicodedata
from decimal import Context, Decimal
from http import HTTPStatus

from consensus.answers.canonical import MAX_DIGITS
from consensus.answers.phrases import ends_statement, is_conditional, plain, same_thought

# Each spelling, with its thousands mark and its decimal mark. "1,000" is a thousand; "1.000" and "0,125" are not.
_SPELLINGS = (
    (r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", ",", "."),
    (r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?", ",", "."),
    (r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})", ".", ","),
    (r"[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d+)?", " '’", ","),
    (r"\d+,\d+", "", ","),
    (r"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?", "", "."),
)
# Powers of ten. A word that means one thing in one language and another in the next, such as "billón", is not here.
_SCALES = {
    2: "hundred",
    3: "thousand|grand|tausend|тыс|тысячи?|千",
    4: "万|萬",
    5: "lakhs?",
    6: "million|millionen|millones|millón|milione|milioni|milhões|milhão|miljoen|млн|百万|百萬",
    7: "crores?|千万|千萬",
    8: "亿|億",
    9: "billion|milliarden?|milliards?|млрд",
    12: "trillion",
}
_EASTERN_UNITS = "美?元|[个個]月?|[人岁歲天日年米次只本件名块円]|小[时時]|分[钟鐘]|公[里斤]|[원개명]"
_NUMBER = re.compile(
    r"(?:(?:about|approximately|roughly|around|[~≈])\s*)?[{$]*\s*(?P<sign>[-+−–]?)(?:(?:[$€£¥₹]|USD|EUR|GBP) ?)?"
    r"(?P<late_sign>[-−]?)(?:(?P<whole>\d{1,30}) (?=\d{1,2}/\d))?(?:"
    + "|".join(rf"(?P<spelling{index}>{pattern})(?![.,]?\d)" for index, (pattern, _, _) in enumerate(_SPELLINGS))
    + r")(?: ?/ ?(?P<divisor>[1-9]\d{0,30})(?![.,]?\d))?[}$]*(?: ?(?:"
    + "|".join(rf"(?P<scale{power}>{words})" for power, words in reversed(_SCALES.items()))
    + r")(?![a-zа-я]))?"
    rf"(?: ?(?:[%€£¥₹]|\^?\{{?\\circ\}}?|°[CF]?|{_EASTERN_UNITS}))?[}}$]*"
    r"(?P<unit>(?: \{? ?(?!(?:because|since|as|given|due)\b)[a-zµ]{1,20}\}?){0,3}(?:/(?![ivx]\b|pi\b|e\b)[a-z]{1,8})?)"
    r"[}$]*",
    re.I,
)
_FRACTION = re.compile(r" ?\\[dt]?frac\{(-?\d{1,30})\}\{(\d{1,30})\}")
_VULGAR = re.compile("[¼-¾⅐-⅞]")
# What may stand before a result: a name, or a sum with no unknown in it. "2x = 10" states no answer.
_WORKING = re.compile(
    r"(?:\$?[^\W\d_]{1,20} ?=)?(?:(?:\([a-z -]{3,30}\)| x(?= \d)|[\d $€£%()+*/^×÷−-]|[.,](?=\d))++=)*+"
)
_MAGNITUDES = (
    r"(?:m|b|tr|quadr)il+[ijhy]?(?:[oõó]|a[rd])\w*|mil|mille|mila|mill?s?|bil|mio|mrd|ml[nd]|bn|mn|dozens?|lacs?|cr"
    r"|hundred\w*|thousand\w*|lakhs?|crores?|hundert|duizend|tusen|tys|tusind|ribu|juta|halves|half|thirds?|quarters"
    r"|fifths?|tenths?|thou|tr?n|bln|score|gross|bin|hazaa?r|(?:kh)?arab"
)
# Words after a number that change what it means, so that they are not its unit.
_NOT_UNITS = re.compile(
    rf"\b(?:{_MAGNITUDES}|or|and|to|not|is|are|was|were|plus|minus|times|squared|cubed|pi|k|x|factorial|sqrt|error"
    r"|maybe|if|unless|below|negative|repeating|recurring|b|(?-i:[MGT]|MM))\b",
    re.I,
)
_SCALED_AFTER = re.compile(rf"\b(?:{_MAGNITUDES})\b", re.I)
_MONEY_SCALE = re.compile(r"[$€£¥₹]\s?[\d.,]+ (?:[mbt]|mm|tn)\b")
_ASIDE = re.compile(r"\([^()]*\)\s*\Z")
_STEP = re.compile(r"(\s*+)[*#]*+\s*+(\d)[.)]\** +\S")
_RESULT = re.compile(r"(?:=|\b(?:so|makes?|gives?|totals?|total of)\b)\D{0,30}?(\d[\d,.]*)")
_STATUS_LINES = tuple(f"{status.value} {status.phrase}".casefold() for status in HTTPStatus)
_EXACT = Context(prec=2 * MAX_DIGITS)
_QUOTIENTS = Context(prec=28)


def stated_number(text: str) -> Decimal | None:
    """The number that `text` opens with, or the result of the one sum on its first line, as in "x = 3 + 4 = 7"."""
    line = plain(text[: 3 * MAX_DIGITS]).partition("\n")[0].rstrip(". \r")
    working, equals, result = line.rpartition("=")
    if equals and _WORKING.fullmatch(working + equals) and _NUMBER.fullmatch(result.strip()):
        return opening_number(result)
    return opening_number(text)


def opening_number(text: str) -> Decimal | None:
    """The number that `text` states at its start, with or without a unit."""
    if (step := _STEP.match(text)) and ("\n" in step[1] or re.search(rf"\s{int(step[2]) + 1}[.)]\W*\s", text)):
        return None
    text = _with_plain_fractions(plain(text[: 3 * MAX_DIGITS].replace("{,}", ",")))
    match = _NUMBER.match(text)
    if match is None or text.casefold().startswith(_STATUS_LINES):
        return None
    if _NOT_UNITS.search(match["unit"]) or _MONEY_SCALE.search(match[0]):
        return None
    digits, grouping, point = next(
        (match[f"spelling{index}"], grouping, point)
        for index, (_, grouping, point) in enumerate(_SPELLINGS)
        if match[f"spelling{index}"]
    )
    if not _stands_alone(digits, text[match.end() :]):
        return None
    number = Decimal(digits.translate(dict.fromkeys(map(ord, grouping))).replace(point, "."))
    if match["divisor"]:
        number = _QUOTIENTS.divide(number, Decimal(match["divisor"]))
    if match["whole"]:
        if number >= 1:
            return None
        number = _QUOTIENTS.add(number, Decimal(match["whole"]))
    number = _EXACT.scaleb(number, next((power for power in _SCALES if match[f"scale{power}"]), 0))
    return number.copy_negate() if match["sign"].strip("+") or match["late_sign"] else number


def _with_plain_fractions(text: str) -> str:
    def spelled(fraction: re.Match[str], parts: str) -> str:
        return " " + parts if fraction.string[: fraction.start()][-1:].isdigit() else parts

    text = _FRACTION.sub(lambda it: spelled(it, f"{it[1]}/{it[2]}"), text)
    return _VULGAR.sub(lambda it: spelled(it, unicodedata.normalize("NFKC", it[0]).replace("⁄", "/")), text)


def _stands_alone(digits: str, rest: str) -> bool:
    """Whether the number is all that its sentence states, and no working after it leads to another."""
    if not ends_statement(rest) or is_conditional(rest) or rest.startswith(("(", ".(", "!!")):
        return False
    thought = same_thought(rest)
    if _SCALED_AFTER.search(thought) or re.search(r"\w", _ASIDE.sub("", thought)):
        return False
    results = _RESULT.findall(rest.partition("\n\n")[0])
    return not results or re.search(rf"(?<![\d.]){re.escape(digits)}(?!\d)", rest) is not None
