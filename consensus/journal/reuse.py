"""What a case may take from a decision that the journal holds under its id."""

from enum import Enum, auto


class Reuse(Enum):
    IF_SAME_SETTINGS = auto()  # Otherwise the id is in use. The agents may have changed: an outcome never does (S1).
    IF_SAME_BALLOTS = auto()  # The fingerprint must match too, since the outcome is passed off as this council's.
    ALWAYS = auto()  # An outcome, whatever has changed.
    NEVER = auto()  # The id's next generation begins, and the old one is kept.
