"""`Deliberation` in the simulator, and its guarantees D1 to D6."""

from consensus.faults.features.deliberation.subject import DeliberationSubject

__all__ = ["DeliberationSubject"]
