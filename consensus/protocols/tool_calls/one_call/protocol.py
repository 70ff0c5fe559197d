"""How the review of one call plugs into a council."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, Self

from consensus.answers.kinds import Answer
from consensus.answers.reader import Reader
from consensus.explain import printable
from consensus.machine.effects import Ask
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import Feature, Support
from consensus.machine.verdict import Ruling, Verdict, Winner
from consensus.protocol import Protocol
from consensus.protocols.text.protocol import MAX_SEATS
from consensus.protocols.text.readers import VERDICT_READER
from consensus.protocols.tool_calls.one_call.script import QUORUM, TWO_THIRDS, OneReview, foregone

CAUSE = "cause"  # In the `details` of a review that asked nobody: a sentence that says why.
REPEATS = "repeats"  # In those of a review that stands for a recent one: that one's id.


class GuardProtocol(Protocol):
    """`wording` follows the conversation, and holds the call. The script needs none of it, so a replay goes without."""

    name = "guard"
    selectable = False
    _applies_veto = True
    _orders_options = True
    _count = TWO_THIRDS
    _supports = Support(
        "A call is reviewed in one sealed round",
        Feature.EXACT | Feature.STAGED | Feature.VETO,
        most_seats=MAX_SEATS,
    )

    def __init__(self, wording: str = VERDICT_READER.instructions) -> None:
        self._wording = wording

    def describe(self) -> dict[str, Any]:
        return {}

    def script(self, settings: Settings, seed: int) -> Script:
        return OneReview(settings, self._count).script()

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        return self._wording

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        return len(self._wording.encode())


class AdviceProtocol(GuardProtocol):
    """For a client that has no person to ask, so that a bare quorum decides."""

    name = "advice"
    _count = QUORUM


class ForegoneProtocol(Protocol):
    """Ends with a ruling that was known beforehand."""

    name = "foregone"
    selectable = False
    _applies_veto = True

    def __init__(self, ruling: Ruling) -> None:
        self._ruling = Ruling(result=ruling.result, tally=ruling.tally, details=ruling.details)

    def describe(self) -> dict[str, Any]:
        return asdict(self._ruling)

    @classmethod
    def restore(cls, described: Mapping[str, Any]) -> Self:
        result = described["result"]
        if isinstance(result, Mapping):
            result = Winner(**{**result, "not_agreed": ()})
        return cls(Ruling(result=result, tally=described["tally"], details=described["details"]))

    def script(self, settings: Settings, seed: int) -> Script:
        return foregone(self._ruling)

    def explain(self, verdict: Verdict) -> Iterable[str]:
        if CAUSE in verdict.details:
            yield verdict.details[CAUSE]
        if REPEATS in verdict.details:
            yield f"No seat was asked: this repeats the review {printable(verdict.details[REPEATS])!r}."


class OnOneCall(Answer[str]):
    """The answer type of a council that reviews: each seat says approve, reject or unsure."""

    def __init__(self, protocol: GuardProtocol) -> None:
        self._protocol = protocol

    def reader(self) -> Reader[str]:
        return VERDICT_READER

    def protocol(self) -> Protocol:
        return self._protocol
