"""Whether the words after a label are its reason, or deny it, limit it or put a condition on it.

All the text here is plain and in small letters.
"""

import re

from consensus.answers.grammar import APOSTROPHE, NOT_CONTRACTED, either
from consensus.answers.phrases import END_OF_SENTENCE, before_reason, is_conditional

# Example: "❌"
_CROSS = re.compile("[❌❎✗✘✕✖☒☐🚫⛔👎]")
_TICK = r"[✅✓✔☑👍]\ufe0f?"
_NOT = either("not", NOT_CONTRACTED)
_PRONOUN = "(?:it|this|that|which)"
_EMPHASIS = "definitely|certainly|absolutely|clearly|obviously|indeed|of course"

# Each of the next four is matched against a whole clause.

# only a denial = ["it is "] [adverb] denial / a set phrase
_PRONOUN_IS = f"{_PRONOUN}(?: is| was| would be|{APOSTROPHE}s)"
_ADVERB = either(_EMPHASIS, "actually|well|sadly|probably")
_DENIAL = either(
    "no|nope|not|never|none|false|untrue|n/a|incorrect|wrong|invalid|unlikely|impossible",
    "denied|rejected|declined|refused|withheld|withdrawn|cancell?ed",
)
_SET_DENIAL = r"no (?:way|chance|longer|need|good)\b.*|not (?:really|quite|yet|at all|applicable|so)|just kidding"
# Examples: "that is clearly wrong", "no way", "not yet"
_ONLY_DENIAL = re.compile(either(f"(?:{_PRONOUN_IS} )?(?:{_ADVERB} )?{_DENIAL}", _SET_DENIAL))

_OPENS_DENYING = rf"(?:not|never|none|cannot|can{APOSTROPHE}t|unable|0)\b.*|[不否].*|no (?:it|this|that|i)\b.*"
_IMPROBABLE = r"\w+ (?:unlikely|improbable)|(?:very )?(?:low|zero|negligible) (?:probability|likelihood|chance)"
_ENDS_DENYING = r"\w+ (?:\w+ )?(?:not|denied|rejected|declined|refused|unmet)"
_IT_IS_NOT = rf"{_PRONOUN} (?:is|was|does|did|would)(?: not|{NOT_CONTRACTED})(?: \w+)?"
_NOT_MET = f".*{_NOT} (?:been )?(?:met|satisfied|achieved|granted|warranted|justified)"
# Examples: "cannot be given", "very unlikely", "request denied", "it doesn't apply", "the terms are not met"
_DENYING = re.compile(either(_OPENS_DENYING, _IMPROBABLE, _ENDS_DENYING, _IT_IS_NOT, _NOT_MET))

# Examples: "confirmed", "✅"
_AFFIRMING = re.compile(either("yes|true|correct|right|ok(?:ay)?|confirmed|sure", _TICK))

_FLOURISH = r"exactly|final|please|thanks|for sure|for \w+ reasons"
_CONFIDENCE = r"with (?:high|full) (?:confidence|certainty)|0?\.[5-9]\d*"
# Examples: "of course", "for safety reasons", "0.95"
_ONLY_EMPHASIS = re.compile(either(_EMPHASIS, _FLOURISH, _CONFIDENCE))

# The reason for one of these is itself negative, as in "fail: it does not compile". Example: "rejected"
_NEGATIVE_LABEL = re.compile(
    "no|false|fail(?:ed)?|deny|denied|reject(?:ed)?|block|wrong|incorrect|invalid|unsafe|negative"
)

_TURN = "but|however|yet|though|although|except"
_CONDITION = (
    "only|unless|until|provided|providing|assuming|pending|subject to|(?:as|so) long as|on (?:the )?condition"
    r"|conditional\w*|contingent"
)
_LIMIT = "once|when|after|with|without|in part|for|at most|to be|needs"
_DOUBT = r"part(?:ial)?ly|partial|tentative\w*|provisional\w*|possibly|reluctantly|sort of|kind of|i guess"
_ENDS_ON_ONLY = r".*\bonly\Z"
# Examples: "with changes", "tentatively", "store credit only"
_LIMITS_CLAUSE = re.compile(either(rf"(?:{_TURN}|{_CONDITION}|{_LIMIT}|{_DOUBT})\b", "[但仅只]", _ENDS_ON_ONLY))
# Example: "unless it is urgent"
_LIMITS_A_NO = re.compile(either(rf"(?:{_TURN}|unless|until|{_DOUBT})\b", "但"))
# Example: ", but it is close"
_OPENS_WITH_BUT = re.compile(r"\W*(?:but|however)\b")

_PROVISO_WORDS = either(
    "only (?:if|on|in|for|when|after|with)",
    "subject to|(?:as|so) long as|provided that|on (?:the )?condition|conditional(?:ly)?",
    r"pending (?:\w+ )?(?:review|approval)",
)
# Example: "this is pending legal review"
_PROVISO = re.compile(rf"\b{_PROVISO_WORDS}\b")
_RESERVATION = r"\b(?:but|however|except|until|assuming|reservations|caveats?)\b"
# Example: "it works, with one caveat"
_LIMITS_SENTENCE = re.compile(either(_RESERVATION, _PROVISO.pattern))
_ONLY_A_CONDITION = r"(?:if|once|when|after) [^,]*\Z"
# Examples: "but check the date", "once the tests pass"
_LIMITS_NEXT_SENTENCE = re.compile(either(rf"(?:{_TURN}|{_CONDITION})\b", _ONLY_A_CONDITION, "但"))

# Example: "it is late. next"
_SENTENCE_END = re.compile(END_OF_SENTENCE)
# Examples: "late; next", "late - next"
_CLAUSE_END = re.compile(either(r"[,;:()\[\]—–]", r"\s-\s"))
_MARKS = " \t\r\n.!,;:()[]{}$'’—–-"
# Several words, in a script that has no spaces. Example: "商品损坏"
_EASTERN_PHRASE = re.compile(r"[\u3040-\u9fff]{4}")


def is_qualified(label: str, rest: str) -> bool:
    """For a `label` that is followed by `rest`."""
    if not rest.strip(_MARKS):
        return False
    remark, following = _two_sentences(rest)
    claim = before_reason(remark).strip(_MARKS)
    clause = _first_clause(claim)
    if is_conditional(rest) or _LIMITS_SENTENCE.search(claim):
        return True
    if label in ("no", "false"):
        return _qualifies_a_no(label, clause, following)
    if _ONLY_EMPHASIS.fullmatch(clause) and clause == claim:
        clause = ""
    if _LIMITS_CLAUSE.match(clause) or _LIMITS_NEXT_SENTENCE.match(following):
        return True
    if _is_denied_outright(clause, remark, following) or _says_not(label, claim):
        return True
    if not _NEGATIVE_LABEL.fullmatch(label) and (_DENYING.fullmatch(clause) or _PROVISO.search(following)):
        return True
    return not (_AFFIRMING.fullmatch(clause) or _is_reason(label, clause))


def _qualifies_a_no(label: str, clause: str, following: str) -> bool:
    """A denial only repeats it, and "only admins can" is its reason."""
    if _LIMITS_A_NO.match(clause) or _LIMITS_A_NO.match(following):
        return True
    return not (_ONLY_DENIAL.fullmatch(clause) or _is_reason(label, clause))


def _is_denied_outright(clause: str, remark: str, following: str) -> bool:
    if _CROSS.search(remark) or _CROSS.match(following):
        return True
    clauses = (clause, _first_clause(remark), following.strip(_MARKS))
    return any(map(_ONLY_DENIAL.fullmatch, clauses))


def _says_not(label: str, claim: str) -> bool:
    """As "it isn't safe" does of "safe"."""
    return re.search(rf"{_NOT} {re.escape(label)}\b", claim) is not None


def is_struck_out(rest: str) -> bool:
    """For a letter whose option's own wording may follow it. That can be any words, even "False" or "Only if"."""
    remark, _ = _two_sentences(rest)
    is_set_off = remark.lstrip().startswith((":", "-", "—", "–", "("))
    if is_set_off and _ONLY_DENIAL.fullmatch(remark.strip(_MARKS)):
        return True
    return bool(_CROSS.search(remark) or _OPENS_WITH_BUT.match(rest))


def is_code(label: str) -> bool:
    """Whether it is a letter or a number, which only stands for its option."""
    return (len(label) == 1 and label.isascii()) or label.isdecimal()


def _is_reason(label: str, clause: str) -> bool:
    """One word is not, since in "pass: failed" or "pass (barely)" it is a second verdict."""
    if clause in ("", label) or _ONLY_EMPHASIS.fullmatch(clause) or is_code(label):
        return True
    return " " in clause or _EASTERN_PHRASE.match(clause) is not None


def _two_sentences(rest: str) -> tuple[str, str]:
    """The rest of the label's own sentence, and the next one."""
    remark, *more = _SENTENCE_END.split(rest, maxsplit=1)
    later = "".join(more).lstrip(_MARKS)
    return remark, _SENTENCE_END.split(later, maxsplit=1)[0]


def _first_clause(text: str) -> str:
    return _CLAUSE_END.split(text.lstrip(_MARKS), maxsplit=1)[0].strip(_MARKS)
