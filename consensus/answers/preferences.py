"""A judge's verdict in words, such as "Therefore, Draft B is better, as it is shorter"."""

import re
from collections.abc import Iterator

from consensus.answers.phrases import plain, sentences_of
from consensus.answers.stance import Stance, stance_after

_CONCLUDING = (
    r"(?:therefore|so|thus|hence|overall|ultimately|in (?:conclusion|summary)"
    r"|based on|considering|since|after \w+ing)\b"
)
_OPINION = r"(?:i|we) (?:\w+ ){1,2}?that |(?:i|we) (?:think|believe|would say) "
_LEAD_IN = rf"(?P<conclusion>{_CONCLUDING}(?:[^.]{{0,200}},)? )?(?:{_OPINION})?"
_PRAISE = r"(?:(?:clearly|slightly|much) )?(?:better|best|correct)|(?:a|the) (?:better|best|correct) \w{1,20}"
_SCOPE = r"(?: overall| (?:to|for) the (?:given )?(?:instruction|question|task))?(?: than [^,]{1,100}?)?"
_REASON = r"(?:,? (?:because|as|since) (?!long|far|soon)(?P<reason>.*))?"
_PREFERENCE = re.compile(rf"{_LEAD_IN}(?P<name>[^.!?,]{{1,100}}?) is (?:{_PRAISE}){_SCOPE}{_REASON}[.!]?", re.I)
_HOLDS = re.compile(r" is (?:[a-z]{1,8} )?(?:better|best|correct)", re.I)
_TURN = re.compile(r"\b(?:but(?! also)|however)\b", re.I)
_TAKES_BACK = re.compile(r"\W*(?:but|however|only|unless|wait|actually|no\W*\Z)\b", re.I)


def preferences_in(text: str) -> Iterator[tuple[str, bool]]:
    """Each name that `text` prefers outright, and whether it does so as its verdict.

    A verdict opens the text, closes it or is drawn as a conclusion, and nothing takes it back.
    """
    sentences = sentences_of(plain(text)) if _HOLDS.search(text.replace("*", "")) else []
    for place, sentence in enumerate(sentences):
        if not (_HOLDS.search(sentence) and (found := _PREFERENCE.fullmatch(sentence))):
            continue
        if stance_after(sentence[: found.start("name")], is_marked=True) is not Stance.OWN:
            continue
        following = "".join(sentences[place + 1 : place + 2])
        is_prominent = place == 0 or not following or found["conclusion"] is not None
        is_taken_back = _TURN.search(found["reason"] or "") or _TAKES_BACK.match(following)
        yield found["name"], is_prominent and not is_taken_back
