"""`Calibrated`: a profile as a rule. The counting is in `script`."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Self

from consensus.charter import Charter
from consensus.machine.settings import Settings
from consensus.machine.support import Feature
from consensus.rules.calibrated.bound import Trial, certified, fewest_decided, growth_needed, least_error
from consensus.rules.calibrated.order import fitted_order
from consensus.rules.calibrated.profile import Profile
from consensus.rules.calibrated.script import Weighted

_NO_BOUND_ON_SCORES = "max_error bounds the share of wrong answers, and a score is only near or far. Leave it out."


class Calibrated(Weighted):
    """The heaviest value with more than `tolerate` backers decides. `profile` is a `Profile`, or its path.

    With `max_error`, a decision needs a lead at which the error is at most that, with 95% confidence. This holds
    for questions drawn like the examples, and for seats that behave as they did then.
    """

    name = "calibrated"
    _feature = Feature.WEIGHTS

    def __init__(
        self,
        profile: Annotated[Profile | str | os.PathLike[str], "Weigh the seats. Make it with `consensus calibrate`."],
        *,
        max_error: Annotated[float | None, "The share of decisions that may be wrong."] = None,
    ) -> None:
        if not isinstance(profile, Profile | str | os.PathLike):
            raise ValueError(
                f"{profile!r:.80} is no profile. Pass `await council.calibrate(...)`, or a saved one's path."
            )
        self.profile = profile if isinstance(profile, Profile) else Profile.load(profile)
        self.max_error = max_error
        if max_error is None:
            super().__init__(self.profile.weights, none=self.profile.none)
            return
        check_max_error(max_error)
        certificate = self.profile.certificate
        passed = [certified(trials, max_error) for trials in certificate.trials]
        if not any(passed):
            raise ValueError(why_uncertified(self.profile, certificate.trials[0], max_error))
        out_of_reach = sum(certificate.weights.values()) + 1
        leads = [trial.lead if trial else out_of_reach for trial in passed]
        super().__init__(dict(certificate.weights), leads, certificate.none)

    def __repr__(self) -> str:
        if "profile" not in vars(self):
            return super().__repr__()
        return f"Calibrated({self.profile!r}, max_error={self.max_error!r})"

    def describe(self) -> dict[str, Any]:
        described = asdict(self)
        if self.none is None:  # As in a profile of version 1 or 2, whose stored decisions must still match.
            del described["none"]
        return described

    @classmethod
    def restore(cls, described: Mapping[str, Any]) -> Self:
        """The weights and leads decide, so a replay needs no profile."""
        restored = cls.__new__(cls)
        Weighted.__init__(restored, **described)
        return restored

    def order_by_price(self, settings: Settings, prices: Mapping[str, float]) -> Sequence[str]:
        """The order that cost least on the examples, at the prices that were paid for them."""
        return fitted_order(self.profile, self.weights, settings.tolerate) if "profile" in vars(self) else ()

    def check_charter(self, charter: Charter) -> None:
        self.profile.check_answer(charter)
        self.profile.check_fingerprint(charter)

    def check(self, settings: Settings) -> None:
        self.profile.check_roster(settings.seats)
        if settings.estimate and self.max_error is not None:
            raise ValueError(_NO_BOUND_ON_SCORES)
        trials = self.profile.certificate.trials[settings.tolerate]
        if self.max_error is not None and not certified(trials, self.max_error):
            raise ValueError(
                f"With tolerate={settings.tolerate}, {why_uncertified(self.profile, trials, self.max_error)}"
            )


def check_max_error(max_error: object) -> None:
    if not isinstance(max_error, int | float) or not 1e-6 <= max_error < 1:
        raise ValueError(f"max_error is a share above 0 and below 1, such as 0.05 for 5%; got {max_error!r}.")


def why_uncertified(profile: Profile, trials: Sequence[Trial], max_error: float) -> str:
    if profile.is_of_scores:
        return _NO_BOUND_ON_SCORES
    if not profile.measured:
        return (
            f"max_error={max_error:g} cannot be certified from labels that were not drawn at random. "
            "Label a few hundred with `consensus review JOURNAL --sample N`, and calibrate again."
        )
    drawn = " drawn at random" if profile.picked else ""
    problem = f"max_error={max_error:g} cannot be certified from {profile.measured:,} examples{drawn}"
    least = least_error(trials)
    instead = f", or use max_error={least:g} or more" if least else ""
    if growth := growth_needed(trials, max_error):
        return f"{problem}. Calibrate on about {_round_up(profile.measured * growth):,} examples{instead}."
    fewest = fewest_decided(max_error, len(trials)) * profile.measured / profile.certificate.examples
    if fewest > profile.measured:
        return (
            f"{problem}. Even seats that never err need about {_round_up(fewest):,} examples, and these do err. "
            f"Calibrate on more{instead}."
        )
    return f"{problem}: the council errs too often, even where it is surest. Use stronger seats{instead}."


def _round_up(number: float) -> int:
    """To two significant digits."""
    unit = 10 ** max(0, int(math.log10(number)) - 1)
    return int(math.ceil(number / unit) * unit)
