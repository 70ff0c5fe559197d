"""Whether the words after a label are its reason, or deny it, limit it or put a condition on it.

All the text here is plain and in small letters.
"""

import re

from consensus.answers.phrases import before_reason, is_conditional

_CROSS = re.compile("[❌❎✗✘✕✖☒☐🚫⛔👎]")
_DENIAL = (
    r"no|nope|not|never|none|false|untrue|n/a|incorrect|wrong|invalid|unlikely|impossible"
    r"|denied|rejected|declined|refused|withheld|withdrawn|cancell?ed"
)
_EMPHASIS = r"definitely|certainly|absolutely|clearly|obviously|indeed|of course"
_PRONOUN_IS = r"(?:it|this|that|which)(?: is| was| would be|['’]s)"
# Each of these is a whole clause.
_ONLY_DENIAL = re.compile(
    rf"(?:{_PRONOUN_IS} )?(?:(?:{_EMPHASIS}|actually|well|sadly|probably) )?(?:{_DENIAL})"
    r"|no (?:way|chance|longer|need|good)\b.*|not (?:really|quite|yet|at all|applicable|so)|just kidding"
)
_DENYING = re.compile(
    r"(?:not|never|none|cannot|can['’]t|unable|0)\b.*|[不否].*|no (?:it|this|that|i)\b.*"
    r"|\w+ (?:unlikely|improbable)|(?:very )?(?:low|zero|negligible) (?:probability|likelihood|chance)"
    r"|\w+ (?:\w+ )?(?:not|denied|rejected|declined|refused|unmet)"
    r"|(?:it|this|that|which) (?:is|was|does|did|would)(?: not|n['’]t)(?: \w+)?"
    r"|.*(?:not|n['’]t) (?:been )?(?:met|satisfied|achieved|granted|warranted|justified)"
)
# The reason for one of these is itself negative, as in "fail: it does not compile".
_NEGATIVE_LABEL = re.compile(
    r"no|false|fail(?:ed)?|deny|denied|reject(?:ed)?|block|wrong|incorrect|invalid|unsafe|negative"
)
_AFFIRMING = re.compile(r"yes|true|correct|right|ok(?:ay)?|confirmed|sure|[✅✓✔☑👍]\ufe0f?")
_ONLY_EMPHASIS = re.compile(
    rf"{_EMPHASIS}|exactly|final|please|thanks|for sure|for \w+ reasons|with (?:high|full) (?:confidence|certainty)"
    r"|0?\.[5-9]\d*"
)

_TURN = r"but|however|yet|though|although|except"
_CONDITION = (
    r"only|unless|until|provided|providing|assuming|pending|subject to|(?:as|so) long as|on (?:the )?condition"
    r"|conditional\w*|contingent"
)
_LIMIT = r"once|when|after|with|without|in part|for|at most|to be|needs"
_DOUBT = r"part(?:ial)?ly|partial|tentative\w*|provisional\w*|possibly|reluctantly|sort of|kind of|i guess"
_LIMITS_CLAUSE = re.compile(rf"(?:{_TURN}|{_CONDITION}|{_LIMIT}|{_DOUBT})\b|[但仅只]|.*\bonly\Z")
_PROVISO = re.compile(
    r"\b(?:only (?:if|on|in|for|when|after|with)|subject to|(?:as|so) long as|provided that|on (?:the )?condition"
    r"|conditional(?:ly)?|pending (?:\w+ )?(?:review|approval))\b"
)
_LIMITS_SENTENCE = re.compile(rf"\b(?:but|however|except|until|assuming|reservations|caveats?)\b|{_PROVISO.pattern}")
_LIMITS_NEXT_SENTENCE = re.compile(rf"(?:{_TURN}|{_CONDITION})\b|(?:if|once|when|after) [^,]*\Z|但")

_SENTENCE_END = re.compile(r"[.!?](?!\S)|\n")
_CLAUSE_END = re.compile(r"[,;:()\[\]—–]|\s-\s")
_MARKS = " \t\r\n.!,;:()[]{}$'’—–-"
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
    if label in ("no", "false"):  # A denial only repeats it, and "only admins can" is its reason.
        is_turned = any(re.match(rf"(?:{_TURN}|unless|until|{_DOUBT})\b|但", it) for it in (clause, following))
        return is_turned or not (_ONLY_DENIAL.fullmatch(clause) or _is_reason(label, clause))
    if _ONLY_EMPHASIS.fullmatch(clause) and clause == claim:
        clause = ""
    if _LIMITS_CLAUSE.match(clause) or _LIMITS_NEXT_SENTENCE.match(following):
        return True
    is_crossed = _CROSS.search(remark) or _CROSS.match(following)
    is_denied = any(_ONLY_DENIAL.fullmatch(it) for it in (clause, _first_clause(remark), following.strip(_MARKS)))
    if is_crossed or is_denied or re.search(rf"(?:not|n['’]t) {re.escape(label)}\b", claim):
        return True
    if not _NEGATIVE_LABEL.fullmatch(label) and (_DENYING.fullmatch(clause) or _PROVISO.search(following)):
        return True
    return not (_AFFIRMING.fullmatch(clause) or _is_reason(label, clause))


def is_struck_out(rest: str) -> bool:
    """For a letter whose option's own wording may follow it. That can be any words, even "False" or "Only if"."""
    remark, _ = _two_sentences(rest)
    is_judged = remark.lstrip().startswith((":", "-", "—", "–", "(")) and _ONLY_DENIAL.fullmatch(remark.strip(_MARKS))
    return bool(is_judged or _CROSS.search(remark) or re.match(r"\W*(?:but|however)\b", rest))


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
    return remark, _SENTENCE_END.split("".join(more).lstrip(_MARKS), maxsplit=1)[0]


def _first_clause(text: str) -> str:
    return _CLAUSE_END.split(text.lstrip(_MARKS), maxsplit=1)[0].strip(_MARKS)
