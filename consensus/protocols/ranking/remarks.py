"""What a judge says of the options, which may overrule the order in which it names them."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.answers.grammar import NOT_CONTRACTED, either
from consensus.answers.phrases import sentences_of

_WORDS_FOR_A_TIE = either(
    "tied?|a draw|toss-?up",
    "(?:are|is|both) (?:about |roughly )?(?:equal|equivalent|identical|the same)",
    "equally (?:good|bad|well|poor|correct|wrong|helpful|valid)",
    "no (?:clear )?(?:winner|preference|difference)",
    "neither is better",
    "(?:any|either|no particular) order",
)
# Examples: "Both are equally good", "A, B (equal)"
_TIE = re.compile(either(rf"\b{_WORDS_FOR_A_TIE}\b", r"\(equal\)"), re.I)
_TURNING_WORD = r"\b(?:but|however|though|although|yet|not|break\w*|broke)\b"
# Examples: "but B is shorter", "it isn't a tie"
_BREAKS_TIE = re.compile(either(_TURNING_WORD, rf"{NOT_CONTRACTED}\b"), re.I)
_FROM_THE_WORST = either("worst (?:to (?:the )?best|first)", "best last", "ascending order", "reverse order")
# Example: "From worst to best:"
_WORST_FIRST = re.compile(rf"\b{_FROM_THE_WORST}\b", re.I)
_DISPARAGING_WORD = r"wors[et]|wrong|incorrect|false|bad|poor\w*|inferior|weak\w*|last|loses|fails|not"
# Example: "A is weaker"
_DISPARAGING = re.compile(rf"\b(?:{_DISPARAGING_WORD})\b", re.I)

_RANK_FIELDS = ("rank", "place", "position")
_NAME_FIELDS = ("model", "option", "label", "letter", "name", "id", "candidate", "response", "output", "item")


def calls_a_tie(text: str) -> bool:
    """Whether `text` says that options tie, and does not go on to tell them apart."""
    if not _TIE.search(text):
        return False
    for sentence, following in pairwise([*sentences_of(text), ""]):
        if _TIE.search(sentence) and not (_BREAKS_TIE.search(sentence) or _BREAKS_TIE.match(following)):
            return True
    return False


def qualifies(text: str) -> bool:
    """Whether it may go on to break a tie, as in "Tie, but B is shorter"."""
    return _BREAKS_TIE.search(text) is not None


def turns_order_round(text: str) -> bool:
    return _WORST_FIRST.search(text) is not None


def disparages(text: str) -> bool:
    return _DISPARAGING.search(text) is not None


def by_rank(items: Sequence[Any]) -> list[Any] | None:
    """The names in objects like {"model": "A", "rank": 2}, the best first. `None` if `items` are not such objects."""
    ranks = [_field(item, _RANK_FIELDS) for item in items]
    names = [_field(item, _NAME_FIELDS) for item in items]
    if None in ranks or None in names:
        return None
    by_place = dict(zip(map(str, ranks), names, strict=True))
    places = [str(place) for place in range(1, len(items) + 1)]
    if by_place.keys() != set(places):
        raise Unreadable("the ranks must be 1, 2 and so on, with no tie and no gap")
    return [by_place[place] for place in places]


def _field(item: object, names: Sequence[str]) -> Any:
    """What it holds under the first of `names` that it has."""
    if not isinstance(item, Mapping):
        return None
    fields = {str(name).casefold(): value for name, value in item.items()}
    for name in names:
        if name in fields:
            return fields[name]
    return None
