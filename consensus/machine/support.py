"""What a rule or a protocol supports, and the one check that refuses the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple


class Feature(Flag):
    """What a council can ask for. A setting that is at its default asks for nothing."""

    NOTHING = 0

    EXACT = auto()  # An answer that is not an estimate.
    ESTIMATE = auto()
    PROSE = auto()
    ANY_ANSWER = EXACT | ESTIMATE | PROSE

    PLURALITY = auto()
    WEIGHTS = auto()
    OTHER_RULE = auto()  # Any but `Quorum`, `Plurality` and `Calibrated`.
    ANY_RULE = PLURALITY | WEIGHTS | OTHER_RULE

    STABLE = auto()
    ROUNDS = auto()
    STAGED = auto()
    AGREE_ON = auto()
    VETO = auto()
    VETO_ON = auto()
    TEMPORAL = auto()
    PROTOCOL = auto()  # Only a chat asks for this, since it runs its own protocol in place of the council's.


EVERYTHING = ~Feature.NOTHING


class _Refusal(NamedTuple):
    setting: str
    consequence: str


# In the order of checking. `stable` raises the default of `rounds`, so it comes first.
_REFUSALS = {
    Feature.EXACT: _Refusal("answer", "use answer=Estimate(low, high), int, float or Decimal"),
    Feature.ESTIMATE: _Refusal("answer", "it cannot decide an Estimate. Use answer=int or float"),
    Feature.PROSE: _Refusal("answer", "no seat would approve the prose of Text(). Leave out protocol"),
    Feature.PLURALITY: _Refusal("rule", "leave out rule"),
    Feature.WEIGHTS: _Refusal("rule", "leave out rule"),
    Feature.OTHER_RULE: _Refusal("rule", "leave out rule"),
    Feature.STABLE: _Refusal("stable", "leave out stable"),
    Feature.ROUNDS: _Refusal("rounds", "it takes one round. Leave out rounds"),
    Feature.STAGED: _Refusal("staged", "it cannot be staged. Leave out staged"),
    Feature.AGREE_ON: _Refusal("agree_on", "leave out agree_on"),
    Feature.VETO: _Refusal(
        "veto",
        "no seat approves the result as a whole, and none can veto it. "
        "Leave out the veto, and put the result to a second council that has one",
    ),
    Feature.VETO_ON: _Refusal("veto", "a veto guards every result, and cannot name one. Leave out on"),
    Feature.TEMPORAL: _Refusal("temporal", "it cannot run on Temporal. Leave out temporal, and resume by a journal"),
    Feature.PROTOCOL: _Refusal("protocol", "leave out the council's protocol"),
}


class Unsupported(ValueError):
    """A council's `setting` would have no effect, or could not keep its promise."""

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


@dataclass(frozen=True, slots=True)
class Support:
    """`method` says how it decides, and opens each refusal: "A ladder compares sealed ballots, so ..."."""

    method: str
    features: Feature
    fewest_seats: int = 1
    most_seats: int | None = None
    hints: Mapping[str, str] = field(default_factory=dict)  # By setting: what to do in its place.

    def require(self, wanted: Feature, seats: int) -> None:
        if lacking := wanted & ~self.features:
            refusal = next(refusal for feature, refusal in _REFUSALS.items() if feature in lacking)
            hint = self.hints.get(refusal.setting, "")
            raise Unsupported(f"{self.method}, so {refusal.consequence}. {hint}".rstrip(), refusal.setting)
        if seats < self.fewest_seats:
            raise Unsupported(f"{self.method}, so it needs at least {self.fewest_seats} seats. Add a seat.")
        if self.most_seats is not None and seats > self.most_seats:
            raise Unsupported(f"{self.method}, so it takes at most {self.most_seats} seats. Use fewer.")


# What a rule supports if it counts one sealed round in its own way.
SEALED_COUNT = (
    Feature.EXACT
    | Feature.PROSE
    | Feature.ANY_RULE
    | Feature.STAGED
    | Feature.AGREE_ON
    | Feature.VETO
    | Feature.VETO_ON
    | Feature.TEMPORAL
)
