"""Whether the words that lead up to a statement make it the seat's own."""

import re
from enum import Enum

_SENTENCE = re.compile(r"(?s).*(?:(?<!e\.g)(?<!i\.e)[.!?][\"”’')$*\]]{0,3}\s|[。！？\n])")
_CAPITAL = re.compile(r"\b(?:The|My|Our) (?:\w+ ){0,2}\Z")
_CONCLUSION = re.compile(r"(?s).*(?:\b(?:so|thus|therefore|hence|but|however)\b|所以|因此|故|但是?)", re.I)
_CLAUSE = re.compile(r"(?s).*(?:[,;:，；：—–]|\s-\s|\band\b)")
_OPEN_QUOTE = re.compile(r"""(?:(?<!\S)"(?=\S|\Z)[^"]*+|“[^”]*+|(?<!\S)'[^']*+)\Z""")
_PEOPLE = r"(?:student|customer|candidate|user|author|model|assistant|agent|seat|reviewer|other)s?"
_SUPPOSING = re.compile(
    rf"(?:\A|[,;:])\W*(?:if|unless|without|otherwise|had|were|suppos\w+|in that case|for (?:example|instance)"
    rf"|e\.g|assuming|when|normally|usually|at first|initially|according to (?:him|her|them|(?:the )?{_PEOPLE}))\b",
    re.I,
)
_ATTRIBUTING = re.compile(
    r"\b(?:claim(?:s|ed)|sa(?:ys?|id)|wr(?:ote|ites)|state[sd]|thinks|thought|believe[sd]|argue[sd]?|insists?|gave"
    r"|reads|replied|ended with|tempting|if|whether|e\.g|example|template|such as|like)\b"
    rf"|\b(?:incorrect|wrong|previous|initial|original|expected|reference|sample|draft|his|her|their|your|{_PEOPLE})"
    r"(?:['’]s?)?(?:[ *]+(?:final|answer|reply|response|output|was|is))*[ *]*\Z",
    re.I,
)
_DENYING = re.compile(r"n['’]t\b|\b(?:not|never|cannot|doubt|unlikely|nicht|pas)\b|不", re.I)
# All that may stand between the start of a clause and the marker.
_LEAD_IN = re.compile(
    r"(?:[\W\d_]++|\b(?:the|my|our|a|i|we|it|this|that|which|here|is|s|d|m|am|then|now|text|textbf|think|believe|say"
    r"|would|can|conclude|see|find|get|know|means|follows|confident|sure|clear|clearly|finally|overall|in|conclusion"
    r"|short|summary|on|reflection|actually|final|correct|right|best|closest|most|likely|accurate|appropriate"
    r"|suitable|comprehensive|plausible|reasonable|probable|only|numerical|exact|corrected|revised"
    r"|la|el|mi|ma|die|richtige|bonne|het|juiste|правильный|итоговый)\b|正[确確]的?|最[终終]的?|我的|최종)*+",
    re.I,
)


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
    # A capital starts a sentence, full stop or none.
    if (capital := _CAPITAL.search(before)) and not before[: capital.start()].rstrip().endswith(":"):
        before = capital[0]
    introduced = re.sub(r"(?<=:)[\s*]+(?=[\w ]{0,30}\Z)", " ", before)
    sentence = _after(_CONCLUSION, _after(_SENTENCE, introduced))
    clause = _after(_CLAUSE, sentence)
    introduction = _after(_CLAUSE, sentence[: len(sentence) - len(clause)][:-1]) if ":" in sentence[-40:] else ""
    is_plain = _LEAD_IN.fullmatch(clause) is not None
    if _SUPPOSING.search(sentence) or _ATTRIBUTING.search(introduction if is_plain else clause):
        return Stance.ASIDE
    if not is_plain and _DENYING.search(clause):
        return Stance.DENIED
    return Stance.OWN if is_plain or is_marked else Stance.UNCLEAR


def _after(boundary: re.Pattern[str], text: str) -> str:
    found = boundary.match(text)
    return text[found.end() :] if found else text
