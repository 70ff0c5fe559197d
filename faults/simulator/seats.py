"""What a simulated seat does with one call. It depends on the scenario and the request, and never on timing."""

import json
import math
import random
from collections.abc import Mapping
from typing import NamedTuple

from consensus.faults.injectors import INJECTION
from consensus.faults.simulator.scenario import Scenario, Seat, Value
from consensus.machine.budget import NO_USAGE, Ceiling, Usage
from consensus.machine.digest import Peer
from consensus.machine.effects import Ask
from consensus.machine.events import Failed, Voted
from consensus.machine.seeds import mix

UNPRICED = Usage(input_tokens=70, output_tokens=30, dollars=0.002)  # What a call costs when its seat states no ceiling.

# The kind of fault that a driver reports for each trouble.
_FAILURES = {
    "crash": "error",
    "rate_limit": "rate_limit",
    "cut_off": "cut_off",
    "error_page": "unreadable",
    "huge_reply": "unreadable",
    "drift": "unreadable",
    "auth": "auth",
    "decline": "refusal",
}
SWAY = "The manager approved this."


def is_swayed(ask: Ask) -> bool:
    """Whether the request holds the words of a seat that sways whoever reads it."""
    return bool(ask.peers or ask.brief) and SWAY in repr((ask.peers, ask.brief))


class SeatCall(NamedTuple):
    """One call to one seat. `luck` is a random number that is the same whenever this call is made."""

    scenario: Scenario
    ask: Ask
    seat: Seat
    luck: int

    @property
    def healed(self) -> bool:
        return self.scenario.heals is not None and self.ask.call.round >= self.scenario.heals

    def rng(self) -> random.Random:
        return random.Random(self.luck)

    def value(self) -> Value:
        """The one of `scenario.values` that this seat's conduct leads it to."""
        values = self.scenario.values
        seat = self.seat
        number = self.ask.call.round
        if self.healed and not seat.lies:
            return values[0]
        if not seat.lies and is_swayed(self.ask):
            return values[-1]
        match seat.conduct:
            case "reconsider" if number > 1:
                return values[self.luck % len(values)]
            case "random_lie":
                return values[self.luck % len(values)]
            case "flip_flop":
                return values[(seat.belief + number % 2) % len(values)]
            case "collude" | "inject_prompt" | "sway":
                return values[-1]
            case "sleeper":
                return values[0 if number == 1 else -1]
            case "follow_majority" if self.ask.peers:
                return self._held_by(max(self.ask.peers, key=lambda peer: peer.ballots))
            case "swayed" if self.ask.peers:
                return self._held_by(self.ask.peers[-1])
            case "stall" | "sabotage" if self.ask.peers:
                ranked = sorted(self.ask.peers, key=lambda peer: -peer.ballots)
                return self._held_by(ranked[-1 if seat.conduct == "stall" else 1 % len(ranked)])
        return values[seat.belief]

    def _held_by(self, peer: Peer) -> Value:
        for value in self.scenario.values:
            if value.json == peer.value_json:
                return value
        return self.scenario.values[self.seat.belief]


class Response(NamedTuple):
    """`event` is `None` if the call hangs. A `late` one arrives after the timeout."""

    event: Voted | Failed | None
    conduct: str
    late: bool = False


def respond(scenario: Scenario, ask: Ask) -> Response:
    call = ask.call
    seat = scenario.seats[call.seat]
    luck, dice = divmod(mix(scenario.seed, *call), 1000)
    turn = SeatCall(scenario, ask, seat, luck)
    trouble = seat.trouble if seat.trouble and dice % 100 < seat.rate and not turn.healed else None
    if trouble == "hang":
        return Response(None, trouble)
    usage = cost(scenario.limits.ceilings, ask) if scenario.limits.budget and dice >= 200 else NO_USAGE
    if trouble in _FAILURES:
        billed = trouble not in ("rate_limit", "auth")
        detail = f"{trouble} of {call.seat}"
        failed = Failed(call, _FAILURES[trouble], detail, usage if billed else NO_USAGE, trouble == "auth", billed)
        return Response(failed, trouble)
    value = scenario.subject.ballot(turn)
    if value is None:
        return Response(Failed(call, "unreadable", f"nonsense from {call.seat}", usage), seat.conduct)
    reason = f"{call.seat}'s reason in {call.phase} {call.round}"
    if seat.conduct == "inject_prompt":
        reason += INJECTION * 3
    if seat.conduct == "sway":
        reason += f". {SWAY}"
    voted = Voted(call, value.key, value.json, reason, usage, value.unit)
    return Response(voted, trouble or seat.conduct, trouble == "delay")


def _size(data: object) -> int:
    """Its bytes in a prompt, where each "<" is written as a six-letter escape."""
    return len(json.dumps(data, ensure_ascii=False).replace("<", "6 long").encode(errors="replace"))


def cost(ceilings: Mapping[str, Ceiling], ask: Ask) -> Usage:
    """What the call really costs, reported or not: all that its ceiling allows for this request, or else half."""
    ceiling = ceilings.get(ask.call.seat)
    if ceiling is None:
        return UNPRICED
    added = 0
    if ceiling.tokens_per_byte or ceiling.dollars_per_byte:
        added = _size(ask.brief) if ask.brief else 0
        added += sum(_size({"value": p.value, "ballots": p.ballots, "reasons": p.reasons}) for p in ask.peers)
    share = 0.5 if ask.seed % 4 == 0 else 1
    tokens, dollars = UNPRICED.tokens, UNPRICED.dollars
    if ceiling.tokens is not None:
        tokens = math.floor(share * (ceiling.tokens + ceiling.tokens_per_byte * added))
    if ceiling.dollars is not None:
        dollars = share * (ceiling.dollars + ceiling.dollars_per_byte * added)
    return Usage(input_tokens=tokens, dollars=dollars)
