"""Numbers as people and models spell them."""

import math
import re
import unicodedata
from decimal import Context, Decimal
from http import HTTPStatus
from typing import NamedTuple

from consensus.answers.canonical import MAX_DIGITS
from consensus.answers.phrases import ends_statement, is_conditional, plain, same_thought
from consensus.answers.qualifiers import is_qualified
from consensus.answers.units import CURRENCIES, CURRENCY_SIGN, unit_named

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
_ROUGHLY = r"(?:(?:about|approximately|roughly|around|[~≈])\s*)?"
_OPENS, _CLOSES = r"[{$]*\s*", r"[}$]*"  # LaTeX
_SIGNS = rf"(?P<sign>[-+−–]?)(?:(?P<currency>{CURRENCY_SIGN}) ?)?(?P<late_sign>[-−]?)"
_WHOLE_PART = r"(?:(?P<whole>\d{1,30}) (?=\d{1,2}/\d))?"
_DIGITS = "|".join(rf"(?P<spelling{index}>{it[0]})(?![.,]?\d)" for index, it in enumerate(_SPELLINGS))
_DIVISOR = r"(?: ?/ ?(?P<divisor>[1-9]\d{0,30})(?![.,]?\d))?"
_SCALE = "|".join(rf"(?P<scale{power}>{words})" for power, words in reversed(_SCALES.items()))
_SYMBOL = rf"(?: ?(?P<symbol>[%€£¥₹₩₽¢]|\^?\{{?\\circ\}}?|°[CF]?|{_EASTERN_UNITS}))?"
_UNIT_WORD = r" \{? ?(?!(?:because|since|as|given|due)\b)[a-zµ]{1,20}\}?"
_PER_UNIT = r"/(?![ivx]\b|pi\b|e\b)[a-z]{1,8}"
_NUMBER = re.compile(
    rf"{_ROUGHLY}{_OPENS}{_SIGNS}{_WHOLE_PART}(?:{_DIGITS}){_DIVISOR}{_CLOSES}"
    rf"(?: ?(?:{_SCALE})(?![a-zа-я]))?{_SYMBOL}{_CLOSES}(?P<unit>(?:{_UNIT_WORD}){{0,3}}(?:{_PER_UNIT})?){_CLOSES}",
    re.I,
)
# Accounts write a negative amount as (123.45), $(123.45), (123.45) EUR or 88.10-.
_BESIDE = r"[^\d()\n-]{0,4}"
_IN_BRACKETS = re.compile(rf"({_BESIDE})\(({_BESIDE}\d[^()\n-]{{0,60}})\)({_BESIDE})")
_MINUS_LAST = re.compile(rf"({_BESIDE})(\d[^()\n-]{{0,60}})(?<=[\d€£¥₹$])[-−]({_BESIDE})")
# "(5)" may name an option, and "(3,50)" a pair.
_LIKE_MONEY = re.compile(r"\d\.\d\d(?!\d)|\d[,'’]\d{3}(?!\d)|\d[. ]\d{3},\d\d(?!\d)")
_DECIMAL_COMMA = re.compile(r"\d,\d\d(?!\d)")
_REMARK = re.compile(r"(?: - | ?[—–:] ?)[^\W\d][^\d\n.]*+(?=[\n.]|\Z)")  # "8 - clear and right"
_FIRST_ASIDE = re.compile(r" ?\(([^()]{1,40})\)")
_UNIT_ASIDE = re.compile(r" ?\((?:in )?([^\d()]{1,30})\)")
# What stands between a score and the top of its scale.
OUT_OF = (
    r"(?: ?/ ?| (?:(?:stars?|points?) )?\(?(?:out of (?:a possible )?|of |on a scale (?:of|from) [01] ?(?:to|-|–) ?))"
)
_OUT_OF = re.compile(rf"(?<=\d){OUT_OF}(\d{{1,30}})(?:\.0+)?(?![.,]?\d)\)?", re.I)
_AFTER_SCORE = re.compile(r"(?: (?:stars?|points?|marks?|overall|in total))*", re.I)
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


class Amount(NamedTuple):
    number: Decimal
    unit: str = ""  # The normal spelling of a known unit or currency.
    is_quotient: bool = False  # If true, nobody wrote its digits: they come from dividing.


def stated_amount(text: str, *, top: Decimal | None = None) -> Amount | None:
    """The amount that a whole value states, such as a field's. On a scale whose `top` is 5, "4/5" is 4."""
    return _negative_in_accounts(text) or concluded_amount(text, top=top)


def _negative_in_accounts(text: str) -> Amount | None:
    """The amount of a `text` that is all like "(123.45)" or "88.10-"."""
    text = plain(text[: 3 * MAX_DIGITS])
    found = _IN_BRACKETS.fullmatch(text) or _MINUS_LAST.fullmatch(text)
    if found is None:
        return None
    written = "".join(found.groups())
    match, amount = _NUMBER.fullmatch(written), opening_amount(written)
    if match is None or amount is None or match["sign"] or match["late_sign"]:
        return None
    is_money = amount.unit in CURRENCIES and not match["unit"].islower()  # "(5 dollars)" is an aside.
    looks_like_money = _LIKE_MONEY.search(written) or (found.re is _MINUS_LAST and _DECIMAL_COMMA.search(written))
    if is_money or (looks_like_money and not match["unit"]):
        return amount._replace(number=amount.number.copy_negate())
    return None


def concluded_amount(text: str, *, top: Decimal | None = None) -> Amount | None:
    """The amount that `text` opens with, or the result of the one sum on its first line, as in "x = 3 + 4 = 7"."""
    line = plain(text[: 3 * MAX_DIGITS]).partition("\n")[0].rstrip(". \r")
    working, equals, result = line.rpartition("=")
    if equals and _WORKING.fullmatch(working + equals) and _NUMBER.fullmatch(result.strip()):
        return opening_amount(result.removesuffix("$") if working.startswith("$") else result, top=top)
    return opening_amount(text, top=top)


def opening_amount(text: str, *, top: Decimal | None = None) -> Amount | None:
    """The amount that `text` states at its start."""
    if (step := _STEP.match(text)) and ("\n" in step[1] or re.search(rf"\s{int(step[2]) + 1}[.)]\W*\s", text)):
        return None
    text = _with_plain_fractions(plain(text[: 3 * MAX_DIGITS].replace("{,}", ",")))
    if top is not None:
        text = _OUT_OF.sub(r"/\1", text, count=1)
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
    rest = text[match.end() :]
    if top is not None and (remark := _REMARK.match(rest)) and _is_only_comment(remark[0], digits):
        rest = rest[remark.end() :]
    if not _stands_alone(digits, rest) or (unit := _unit(match, rest)) is None:
        return None
    number = Decimal(digits.translate(dict.fromkeys(map(ord, grouping))).replace(point, "."))
    is_score = bool(top is not None and match["divisor"] and not match["whole"] and abs(top) > 1)
    if is_score and Decimal(match["divisor"]) != top:  # On a scale to 10, "4/5" may be 0.8, 4 or 8.
        return None
    if is_score and not _AFTER_SCORE.fullmatch(match["unit"]):  # "3 out of 10 tests fail"
        return None
    is_quotient = match["divisor"] is not None and not is_score
    if is_quotient and top is None and math.gcd(int(number), int(match["divisor"])) > 1:
        return None  # "10/10" is a score and "120/80" a pressure. A fraction is written in its lowest terms.
    if is_quotient:
        number = _QUOTIENTS.divide(number, Decimal(match["divisor"]))
    if match["whole"]:
        if number >= 1:
            return None
        number = _QUOTIENTS.add(number, Decimal(match["whole"]))
    number = _EXACT.scaleb(number, next((power for power in _SCALES if match[f"scale{power}"]), 0))
    is_negative = match["sign"].strip("+") or match["late_sign"]
    amount = Amount(number.copy_negate() if is_negative else number, unit, is_quotient)
    return None if _is_restated_otherwise(amount, rest) else amount


def _unit(number: re.Match[str], rest: str) -> str | None:
    """`None` if the number has two, as "€5 dollars" has."""
    sign = number["currency"] or ""
    if sign in ("", "$"):
        sign = "$" if number[0].count("$") % 2 else ""  # A pair of them is LaTeX.
    symbol = "°" if "circ" in (number["symbol"] or "") else number["symbol"] or ""
    words = f"{symbol} {re.sub('[{}]', '', number['unit'])}".strip()
    if not words and (aside := _UNIT_ASIDE.match(rest)):
        words = aside[1]
    return unit_named(re.sub(r"°\s+", "°", words), sign=sign)


def _is_only_comment(remark: str, digits: str) -> bool:
    return not (_SCALED_AFTER.search(remark) or is_qualified(digits, remark.casefold()))


def _is_restated_otherwise(amount: Amount, rest: str) -> bool:
    """Whether an aside gives the same number in another unit, as in "5 mg (5 g)"."""
    aside = _FIRST_ASIDE.match(rest)
    other = opening_amount(aside[1]) if aside and amount.unit else None
    return other is not None and other.number == amount.number and other.unit not in ("", amount.unit)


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
