"""A judge's verdict in words, such as "Therefore, Draft B is better, as it is shorter"."""

import re
from collections.abc import Iterator

from consensus.answers.grammar import either
from consensus.answers.phrases import plain, sentences_of
from consensus.answers.stance import Stance, stance_after

# preference = [conclusion] [opinion] name " is " praise [scope] [reason] [stop]
_CONCLUDING = either(
    "therefore|so|thus|hence|overall|ultimately|in (?:conclusion|summary)",
    r"based on|considering|since|after \w+ing",
)
_UP_TO_COMMA = "[^.]{0,200},"
_CONCLUSION = rf"(?P<conclusion>{_CONCLUDING}\b(?:{_UP_TO_COMMA})? )?"
_OPINION = either(r"(?:i|we) (?:\w+ ){1,2}?that ", "(?:i|we) (?:think|believe|would say) ") + "?"
_NAME = "(?P<name>[^.!?,]{1,100}?)"
_BETTER = "(?:better|best|correct)"
_PRAISE = either(f"(?:(?:clearly|slightly|much) )?{_BETTER}", rf"(?:a|the) {_BETTER} \w{{1,20}}")
_SCOPE = "(?: overall| (?:to|for) the (?:given )?(?:instruction|question|task))?"
_THAN = "(?: than [^,]{1,100}?)?"
_REASON = "(?:,? (?:because|as|since) (?!long|far|soon)(?P<reason>.*))?"
# Example: "Therefore, I think Draft B is clearly better than Draft A, as it is shorter."
_PREFERENCE = re.compile(f"{_CONCLUSION}{_OPINION}{_NAME} is {_PRAISE}{_SCOPE}{_THAN}{_REASON}[.!]?", re.I)
# The core of a preference, which is quick to look for. Example: "B is much better"
_HOLDS = re.compile(f" is (?:[a-z]{{1,8}} )?{_BETTER}", re.I)

# Example: "it is shorter, but wrong"
_TURN = re.compile(r"\b(?:but(?! also)|however)\b", re.I)
_SECOND_THOUGHT = r"(?:but|however|only|unless|wait|actually)\b"
_BARE_NO = r"no(?:\W*\Z|\s*,)"  # Unlike "No other draft is as short."
# Examples: "However, it is wrong.", "No.", "No, on reflection it is wrong."
_TAKES_BACK = re.compile(rf"\W*(?:{_SECOND_THOUGHT}|{_BARE_NO})", re.I)


def preferences_in(text: str) -> Iterator[tuple[str, bool]]:
    """Each name that `text` prefers outright, and whether it does so as its verdict.

    A verdict opens the text, closes it or is drawn as a conclusion, and nothing takes it back.
    """
    if not _HOLDS.search(text.replace("*", "")):
        return
    sentences = sentences_of(plain(text))
    for place, sentence in enumerate(sentences):
        found = _own_preference(sentence)
        if found is None:
            continue
        following = "".join(sentences[place + 1 : place + 2])
        is_prominent = place == 0 or not following or found["conclusion"] is not None
        is_taken_back = _TURN.search(found["reason"] or "") or _TAKES_BACK.match(following)
        yield found["name"], is_prominent and not is_taken_back


def _own_preference(sentence: str) -> re.Match[str] | None:
    if not _HOLDS.search(sentence):
        return None
    found = _PREFERENCE.fullmatch(sentence)
    if found and stance_after(sentence[: found.start("name")], is_marked=True) is Stance.OWN:
        return found
    return None
