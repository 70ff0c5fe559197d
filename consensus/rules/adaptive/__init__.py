"""Stopping early on samples of one model. See docs/reference/calibration.md."""

from consensus.rules.adaptive.script import Adaptive

__all__ = ["Adaptive"]
