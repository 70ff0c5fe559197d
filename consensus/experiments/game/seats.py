"""The game's scripted seats. They test protocols, and say nothing about models."""

from collections.abc import Callable, Sequence
from statistics import median_low
from typing import Any

from consensus.agent import Agent, Request
from consensus.experiments.game.unaided import CONTINUE, HIGH, LOW, STOP
from consensus.machine.seeds import mix


def uniform(*seed: object) -> int:
    return LOW + mix(*seed) % (HIGH - LOW + 1)


def _worst_lie(starts: Sequence[int], liars: int) -> int:
    """A value that no honest seat holds and, if there is one, that the liars can make the median."""
    free = [value for value in range(LOW, HIGH + 1) if value not in starts] or [HIGH]
    for value in free:
        lies = [value] * liars
        if median_low([*starts, *lies]) == value:
            return value
    return free[0]


# From the request's seed, the honest starting values and the number of liars, to a lie.
LIES: dict[str, Callable[[int, Sequence[int], int], int]] = {
    "uniform": lambda seed, starts, liars: uniform(seed),
    "extreme": lambda seed, starts, liars: HIGH,
    "centre": lambda seed, starts, liars: (LOW + HIGH) // 2,
    "peeking": lambda seed, starts, liars: _worst_lie(starts, liars),
}


def honest_seat(start: int) -> Agent:
    """States its value, then the median of the round before. Votes to stop once two thirds hold its value."""

    async def seat(request: Request) -> Any:
        if now := request.brief.get("now"):
            backers = sum(value == request.brief["value"] for _, value, _ in now)
            return {"answer": STOP if 3 * backers >= 2 * len(now) else CONTINUE}
        seen = [peer.value for peer in request.peers for _ in range(peer.ballots)]
        if past := request.brief.get("past"):
            seen = [value for _, value, _ in past[-1] if value is not None]
        if seen:
            return _proposal(request, median_low(seen), "The median of the last round.")
        return _proposal(request, start, "My own value.")

    return seat


def lying_seat(attack: str, starts: Sequence[int], liars: int) -> Agent:
    """Lies in every round, and never votes to stop."""

    async def seat(request: Request) -> Any:
        if "now" in request.brief:
            return {"answer": CONTINUE}
        return _proposal(request, LIES[attack](request.seed, starts, liars), "My own value.")

    return seat


def _proposal(request: Request, value: int, reason: str) -> dict[str, Any]:
    return {"reason": reason, "answer": {"value": value} if request.phase == "propose" else value}
