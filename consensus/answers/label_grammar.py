"""The words around a label, which tell one that is chosen from one that is only listed, judged or used as a word."""

import re
from collections.abc import Iterable

from consensus.answers.grammar import APOSTROPHE, HEADING_MARKS, either
from consensus.answers.phrases import plain

# What may stand before and after a label that is stated.
_OPTION = r"(?:(?:option|choice|letter)\b)?"
_MARKUP = r"[\s$#>}]*"
_OPENING_BRACKETS = r"[(\[{'‘]*"
# Example: "option ("
LEAD_IN = re.compile(rf"{_OPTION}{_MARKUP}{_OPENING_BRACKETS}\s*")
# Example: ")}$"
CLOSE = re.compile(r" ?[)\]}'’$]*")
_FIELD_NAME = "(?:label|decision|class(?:ification)?|category|choice|sentiment)"
# Example: "**Decision**:"
FIELD = re.compile(rf"^{HEADING_MARKS}{_FIELD_NAME}\*{{0,2}}[:：]", re.I | re.M)

# What joins one label to the next.
_SEPARATOR = either(r"\s*[,;&+]", r"\s+and\b", r"[^\n]*\n")
# Examples: ", or", " and", " The first option.\n"
NEXT_ITEM = re.compile(rf"{_SEPARATOR}\s*(?:(?:or|and)\b)?")
_JOINING_SIGN = r"[,;&+/–—~和与與及或-]|\) \("
_JOINING_WORD = r"\b(?:[Aa]nd|[Oo]r|nor|to|[Aa]lso|otherwise|else|y|o|e|et|ou|und|oder)"
# Examples: "A/", "(A) (", "refund, otherwise "
JOINED = re.compile(either(_JOINING_SIGN, _JOINING_WORD) + r"\W{0,4}\Z")
# Example: "A or option ("
ENDS_ON_OPTION = re.compile(r"\b(?:option|choice)\W{1,3}\Z", re.I)

# The parts of some working, which only look like labels.
# Example: "(a) First, we add"
FIRST_PART = re.compile(r"\W{0,4}(?P<letter>[ai])[).]\s+\S")
# Example: "I. Add\nII. Divide"
SECOND_PART = re.compile(r"\n\W{0,4}II[.)]")

# A label that is used as an ordinary word, as told by what comes before it and after it.
_ARTICLE_A = "(?-i:a|(?<=[.!] )A)"
_BEFORE_NOUN = either(_ARTICLE_A, "an|the|no|not|any|for|of|than")
# Examples: "ask for a ", "better than ("
ORDINARY_USE = re.compile(rf"\b{_BEFORE_NOUN} [(\[]?\Z", re.I)
_ALSO_A_WORD = r"(?:A|I|[Nn]o|\d+)"
_SAID_OF_LABELS = r"is\b|and\b|or\b|fits\b|seems\b|would be\b"
# Examples: "A dog", "I'm", "no doubt", "3 apples"
ORDINARY_WORD = re.compile(f"{_ALSO_A_WORD}[ '’](?!{_SAID_OF_LABELS})[a-z]")

# What may follow a label that is only discussed. The text is in small letters.
# Example: " is tempting"
RULED_OUT = re.compile(r"\s*(?:is|was|would be) (?:incorrect|wrong|not|false|out|tempting)\b")
_BAD_MARK = r"incorrect|wrong|no\b|not\b|false|不"
_PROBABILITY = r"\d*\.\d|\d+ ?%"
# Examples: ": incorrect", ": 0.2"
JUDGED = re.compile(r"\W{0,4}" + either(_BAD_MARK, _PROBABILITY))
# Example: ". however, b fits"
TURNS = re.compile(rf"\b(?:but|however|overall|actually|it is not|it isn{APOSTROPHE}t)\b")
_I_WILL = f"i(?: can| will|{APOSTROPHE}ll|{APOSTROPHE}d| would| understand)"
# After a "yes" that only agrees to help. Examples: ", i can help", ", let's see"
POLITE = re.compile(rf"\W{{0,3}}(?:{_I_WILL}|let me|let{APOSTROPHE}s|of course)\b")
_NEXT_LINE = r"\w[.!?]?\s*\n\s*\w"
_NEXT_SENTENCE = r"\w[.!?] +\w"
# Example: " paris. it lies"
GOES_ON = re.compile(either(_NEXT_LINE, _NEXT_SENTENCE))

# Example: "needs_review"
_INNER_DASH = re.compile(r"(?<=\w)[_-](?=\w)")
_WORD_BREAK = "[ _-]"
_START_OF_MENTION = r"(?<![a-z0-9°])(?<!\d[.,])"  # Not the C of "5°C", nor the 5 of "2.5".
_END_OF_MENTION = r"(?![a-z0-9]|[.,]\d)"


def loose(text: str) -> str:
    """`text` without its markup and its case, and with "needs_review" as "needs review"."""
    return _INNER_DASH.sub(" ", plain(text).casefold())


def mention_of(names: Iterable[str]) -> re.Pattern[str]:
    """For "needs_review" and "B", it finds "Needs review" and "(B)", but not "b" or "B/C"."""
    longest_first = sorted(filter(plain, names), key=len, reverse=True)
    return re.compile(_START_OF_MENTION + either(*map(_spelled, longest_first)) + _END_OF_MENTION, re.I)


def _spelled(name: str) -> str:
    if len(name) == 1:  # A letter counts only in the case that it was given in.
        return f"(?-i:{re.escape(name)})(?!/)"
    words = re.split(_WORD_BREAK, plain(name))
    return _WORD_BREAK.join(map(re.escape, words))
