"""Decisions as Temporal workflows. Submit with `Council(..., temporal="HOST:PORT")`, and serve with `run_worker`."""

from consensus.errors import require_extra

require_extra("temporal", "temporalio")

from consensus.adapters.temporal.worker import run_worker  # noqa: E402

__all__ = ["run_worker"]
