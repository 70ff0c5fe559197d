"""Reviewed calls in the simulator, and their guarantees G1 to G3."""

from consensus.faults.features.guard.subject import LeadSubject, ReviewSubject

__all__ = ["LeadSubject", "ReviewSubject"]
