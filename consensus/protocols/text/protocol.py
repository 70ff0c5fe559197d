"""`Text()`: prose as an answer type, and the protocol that decides it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from consensus.answers import scan
from consensus.answers.kinds import Answer
from consensus.answers.reader import Reader
from consensus.machine.digest import quote
from consensus.machine.effects import Ask
from consensus.machine.events import Call
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import Feature, Support
from consensus.machine.verdict import Verdict
from consensus.protocol import Protocol
from consensus.protocols.text import prompts
from consensus.protocols.text.judgements import Judgements, in_words, judgements_of_drafts
from consensus.protocols.text.readers import DraftReader, review_reader
from consensus.protocols.text.script import REVIEW, Approval
from consensus.protocols.text.singly import SingleApproval

MAX_SEATS = 100  # Every seat reads every draft, so the cost grows with the square.


@dataclass(frozen=True, kw_only=True)
class Text(Answer[str]):
    """Prose that a quorum approves. A draft over `max_chars` is refused, since a reviewer must see all of it."""

    max_chars: int = 16_000

    def __post_init__(self) -> None:
        if type(self.max_chars) is not int or not 1 <= self.max_chars <= scan.MAX_REPLY_CHARS:
            raise ValueError(f"max_chars must be from 1 to {scan.MAX_REPLY_CHARS:,}; got {self.max_chars!r}.")

    def reader(self) -> Reader[str]:
        return DraftReader(self.max_chars)

    def protocol(self) -> Protocol:
        return TextProtocol()


class TextProtocol(Protocol):
    name = "text"
    selectable = False
    _usual_rounds = 2
    _applies_veto = True
    _supports = Support(
        "Text is decided by a quorum of approvals, with every seat reading every draft",
        Feature.ANY_ANSWER | Feature.ROUNDS | Feature.STAGED | Feature.VETO | Feature.TEMPORAL,
        most_seats=MAX_SEATS,
    )

    def __init__(self, *, singly: bool = False) -> None:
        self._singly = singly

    def describe(self) -> dict[str, Any]:
        return {"singly": True} if self._singly else {}

    def script(self, settings: Settings, seed: int) -> Script:
        approval = SingleApproval if self._singly else Approval
        return approval(settings, seed).script()

    def most_calls(self, settings: Settings) -> int:
        return 2 * super().most_calls(settings)

    def most_steps(self, settings: Settings) -> int:
        return 2 * settings.rounds

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        return review_reader(len(ask.brief["drafts"])) if ask.call.phase == REVIEW else answer

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        if ask.call.phase == REVIEW:
            drafts = "\n".join(f"{number}: {quote(text)}" for number, text in enumerate(ask.brief["drafts"], 1))
            return prompts.REVIEW.format(drafts=drafts, wanted=self.reader(ask, answer).wanted)
        if objections := ask.brief.get("objections"):
            return prompts.REDRAFT.format(objections="\n".join(map(quote, objections)))
        return answer.instructions

    def judgements(self, verdict: Verdict) -> Judgements:
        return judgements_of_drafts(verdict, singly=self._singly)

    def ballots_in_words(self, verdict: Verdict) -> Mapping[Call, str]:
        return in_words(self.judgements(verdict))

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        review = review_reader(1)
        return super().most_instruction_bytes(answer) + len(prompts.REVIEW + review.wanted + quote(review.reply_schema))
