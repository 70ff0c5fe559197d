"""Numbers as people and models spell them."""

import math
import re
import unicodedata
from decimal import Context, Decimal
from http import HTTPStatus
from typing import NamedTuple

from consensus.answers.canonical import MAX_DIGITS
from consensus.answers.grammar import LETTER, either
from consensus.answers.number_grammar import MAGNITUDES, NO_MORE_DIGITS, NUMBER, OUT_OF, SCALES, SPELLINGS
from consensus.answers.phrases import ends_statement, has_words, is_conditional, plain, same_thought
from consensus.answers.qualifiers import is_qualified
from consensus.answers.units import CURRENCIES, unit_named

# The two ways in which accounts write a negative amount. Joined, the groups are the amount without its sign.
_CURRENCY = r"[^\d()\n-]{0,4}"
_FIGURE = r"\d[^()\n-]{0,60}"
# Examples: "(123.45)", "$(123.45)", "(123.45) EUR"
_IN_BRACKETS = re.compile(rf"({_CURRENCY})\(({_CURRENCY}{_FIGURE})\)({_CURRENCY})")
# Example: "88.10-"
_MINUS_LAST = re.compile(rf"({_CURRENCY})({_FIGURE})(?<=[\d€£¥₹$])[-−]({_CURRENCY})")

# Brackets alone are not enough: "(5)" may name an option, and "(3,50)" a pair.
_CENTS = r"\d\.\d\d(?!\d)"
_THOUSANDS = r"\d[,'’]\d{3}(?!\d)"
_THOUSANDS_AND_CENTS = r"\d[. ]\d{3},\d\d(?!\d)"
# Examples: "3.50", "3,500", "3.500,00"
_LIKE_MONEY = re.compile(either(_CENTS, _THOUSANDS, _THOUSANDS_AND_CENTS))
# Example: "3,50"
_DECIMAL_COMMA = re.compile(r"\d,\d\d(?!\d)")

# What may stand before a result: a name, or a sum with no unknown in it. "2x = 10" states no answer.
#
#   working = [name "="] *(sum "=")
_NAME = rf"\$?{LETTER}{{1,20}} ?"
_NOTE = r"\([a-z -]{3,30}\)"  # The "(tip)" of "10 (tip)".
_TIMES = r" x(?= \d)"
_DIGIT_OR_SIGN = r"[\d $€£%()+*/^×÷−-]"
_POINT = r"[.,](?=\d)"
_SUM = either(_NOTE, _TIMES, _DIGIT_OR_SIGN, _POINT) + "++"
# Example: "total = 50 (base) + 10 (tip) ="
_WORKING = re.compile(f"(?:{_NAME}=)?(?:{_SUM}=)*+")
# Example: "\n**1.** First, add"
_STEP = re.compile(r"(?P<space>\s*+)[*#]*+\s*+(?P<number>\d)[.)]\** +\S")

# Example: r"\frac{1}{2}"
_FRACTION = re.compile(r" ?\\[dt]?frac\{(?P<above>-?\d{1,30})\}\{(?P<below>\d{1,30})\}")
# Example: "½"
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_TOP = r"(?P<top>\d{1,30})(?:\.0+)?"
# Example: "4 (out of 5.0)"
_OUT_OF = re.compile(rf"(?<=\d){OUT_OF}{_TOP}{NO_MORE_DIGITS}\)?", re.I)

# The rest are for what follows a number.
# Example: " points overall"
_AFTER_SCORE = re.compile("(?: (?:stars?|points?|marks?|overall|in total))*", re.I)
_DASH_OR_COLON = "(?: - | ?[—–:] ?)"
_WORDS_TO_THE_STOP = r"[^\W\d][^\d\n.]*+(?=[\n.]|\Z)"
# Example: " - clear and right"
_REMARK = re.compile(_DASH_OR_COLON + _WORDS_TO_THE_STOP)
# Example: " (5 g)"
_FIRST_ASIDE = re.compile(r" ?\((?P<inside>[^()]{1,40})\)")
# Example: " (in dollars)"
_UNIT_ASIDE = re.compile(r" ?\((?:in )?(?P<unit>[^\d()]{1,30})\)")
# Example: ", (see above) "
_LAST_ASIDE = re.compile(r"\([^()]*\)\s*\Z")

# Words that change what a number means, so that they are not its unit.
_CHANGING_WORD = either(
    MAGNITUDES,
    "or|and|to|not|is|are|was|were",
    "plus|minus|times|squared|cubed|pi|k|x|factorial|sqrt|error",
    "maybe|if|unless|below|negative|repeating|recurring",
    "b|(?-i:[MGT]|MM)",
)
# Examples: " dozen", " or so", " M"
_NOT_UNITS = re.compile(rf"\b{_CHANGING_WORD}\b", re.I)
# Example: ", in thousands"
_SCALED_AFTER = re.compile(rf"\b(?:{MAGNITUDES})\b", re.I)
# Example: "$5 m"
_MONEY_SCALE = re.compile(r"[$€£¥₹]\s?[\d.,]+ (?:[mbt]|mm|tn)\b")
_LEADS_TO_RESULT = either("=", r"\b(?:so|makes?|gives?|totals?|total of)\b")
# Example: ". That makes about 12"
_RESULT = re.compile(rf"{_LEADS_TO_RESULT}\D{{0,30}}?\d[\d,.]*")
# Example: "° C"
_SPACED_DEGREES = re.compile(r"°\s+")

_MOST_CHARS = 3 * MAX_DIGITS  # That are looked at for one amount.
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
    text = plain(text[:_MOST_CHARS])
    found = _IN_BRACKETS.fullmatch(text) or _MINUS_LAST.fullmatch(text)
    if found is None:
        return None
    unsigned = "".join(found.groups())
    match = NUMBER.fullmatch(unsigned)
    amount = opening_amount(unsigned)
    if match is None or amount is None or match["sign"] or match["late_sign"]:
        return None
    if not _is_money(amount, match, has_minus=found.re is _MINUS_LAST):
        return None
    return amount._replace(number=amount.number.copy_negate())


def _is_money(amount: Amount, match: re.Match[str], *, has_minus: bool) -> bool:
    if amount.unit in CURRENCIES and not match["unit"].islower():  # "(5 dollars)" is an aside.
        return True
    if match["unit"]:
        return False
    if has_minus and _DECIMAL_COMMA.search(match[0]):
        return True
    return _LIKE_MONEY.search(match[0]) is not None


def concluded_amount(text: str, *, top: Decimal | None = None) -> Amount | None:
    """The amount that `text` opens with, or the result of the one sum on its first line, as in "x = 3 + 4 = 7"."""
    line = plain(text[:_MOST_CHARS]).partition("\n")[0].rstrip(". \r")
    working, equals, result = line.rpartition("=")
    if not (equals and _WORKING.fullmatch(working + equals) and NUMBER.fullmatch(result.strip())):
        return opening_amount(text, top=top)
    if working.startswith("$"):  # LaTeX
        result = result.removesuffix("$")
    return opening_amount(result, top=top)


def opening_amount(text: str, *, top: Decimal | None = None) -> Amount | None:
    """The amount that `text` states at its start."""
    if _opens_numbered_list(text):
        return None
    match = _opening_number(text, top)
    if match is None:
        return None
    digits, number = _digits_of(match)
    rest = match.string[match.end() :]
    if top is not None:
        rest = _without_comment(rest, digits)
    if not _stands_alone(digits, rest):
        return None
    unit = _unit(match, rest)
    if unit is None:
        return None
    amount = _divided(Amount(number, unit), match, top)
    if amount is None:
        return None
    amount = amount._replace(number=_scaled_and_signed(amount.number, match))
    return None if _is_restated_otherwise(amount, rest) else amount


def _opens_numbered_list(text: str) -> bool:
    step = _STEP.match(text)
    if step is None:
        return False
    next_step = rf"\s{int(step['number']) + 1}[.)]\W*\s"  # " 2. "
    return "\n" in step["space"] or re.search(next_step, text) is not None


def _opening_number(text: str, top: Decimal | None) -> re.Match[str] | None:
    """A match of `NUMBER` in a plain spelling of `text`."""
    text = text[:_MOST_CHARS].replace("{,}", ",")  # LaTeX
    text = _with_plain_fractions(plain(text))
    if top is not None:
        text = _OUT_OF.sub(r"/\g<top>", text, count=1)
    match = NUMBER.match(text)
    if match is None or text.casefold().startswith(_STATUS_LINES):
        return None
    if _NOT_UNITS.search(match["unit"]) or _MONEY_SCALE.search(match[0]):
        return None
    return match


def _digits_of(match: re.Match[str]) -> tuple[str, Decimal]:
    """As they are written, and their value."""
    [name] = [name for name in SPELLINGS if match[name]]
    spelling = SPELLINGS[name]
    ungrouped = match[name].translate(str.maketrans("", "", spelling.grouping_marks))
    return match[name], Decimal(ungrouped.replace(spelling.decimal_mark, "."))


def _without_comment(rest: str, digits: str) -> str:
    """A score may have a comment, as in "8 - clear and right"."""
    remark = _REMARK.match(rest)
    if remark is None or _SCALED_AFTER.search(remark[0]) or is_qualified(digits, remark[0].casefold()):
        return rest
    return rest[remark.end() :]


def _divided(amount: Amount, match: re.Match[str], top: Decimal | None) -> Amount | None:
    """With the divisor and the whole part applied. `None` if they could mean several things."""
    number = amount.number
    if match["divisor"]:
        divisor = Decimal(match["divisor"])
        if top is not None and abs(top) > 1 and not match["whole"]:
            # On a scale to 10, "4/5" may be 0.8, 4 or 8. And "3 out of 10 tests fail" is no score.
            is_score = divisor == top and _AFTER_SCORE.fullmatch(match["unit"])
            return amount if is_score else None
        if top is None and math.gcd(int(number), int(divisor)) > 1:
            return None  # "10/10" is a score and "120/80" a pressure. A fraction is written in its lowest terms.
        number = _QUOTIENTS.divide(number, divisor)
    if match["whole"]:
        if number >= 1:
            return None
        number = _QUOTIENTS.add(number, Decimal(match["whole"]))
    return Amount(number, amount.unit, is_quotient=match["divisor"] is not None)


def _scaled_and_signed(number: Decimal, match: re.Match[str]) -> Decimal:
    powers = [power for power in SCALES if match[f"scale{power}"]]
    number = _EXACT.scaleb(number, max(powers, default=0))
    is_negative = match["sign"] not in ("", "+") or match["late_sign"]
    return number.copy_negate() if is_negative else number


def _unit(match: re.Match[str], rest: str) -> str | None:
    """`None` if the number has two, as "€5 dollars" has."""
    sign = match["currency"] or ""
    if sign in ("", "$"):
        sign = "$" if match[0].count("$") % 2 else ""  # A pair of them is LaTeX.
    symbol = match["symbol"] or ""
    if "circ" in symbol:
        symbol = "°"
    words = f"{symbol} {match['unit']}".replace("{", "").replace("}", "").strip()
    aside = _UNIT_ASIDE.match(rest)
    if aside and not words:
        words = aside["unit"]
    return unit_named(_SPACED_DEGREES.sub("°", words), sign=sign)


def _is_restated_otherwise(amount: Amount, rest: str) -> bool:
    """Whether an aside gives the same number in another unit, as in "5 mg (5 g)"."""
    aside = _FIRST_ASIDE.match(rest)
    if aside is None or not amount.unit:
        return False
    other = opening_amount(aside["inside"])
    return other is not None and other.number == amount.number and other.unit not in ("", amount.unit)


def _with_plain_fractions(text: str) -> str:
    text = _FRACTION.sub(lambda found: _set_off(found, f"{found['above']}/{found['below']}"), text)
    return _VULGAR.sub(lambda found: _set_off(found, unicodedata.normalize("NFKC", found[0]).replace("⁄", "/")), text)


def _set_off(fraction: re.Match[str], spelled: str) -> str:
    """A space parts it from its whole part, so that 2½ is not 21/2."""
    before = fraction.string[fraction.start() - 1 : fraction.start()]
    return " " + spelled if before.isdigit() else spelled


def _stands_alone(digits: str, rest: str) -> bool:
    """Whether the number is all that its sentence states, and no working after it leads to another."""
    if not ends_statement(rest) or is_conditional(rest) or rest.startswith(("(", ".(", "!!")):
        return False
    thought = same_thought(rest)
    if _SCALED_AFTER.search(thought) or has_words(_LAST_ASIDE.sub("", thought)):
        return False
    paragraph = rest.partition("\n\n")[0]
    if not _RESULT.search(paragraph):
        return True
    same_number = rf"(?<![\d.]){re.escape(digits)}(?!\d)"
    return re.search(same_number, rest) is not None
