"""The units and currencies that are known, and one spelling of each. No unit is ever converted to another."""

import re
from collections import Counter

from consensus.answers.grammar import either

# Each normal spelling, and the others. Case does not count in these, and a plural's "s" may follow.
_CURRENCIES = {
    "USD": "$|us$|dollar|us dollar|buck|美元",
    "EUR": "€|euro",
    "pounds": "£|gbp|pound|pound sterling|pounds sterling|lb",  # The word does not tell money from weight.
    "JPY": "¥|yen|円",
    "CNY": "rmb|yuan|renminbi|元|块",
    "INR": "₹|rupee",
    "KRW": "₩|원",
    "RUB": "₽|rouble|ruble",
    "CAD": "c$|ca$|canadian dollar",
    "AUD": "a$|au$|australian dollar",
    "NZD": "nz$|new zealand dollar",
    "HKD": "hk$|hong kong dollar",
    "SGD": "s$|singapore dollar",
    "BRL": "r$|reais",
    "CHF": "franc|swiss franc",
    "MYR": "rm|ringgit",
    "MXN": "peso|mexican peso",
    **{code: code for code in ("SEK", "NOK", "DKK", "PLN", "CZK", "HUF", "ZAR", "AED", "ILS", "THB", "IDR", "BTC")},
}
_MEASURES = {
    "cents": "¢|cent",
    "pence": "pence",
    "%": "percent|per cent|pct",
    "percentage points": "percentage point",
    "basis points": "basis point",
    "°C": "celsius|degree celsius|degrees celsius|degrees c|centigrade",
    "°F": "fahrenheit|degree fahrenheit|degrees fahrenheit|degrees f",
    "kelvin": "kelvin",
    "min": "minute|分钟|分鐘",
    "h": "hr|hour|小时|小時",
    "day": "天|日",
    "week": "wk",
    "month": "mo|月|个月|個月",
    "year": "yr|annum|年",
    "in": "inch|inches",
    "ft": "foot|feet",
    "yd": "yard",
    "mi": "mile",
    "mi/h": "mph",
    "km/h": "kph|kmh",
    "acre": "acre",
    "ha": "hectare",
    "oz": "ounce",
    "ton": "tonne",
    "fl oz": "fluid ounce",
    "tsp": "teaspoon",
    "tbsp": "tablespoon",
    "cup": "cup",
    "pint": "pint",
    "quart": "qt",
    "gal": "gallon",
    "psi": "psi",
    "atm": "atmosphere",
    "mmHg": "mmhg",
    "IU": "iu",
}
# Units that take a prefix. Case counts in their symbols: 5 mW is not 5 MW.
_PREFIXES = {"n": "nano", "μ": "micro", "m": "milli", "c": "centi", "d": "deci", "h": "hecto", "k": "kilo"}
_PREFIXES |= {"M": "mega", "G": "giga", "T": "tera"}
_METRIC = (  # The symbol, its prefixes, and its names.
    ("m", "nμmcdk", "metre|meter"),
    ("g", "nμmk", "gram|gramme"),
    ("s", "nμm", "second|sec"),
    ("L", "μmcd", "litre|liter"),
    ("mol", "nμm", "mole"),
    ("W", "μmkMGT", "watt"),
    ("Wh", "mkMGT", "watt hour"),
    ("V", "μmkM", "volt"),
    ("eV", "mkMGT", "electronvolt"),
    ("A", "μmk", "ampere|amp"),
    ("Hz", "mkMGT", "hertz"),
    ("J", "mkMG", "joule"),
    ("N", "mkM", "newton"),
    ("Pa", "mhkMG", "pascal"),
    ("bar", "m", "bar"),
    ("cal", "k", "calorie"),
    ("B", "kMGT", "byte"),
    ("b", "kMGT", "bit"),
    ("bps", "kMG", "bps"),
)
_IRREGULAR = {"mcg": "μg", "ug": "μg", "kilo": "kg", "公斤": "kg", "米": "m", "公里": "km", "cc": "mL", "lbs": "pounds"}
_ALSO_WORDS = ("a", "in", "bar", "bars")  # "5 a day" and "5 in all" name no unit.
_POWERS = {"square": "²", "sq": "²", "cubic": "³", "cu": "³"}
# Examples: "km/h", "miles per hour", "dollars a day"
_PER = re.compile(either("/", r" (?:per(?! cent\b)|an?|each|every) "))
# Example: "extra hours"
_FILLER = re.compile(r"\A(?:more|fewer|less|extra|additional|full|whole|total) ")


def _symbols() -> list[str]:
    return [prefix + symbol for symbol, prefixes, _ in _METRIC for prefix in ("", *prefixes)]


def _names() -> dict[str, str]:
    """Every spelling in which case does not count, in small letters."""
    names = dict(_IRREGULAR)
    for unit, others in (_CURRENCIES | _MEASURES).items():
        names |= dict.fromkeys([unit.lower(), *others.lower().split("|")], unit)
    for symbol, prefixes, words in _METRIC:
        for prefix in ("", *prefixes):
            names |= {_PREFIXES.get(prefix, "") + word: prefix + symbol for word in words.split("|")}
    alike = Counter(symbol.lower() for symbol in _symbols())
    for symbol in _symbols():  # "KG" can only be kg, while "mw" is a unit that agrees with neither mW nor MW.
        names[symbol.lower()] = symbol if alike[symbol.lower()] == 1 else symbol.lower() + "?"
    return names


_SYMBOLS = frozenset(_symbols())
_NAMES = _names()

CURRENCIES = frozenset(_CURRENCIES)
_DOLLAR_SIGN = r"(?:US|CA?|AU?|NZ|HK|S|R)?\$"
_CURRENCY_CODES = ["GBP", "RMB?", *sorted(CURRENCIES - {"pounds"})]
# What may stand before an amount of money, such as "US$", "€" or "CHF".
CURRENCY_SIGN = either(_DOLLAR_SIGN, "[€£¥₹₩₽]", *_CURRENCY_CODES)


def unit_named(words: str, *, sign: str = "") -> str | None:
    """The unit that the words after a number open with, or "". `None` if it is at odds with the number's `sign`."""
    amount, *rates = _PER.split(" " + " ".join(words.replace("µ", "μ").split()))
    signed = _known(sign)
    unit = _opening_unit(amount) or signed
    if not unit:
        return ""
    fits_sign = unit == signed or (sign == "$" and _is_a_dollar(unit))
    if signed and not fits_sign:
        return None
    per_units = [_opening_unit(rate) for rate in rates]
    return "/".join([unit, *filter(None, per_units)])


def _is_a_dollar(unit: str) -> bool:
    """Whether it is a currency that is written with a plain "$" at home."""
    return "$" in _CURRENCIES.get(unit, "") or unit == "MXN"


def _opening_unit(text: str) -> str:
    words = _FILLER.sub("", text.strip()).split()
    if len(words) > 1 and words[0].lower() in _POWERS:
        unit = _opening_unit(" ".join(words[1:]))
        return unit + _POWERS[words[0].lower()] if unit else ""
    if len(words) > 1 and words[0] in _ALSO_WORDS:
        return ""
    for count in range(len(words), 0, -1):
        if unit := _known(" ".join(words[:count])):
            return unit
    return ""


def _known(name: str) -> str:
    if name in _SYMBOLS:
        return name
    name = name.lower()
    singular = name.removesuffix("s") if len(name) > 2 else name
    return _NAMES.get(name) or _NAMES.get(singular, "")
