"""Stopping early on samples of one model. See docs/calibration.md."""
