"""The grammar of a number, as in "about -$1,200.50 million per year".

number = [roughly] signs [whole part] digits [divisor] [scale] [symbol] [unit]
signs  = [sign] [currency] [sign]
unit   = up to three words, and perhaps "/" and another

LaTeX's braces and dollar signs may stand around the digits, the symbol and the unit.
"""

import re
from typing import NamedTuple

from consensus.answers.grammar import either
from consensus.answers.units import CURRENCY_SIGN


class Spelling(NamedTuple):
    """One way to write the digits."""

    pattern: str
    grouping_marks: str
    decimal_mark: str


_FIRST_GROUP = r"[1-9]\d{0,2}"
_AFTER_POINT = r"(?:\.\d+)?"
_GROUPS_WITH_POINTS = either(r"(?:\.\d{3})+,\d+", r"(?:\.\d{3}){2,}")
_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"

# By the name of each one's group in `NUMBER`. "1,000" is a thousand; "1.000" and "0,125" are not.
SPELLINGS = {
    "english": Spelling(_FIRST_GROUP + r"(?:,\d{3})+" + _AFTER_POINT, ",", "."),  # 1,234,567.8
    "indian": Spelling(r"[1-9]\d?(?:,\d\d)+,\d{3}" + _AFTER_POINT, ",", "."),  # 12,34,567.8
    "german": Spelling(_FIRST_GROUP + _GROUPS_WITH_POINTS, ".", ","),  # 1.234.567,8
    "spaced": Spelling(_FIRST_GROUP + r"(?:[ '’]\d{3})+(?:[.,]\d+)?", " '’", ","),  # 1 234 567,8
    "decimal_comma": Spelling(r"\d+,\d+", "", ","),  # 0,125
    "plain": Spelling(either(rf"\d+{_AFTER_POINT}", r"\.\d+") + _EXPONENT, "", "."),  # 1.5e3
}
# Powers of ten. A word that means one thing in one language and another in the next, such as "billón", is not here.
SCALES = {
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

NO_MORE_DIGITS = r"(?![.,]?\d)"
_LATEX_OPENS = r"[{$]*\s*"
_LATEX_CLOSES = r"[}$]*"

_ROUGHLY = r"(?:(?:about|approximately|roughly|around|[~≈])\s*)?"
_SIGNS = f"(?P<sign>[-+−–]?)(?:(?P<currency>{CURRENCY_SIGN}) ?)?(?P<late_sign>[-−]?)"
_WHOLE_PART = r"(?:(?P<whole>\d{1,30}) (?=\d{1,2}/\d))?"  # The 2 of "2 1/2".
_DIGITS = either(*(f"(?P<{name}>{spelling.pattern}){NO_MORE_DIGITS}" for name, spelling in SPELLINGS.items()))
_DIVISOR = rf"(?: ?/ ?(?P<divisor>[1-9]\d{{0,30}}){NO_MORE_DIGITS})?"

_SCALE_WORD = either(*(f"(?P<scale{power}>{words})" for power, words in reversed(SCALES.items())))
_SCALE = f"(?: ?{_SCALE_WORD}(?![a-zа-я]))?"

_DEGREES = r"\^?\{?\\circ\}?|°[CF]?"
_EASTERN_UNITS = "美?元|[个個]月?|[人岁歲天日年米次只本件名块円]|小[时時]|分[钟鐘]|公[里斤]|[원개명]"
_SYMBOL = f"(?: ?(?P<symbol>[%€£¥₹₩₽¢]|{_DEGREES}|{_EASTERN_UNITS}))?"

_NO_REASON = r"(?!(?:because|since|as|given|due)\b)"
_UNIT_WORD = r" \{? ?" + _NO_REASON + r"[a-zµ]{1,20}\}?"
_NO_DIVISOR = r"(?![ivx]\b|pi\b|e\b)"
_PER_UNIT = f"/{_NO_DIVISOR}[a-z]{{1,8}}"
_UNIT = f"(?P<unit>(?:{_UNIT_WORD}){{0,3}}(?:{_PER_UNIT})?)"

_VALUE = f"{_LATEX_OPENS}{_SIGNS}{_WHOLE_PART}{_DIGITS}{_DIVISOR}{_LATEX_CLOSES}"
# Examples: "about -$1,200.50 million per year", "2 1/2 cups", r"$90^\circ$", "60 km/h"
NUMBER = re.compile(f"{_ROUGHLY}{_VALUE}{_SCALE}{_SYMBOL}{_LATEX_CLOSES}{_UNIT}{_LATEX_CLOSES}", re.I)

# What stands between a score and the top of its scale: the "/" of "4/5", or " stars out of ".
_SLASH = " ?/ ?"
_STARS = "(?:(?:stars?|points?) )?"
_OF = either("out of (?:a possible )?", "of ", "on a scale (?:of|from) [01] ?(?:to|-|–) ?")
OUT_OF = either(_SLASH, rf" {_STARS}\(?{_OF}")

# Words that multiply a number, whether or not `SCALES` knows by how much.
_ILLIONS = r"(?:m|b|tr|quadr)il+[ijhy]?(?:[oõó]|a[rd])\w*"  # million, billón, milliard
MAGNITUDES = (
    rf"{_ILLIONS}|mil|mille|mila|mill?s?|bil|mio|mrd|ml[nd]|bn|mn|dozens?|lacs?|cr"
    r"|hundred\w*|thousand\w*|lakhs?|crores?|hundert|duizend|tusen|tys|tusind|ribu|juta|halves|half|thirds?|quarters"
    "|fifths?|tenths?|thou|tr?n|bln|score|gross|bin|hazaa?r|(?:kh)?arab"
)
