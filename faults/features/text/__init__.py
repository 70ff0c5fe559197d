"""`Text()` in the simulator."""

from consensus.faults.features.text.subject import DRAFTS, TextSubject

__all__ = ["DRAFTS", "TextSubject"]
