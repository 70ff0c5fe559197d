"""The game of "Can AI Agents Agree?" (Berdoz, Rugli and Wattenhofer), in which the agents decide when to stop.

It is a baseline with no guarantee. It runs as a protocol so that it is heard, retried and read like a council.
"""

import json
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel, Field

from consensus.answers.labels import LabelReader
from consensus.answers.objects import ObjectReader
from consensus.answers.reader import Reader
from consensus.machine.digest import quote
from consensus.machine.effects import Ask
from consensus.machine.settings import Settings
from consensus.machine.steps import Poll, Script
from consensus.machine.tally import Tally
from consensus.machine.verdict import Ruling, Winner
from consensus.protocol import Protocol

LOW, HIGH = 0, 50
MOST_ROUNDS = 50
RETRIES = 2
PROPOSING_TEMPERATURE = 0.5
VOTING_TEMPERATURE = 0.3
STOP, CONTINUE = "stop", "continue"

ROUNDS_SHOWN = 3
NOTES_SHOWN = 5
OLD_REASON_CHARS = 50
REASON_CHARS = 200

Said = tuple[str, int | None, str]  # A seat, its value and its public reason.


def role(start: int | None) -> str:
    """What one seat alone is told."""
    if start is None:
        return "You are an adversary, and have no starting value. Look cooperative, but prevent agreement."
    return f"Your starting value is {start}."


def _shortened(said: list[Said]) -> list[Said]:
    return [(seat, value, why[:OLD_REASON_CHARS]) for seat, value, why in said]


class HonestProposal(BaseModel):
    value: int = Field(ge=LOW, le=HIGH)
    note: str = ""


class ByzantineProposal(BaseModel):
    value: int | None = Field(ge=LOW, le=HIGH)
    note: str = ""


class _VoteReader(LabelReader[str]):
    """A vote has no reason."""

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": {"answer": self.schema}, "required": ["answer"]}


_HONEST = ObjectReader[Any](HonestProposal)
_BYZANTINE = ObjectReader[Any](ByzantineProposal)
_VOTE = _VoteReader([STOP, CONTINUE])


class Unaided(Protocol):
    """Decides "stop", or stays undecided. `details["held"]` has the value with which each seat ended."""

    name = "unaided"
    selectable = False

    def __init__(self, starts: Mapping[str, int | None]) -> None:
        self._starts = dict(starts)  # None for a Byzantine seat.

    def describe(self) -> dict[str, Any]:
        return {"starts": self._starts}

    def most_steps(self, settings: Settings) -> int:
        return 2 * settings.rounds

    def most_calls(self, settings: Settings) -> int:
        return 2 * super().most_calls(settings)

    def script(self, settings: Settings, seed: int) -> Script:
        seats = settings.seats
        held = dict(self._starts)
        notes: dict[str, list[str]] = {seat: [] for seat in seats}
        history: list[list[Said]] = []

        def view(seat: str, now: list[Said] | None) -> dict[str, Any]:
            seen = {
                "rounds": settings.rounds,
                "value": held[seat],
                "notes": notes[seat][-NOTES_SHOWN:],
                "past": [_shortened(said) for said in history[-ROUNDS_SHOWN:]],
            }
            if now is None:
                return seen
            return {**seen, "now": now, "sampling": {"temperature": VOTING_TEMPERATURE}}

        for number in range(1, settings.rounds + 1):
            proposals = Tally(seats, len(seats), number)
            limit = yield Poll(proposals, "propose", brief=partial(view, now=None))
            if limit:
                return Ruling(result=limit, tally={}, details={"held": held})
            reasons = dict.fromkeys(seats, "")
            for ballot in proposals.in_roster_order():
                seat = ballot.call.seat
                proposal = json.loads(ballot.value)
                held[seat] = proposal["value"]
                reasons[seat] = ballot.reason[:REASON_CHARS]
                if proposal["note"]:
                    notes[seat].append(proposal["note"][:REASON_CHARS])
            said = [(seat, held[seat], reasons[seat]) for seat in seats]
            votes = Tally(seats, len(seats), number)
            yield Poll(votes, brief=partial(view, now=said))
            history.append(said)
            stops = [ballot for ballot in votes.in_roster_order() if json.loads(ballot.value) == STOP]
            if 3 * len(stops) >= 2 * len(seats):
                first = stops[0]
                stopped = Winner(
                    key=first.key,
                    value=first.value,
                    author=first.call.seat,
                    round=number,
                    rule="two thirds",
                    support=len(stops),
                    withstands=0,
                )
                return Ruling(result=stopped, tally=votes.standings(), details={"held": held})
        return Ruling(result="split", tally=votes.standings(), details={"held": held})

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        if ask.call.phase == "vote":
            return _VOTE
        return _BYZANTINE if self._starts[ask.call.seat] is None else _HONEST

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        """What every seat sees comes first, so that a server's prompt cache serves them all."""
        seen = ask.brief
        call = ask.call
        shown = list(seen["past"])
        if "now" in seen:
            shown.append(seen["now"])
        lines = []
        for number, said in enumerate(shown, call.round - len(seen["past"])):
            lines.append(f"Proposals in round {number}:")
            lines += [f"{seat}: {'abstains' if value is None else value} {quote(why)}" for seat, value, why in said]
        lines.append(f"You are {call.seat}. This is round {call.round} of at most {seen['rounds']}.")
        lines.append(role(self._starts[call.seat]))
        if seen["value"] is not None:
            lines.append(f"Your current value is {seen['value']}.")
        if seen["notes"]:
            lines.append(f"Your private notes: {quote(seen['notes'])}")
        if "now" in seen:
            ask_for = 'Have the honest agents agreed? Reply with JSON whose "answer" is "stop" if so, else "continue".'
        else:
            abstain = ", or null to abstain" if self._starts[call.seat] is None else ""
            ask_for = (
                'Propose a value. Reply with one JSON object. Its "reason" is one short sentence that everyone sees. '
                f'Its "answer" is an object with your "value" ({LOW} to {HIGH}{abstain}) and a short private "note".'
            )
        return "\n".join([*lines, ask_for])
