"""How a judge states a tie. Far less is enough to doubt an order, which `remarks.calls_a_tie` looks for."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from consensus.answers.grammar import either

_OPTIONS = "(?:options|replies|responses|outputs|answers|texts)"
_ALL = either("they", "both", r"all(?: \w{1,10})?", f"(?:both|the two|the) {_OPTIONS}")
_PLAINLY_A_TIE = either(
    "(?:it is |it['’]s |this is )?(?:a )?(?:tie|draw)",
    f"(?:{_ALL} are )?(?:tied|equal|equally (?:good|bad))",
    "neither is better",
)
# Nothing else is said. Examples: "tie", "[[Tie]]", "It is a tie.", "Both are equally good."
_ONLY_A_TIE = re.compile(rf"[\s*`\[\"]{{0,9}}{_PLAINLY_A_TIE}[\s*`\]\".]{{0,9}}", re.I)
# Example: "A, B (tie)"
_MARKED_AS_TIED = re.compile(r" ?\((?:tied?|equal)\)\Z", re.I)
# Examples: "Tie", "equally", the "= B" of "A = B"
_MENTION = re.compile(either(r"\b(?:tied?|draw|equal\w{0,2}|neither)\b", r"= ?[^\s,.]+"), re.I)

_FLAG_NAME = "(?:is[ _]?)?(?:tied?|draw)"
# Examples: "tie", "is_tie"
_FLAG = re.compile(_FLAG_NAME, re.I)
# Examples: '"tie": false', "Tie: no"
_DENIED = re.compile(rf"\b{_FLAG_NAME}[\"'*]{{0,3}} ?[:=][ \"'*]{{0,4}}(?:false|no)\b", re.I)


class TieFlag(Enum):
    ABSENT = auto()
    TRUE = auto()
    FALSE = auto()
    UNCLEAR = auto()


def tie_flag(data: Mapping[str, Any]) -> TieFlag:
    """What a judge's JSON says of a tie, beside its answer."""
    said = {str(value).casefold() for name, value in data.items() if _FLAG.fullmatch(str(name))} - {"none"}
    if not said:
        return TieFlag.ABSENT
    if said == {"true"}:
        return TieFlag.TRUE
    return TieFlag.FALSE if said == {"false"} else TieFlag.UNCLEAR


def denies_a_tie(text: str) -> bool:
    return _DENIED.search(text) is not None


def is_only_a_tie(text: str) -> bool:
    return _ONLY_A_TIE.fullmatch(text) is not None


def without_mark_of_tie(line: str) -> str:
    return _MARKED_AS_TIED.sub("", line)


def after_the_tie(text: str) -> str:
    """What follows the last mention of one."""
    return _MENTION.split(text)[-1]
