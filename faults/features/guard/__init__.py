"""Reviewed calls in the simulator, and their guarantees G1 to G6."""

from consensus.faults.features.guard.subject import GuardSubject, LeadSubject, ReviewSubject

__all__ = ["GuardSubject", "LeadSubject", "ReviewSubject"]
