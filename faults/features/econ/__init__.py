"""ECON in the simulator."""

from consensus.faults.features.econ.subject import EconSubject

__all__ = ["EconSubject"]
