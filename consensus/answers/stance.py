"""Whether the words that lead up to a statement make it the seat's own."""

import re
from enum import Enum

from consensus.answers.grammar import APOSTROPHE, NOT_CONTRACTED, either

# Each of the next three matches all of a text up to its last boundary of one kind.
_UP_TO_LAST = r"(?s).*"
_STOP = r"(?<!e\.g)(?<!i\.e)[.!?]"
_CLOSING_MARKS = r"[\"”’')$*\]]{0,3}"
# Example: "It is late. "
_SENTENCE = re.compile(_UP_TO_LAST + either(rf"{_STOP}{_CLOSING_MARKS}\s", r"[。！？\n]"))
_CONCLUDING_WORD = r"\b(?:so|thus|therefore|hence|but|however)\b"
# Example: "It is late, so"
_CONCLUSION = re.compile(_UP_TO_LAST + either(_CONCLUDING_WORD, "所以|因此|故|但是?"), re.I)
_PAUSE = r"[,;:，；：—–]|\s-\s"
# Examples: "It is late,", "It is late and"
_CLAUSE = re.compile(_UP_TO_LAST + either(_PAUSE, r"\band\b"))

# Example: "it is late The final "
_CAPITAL = re.compile(r"\b(?:The|My|Our) (?:\w+ ){0,2}\Z")
# What parts an introduction from the few words that it introduces. Example: "He wrote:\n\n**the "
_GAP_AFTER_COLON = re.compile(r"(?<=:)[\s*]+(?=[\w ]{0,30}\Z)")

_OPEN_DOUBLE = r'(?<!\S)"(?=\S|\Z)[^"]*+'
_OPEN_CURLY = r"“[^”]*+"
_OPEN_SINGLE = r"(?<!\S)'[^']*+"
# A quotation that has not ended. Example: 'It ends on "the '
_OPEN_QUOTE = re.compile(either(_OPEN_DOUBLE, _OPEN_CURLY, _OPEN_SINGLE) + r"\Z")

_PEOPLE = r"(?:student|customer|candidate|user|author|model|assistant|agent|seat|reviewer|other)s?"
_START_OF_CLAUSE = r"(?:\A|[,;:])\W*"
_SUPPOSITION = either(
    r"if|unless|without|otherwise|had|were|suppos\w+|in that case|for (?:example|instance)|e\.g|assuming|when",
    "normally|usually|at first|initially",
    f"according to (?:him|her|them|(?:the )?{_PEOPLE})",
)
# Examples: "If it were late, the ", "According to the student, the "
_SUPPOSING = re.compile(rf"{_START_OF_CLAUSE}{_SUPPOSITION}\b", re.I)

# attributing = a word that reports or illustrates / an owner, ["'s"], *noun, at the very end
_REPORTING_WORD = either(
    "claim(?:s|ed)|sa(?:ys?|id)|wr(?:ote|ites)|state[sd]|thinks|thought|believe[sd]|argue[sd]?|insists?|gave",
    "reads|replied|ended with",
    r"tempting|if|whether|e\.g|example|template|such as|like",
)
_OWNER = either(
    "incorrect|wrong|previous|initial|original|expected|reference|sample|draft",
    "his|her|their|your",
    _PEOPLE,
)
_POSSESSIVE = f"(?:{APOSTROPHE}s?)?"
_WHAT_IS_OWNED = "(?:[ *]+(?:final|answer|reply|response|output|was|is))*"
# Examples: "She claims that the ", "the student's final "
_ATTRIBUTING = re.compile(either(rf"\b{_REPORTING_WORD}\b", rf"\b{_OWNER}{_POSSESSIVE}{_WHAT_IS_OWNED}[ *]*\Z"), re.I)

_DENYING_WORD = r"\b(?:not|never|cannot|doubt|unlikely|nicht|pas)\b"
# Example: "I don't think the "
_DENYING = re.compile(either(rf"{NOT_CONTRACTED}\b", _DENYING_WORD, "不"), re.I)

# All that may stand between the start of a clause and the marker.
_NO_LETTERS = r"[\W\d_]++"
_HARMLESS_WORD = either(
    "the|my|our|a|i|we|it|this|that|which|here|is|s|d|m|am|then|now",
    "text|textbf",  # LaTeX
    "think|believe|say|would|can|conclude|see|find|get|know|means|follows|confident|sure|clear|clearly",
    "finally|overall|in|conclusion|short|summary|on|reflection|actually",
    "final|correct|right|best|closest|most|likely|accurate|appropriate|suitable|comprehensive|plausible|reasonable",
    "probable|only|numerical|exact|corrected|revised",
    "la|el|mi|ma|die|richtige|bonne|het|juiste|правильный|итоговый",
)
_HARMLESS_EASTERN_WORD = "正[确確]的?|最[终終]的?|我的|최종"
# Example: "I think the most likely "
_LEAD_IN = re.compile(either(_NO_LETTERS, rf"\b{_HARMLESS_WORD}\b", _HARMLESS_EASTERN_WORD) + "*+", re.I)


class Stance(Enum):
    OWN = "own"  # All that leads up to it is understood.
    UNCLEAR = "unclear"  # It gives no ballot, but can contradict one.
    DENIED = "denied"  # "I don't think the answer is ..."
    ASIDE = "aside"  # Somebody else's, or hypothetical.
    WITHDRAWN = "withdrawn"  # No statement, but words such as "sorry, I meant" after the last.


def stance_after(before: str, *, is_marked: bool) -> Stance:
    """From the sentence that leads up to a statement. Any that is plainly said may lead up to a marked one."""
    if _OPEN_QUOTE.search(before.rpartition("\n")[2]):
        return Stance.ASIDE
    sentence = _last_sentence(before)
    clause = _after(_CLAUSE, sentence)
    is_plain = _LEAD_IN.fullmatch(clause) is not None
    may_attribute = _introduction(sentence, clause) if is_plain else clause
    if _SUPPOSING.search(sentence) or _ATTRIBUTING.search(may_attribute):
        return Stance.ASIDE
    if not is_plain and _DENYING.search(clause):
        return Stance.DENIED
    return Stance.OWN if is_plain or is_marked else Stance.UNCLEAR


def _last_sentence(text: str) -> str:
    """From its last "so" or "but", if it has one."""
    capital = _CAPITAL.search(text)
    if capital and not text[: capital.start()].rstrip().endswith(":"):
        text = capital[0]  # A capital starts a sentence, full stop or none.
    text = _GAP_AFTER_COLON.sub(" ", text)
    return _after(_CONCLUSION, _after(_SENTENCE, text))


def _introduction(sentence: str, last_clause: str) -> str:
    """The clause before the last, if a colon is near: the "he wrote" of "then, he wrote: the"."""
    if ":" not in sentence[-40:]:
        return ""
    earlier = sentence.removesuffix(last_clause)
    return _after(_CLAUSE, earlier[:-1])


def _after(boundary: re.Pattern[str], text: str) -> str:
    found = boundary.match(text)
    return text[found.end() :] if found else text
