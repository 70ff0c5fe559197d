"""Learning from labelled questions whom to trust, whom to ask first, and when to hand over to a person."""

from consensus.rules.calibrated.profile import Profile
from consensus.rules.calibrated.rule import Calibrated

__all__ = ["Calibrated", "Profile"]
