"""Reading drafts and reviews."""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from typing import TypeVar

from consensus.answers import consent, reasoning
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.reader import Reader, Reading
from consensus.machine.digest import quote
from consensus.protocols.text.script import APPROVE, REJECT, VERDICTS

QUOTED_GROWTH = 2  # Quoting doubles a line break, but makes six letters of a "<".

T = TypeVar("T")


class DraftReader(Reader[str]):
    """The whole reply is the draft. No format is asked for, so a seat gets the question as the app wrote it."""

    is_prose = is_quick = True

    def __init__(self, max_chars: int) -> None:
        self.schema = {"type": "string", "maxLength": max_chars}
        self.wanted = f"text of at most {max_chars:,} characters"
        self.reply_schema, self.instructions = {}, ""
        self._max_chars = max_chars

    def read(self, reply: object) -> Reading:
        text = self.from_data(reasoning.prose(reply) if isinstance(reply, str) else reply)
        return self.reading(text, "", text)

    def from_data(self, data: object) -> str:
        if not isinstance(data, str):
            raise self.unreadable("the reply is not text")
        if len(data) > self._max_chars:
            raise self.unreadable("the reply is too long")
        if len(quote(data)) - 2 > QUOTED_GROWTH * self._max_chars:
            raise Unreadable("the reply is too long once it is quoted; shorten it, or use less markup")
        return storable(data)

    def check_consent(self, reply: object, reading: Reading) -> None:
        """The whole reply is the value."""

    def own_key(self, value: str) -> str:
        return sha256(value.encode()).hexdigest()[:16]  # Keys are logged, and prose is not.


class _Judging(Reader[T]):
    """The one reading of a review. What is passed over, or stands among other words, is never an approval."""

    is_quick = True
    words_of_consent = (APPROVE, "approved", "true")

    def __init__(self, drafts: int) -> None:
        self._numbers = [str(number) for number in range(1, drafts + 1)]

    def read(self, reply: object) -> Reading:
        """The reply must be the verdict and nothing else, since other words could be quoting or denying it."""
        answer, reason = consent.opened(consent.whole_reply(reply))
        return self.reading(self.from_data(answer), reason, answer)

    def _verdicts_in(self, data: object) -> list[str]:
        if isinstance(data, Mapping):
            by_number = {str(name).casefold().removeprefix("draft").strip(" _"): item for name, item in data.items()}
            data = [by_number.get(number) for number in self._numbers] if len(data) == len(self._numbers) else None
        elif isinstance(data, str | bool):
            data = [data]
        if not isinstance(data, list | tuple) or len(data) != len(self._numbers):
            raise self.unreadable("that is not one judgement for each thing shown, with no other words")
        return list(map(self._verdict, data))

    def _verdict(self, judgement: object) -> str:
        if isinstance(judgement, bool):
            return APPROVE if judgement else REJECT
        word = consent.bare(judgement) if isinstance(judgement, str) and len(judgement) < 100 else ""
        if word not in VERDICTS:
            raise self.unreadable("a judgement is one word, with no other words around it")
        return word

    def check_consent(self, reply: object, reading: Reading) -> None:
        """Every review is read strictly."""


class ReviewReader(_Judging[list[bool]]):
    """Whether each draft is approved, in the order shown. No person can be asked, so "unsure" is not offered."""

    def __init__(self, drafts: int) -> None:
        super().__init__(drafts)
        self.schema = {
            "type": "object",
            "properties": {number: {"type": "string", "enum": [APPROVE, REJECT]} for number in self._numbers},
            "required": self._numbers,
            "additionalProperties": False,
        }
        keys = ", ".join(f'"{number}"' for number in self._numbers)
        self.wanted = f'an object that gives "approve" or "reject" for each of the keys {keys}'

    def from_data(self, data: object) -> list[bool]:
        return [verdict == APPROVE for verdict in self._verdicts_in(data)]


class VerdictReader(_Judging[str]):
    """A seat's word on one call."""

    def __init__(self) -> None:
        super().__init__(1)
        self.schema = {"type": "string", "enum": list(VERDICTS)}
        self.wanted = '"approve", "reject" or "unsure"'

    def from_data(self, data: object) -> str:
        (verdict,) = self._verdicts_in(data)
        return verdict

    def own_key(self, value: str) -> str:
        return value


review_reader = cache(ReviewReader)
VERDICT_READER = VerdictReader()
