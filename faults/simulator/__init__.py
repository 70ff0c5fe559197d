"""The simulator."""

from consensus.faults.simulator.world import Violation, run

__all__ = ["Violation", "run"]
