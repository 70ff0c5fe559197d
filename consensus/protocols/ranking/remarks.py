"""What a judge says of the options, which may overrule the order in which it names them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.answers.phrases import sentences_of

_TIE = re.compile(
    r"\b(?:tied?|a draw|toss-?up|(?:are|is|both) (?:about |roughly )?(?:equal|equivalent|identical|the same)"
    r"|equally (?:good|bad|well|poor|correct|wrong|helpful|valid)|no (?:clear )?(?:winner|preference|difference)"
    r"|neither is better|(?:any|either|no particular) order)\b|\(equal\)",
    re.I,
)
_BREAKS_TIE = re.compile(r"\b(?:but|however|though|although|yet|not|break\w*|broke)\b|n['’]t\b", re.I)
_WORST_FIRST = re.compile(r"\b(?:worst (?:to (?:the )?best|first)|best last|ascending order|reverse order)\b", re.I)
_DISPARAGING = re.compile(
    r"\b(?:wors[et]|wrong|incorrect|false|bad|poor\w*|inferior|weak\w*|last|loses|fails|not)\b", re.I
)

_RANK_FIELDS = ("rank", "place", "position")
_NAME_FIELDS = ("model", "option", "label", "letter", "name", "id", "candidate", "response", "output", "item")


def calls_a_tie(text: str) -> bool:
    """Whether `text` says that options tie, and does not go on to tell them apart."""
    sentences = sentences_of(text) if _TIE.search(text) else []
    pairs = zip(sentences, [*sentences[1:], ""], strict=False)
    return any(_TIE.search(it) and not (_BREAKS_TIE.search(it) or _BREAKS_TIE.match(after)) for it, after in pairs)


def turns_order_round(text: str) -> bool:
    return _WORST_FIRST.search(text) is not None


def disparages(text: str) -> bool:
    return _DISPARAGING.search(text) is not None


def by_rank(items: Sequence[Any]) -> list[Any] | None:
    """The names in objects like {"model": "A", "rank": 2}, the best first. `None` if `items` are not such objects."""
    ranks, names = [_field(item, _RANK_FIELDS) for item in items], [_field(item, _NAME_FIELDS) for item in items]
    if None in ranks or None in names:
        return None
    by_place = dict(zip(map(str, ranks), names, strict=True))
    places = [str(place) for place in range(1, len(items) + 1)]
    if by_place.keys() != set(places):
        raise Unreadable("the ranks must be 1, 2 and so on, with no tie and no gap")
    return [by_place[place] for place in places]


def _field(item: object, names: Sequence[str]) -> Any:
    fields = {str(name).casefold(): value for name, value in item.items()} if isinstance(item, Mapping) else {}
    return next((fields[name] for name in names if name in fields), None)
