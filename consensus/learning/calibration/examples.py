"""What a profile is fitted to, wherever it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from consensus.fingerprint import Fingerprint
from consensus.learning.sealed import SealedRound

FEWEST_EXAMPLES = 5
MAX_SEATS = 100


@dataclass(frozen=True)
class Examples:
    """Labelled rounds, each with a ballot or a fault from every one of `seats`, and from no other."""

    seats: Sequence[str]
    answer: str  # Its kind.
    sample: Sequence[SealedRound]  # These stand for the traffic.
    picked: Sequence[SealedRound] = ()  # These do not, so they help to fit the weights and measure nothing.
    fingerprint: Fingerprint | None = None  # Of the council whose ballots these are.
    warnings: Sequence[str] = ()  # What was left out, and why.


def check_size(seats: Sequence[str]) -> None:
    if len(seats) > MAX_SEATS:
        raise ValueError(f"Calibration takes at most {MAX_SEATS} seats. For samples of one model, use Adaptive().")
