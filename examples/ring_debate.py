"""A protocol of your own: a debate in which each seat reads only its neighbours on a ring.

consensus ask "Refund or deny?" --options refund,deny --plugin examples/ring_debate.py --protocol ring_debate
"""

from dataclasses import dataclass
from typing import Annotated

from consensus.machine import Digest, Poll, Script, Settings, Tally, Vote
from consensus.protocols import Protocol


@dataclass(frozen=True)
class RingDebate(Protocol):
    neighbours: Annotated[int, "How many seats on each side a seat reads."] = 1

    name = "ring_debate"
    default_rounds = 3
    claims = ("S2", "S3", "L2", "L3")

    def check(self, settings: Settings) -> None:
        if self.neighbours < 1:
            raise ValueError(f"A seat reads at least one neighbour on each side; got {self.neighbours}.")

    def script(self, settings: Settings, seed: int) -> Script:
        return RingVote(settings, seed, self.neighbours).script()


class RingVote(Vote):
    """The plain vote, but for what each seat is shown of the round before."""

    def __init__(self, settings: Settings, seed: int, neighbours: int) -> None:
        super().__init__(settings, seed)
        self.reach = min(neighbours, len(settings.seats) // 2)

    def poll(self, tally: Tally) -> Poll:
        poll, seats = super().poll(tally), tally.seats
        if self.complete:
            digests = {}
            for place, seat in enumerate(seats):
                near = [seats[(place + step) % len(seats)] for step in range(-self.reach, self.reach + 1)]
                digests[seat] = Digest(self.complete[-1], self.seed, among=near)
            poll.peers = lambda seat: digests[seat].for_seat(seat)
            poll.added_bytes += max(digest.most_bytes() for digest in digests.values())
        return poll
