"""Decisions that an application can rely on, from groups of LLM agents."""
# ruff: noqa: F405

from typing import TYPE_CHECKING

from consensus.adapters.temporal_runner import run_on_temporal as _run_on_temporal
from consensus.driver.runners import RUNNERS as _RUNNERS

_RUNNERS["temporal"] = _run_on_temporal

__all__ = [
    "Adaptive",
    "AgentError",
    "Budget",
    "Calibrated",
    "Choice",
    "Council",
    "Decided",
    "Deliberation",
    "Econ",
    "Estimate",
    "Fact",
    "Fields",
    "Guard",
    "JournalError",
    "Labels",
    "Ladder",
    "Lottery",
    "Median",
    "Outcome",
    "Plurality",
    "Quorum",
    "Ranking",
    "Reply",
    "Request",
    "Review",
    "Text",
    "Undecided",
    "Veto",
    "read_source",
]

if TYPE_CHECKING:
    from consensus.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The first use of any name imports the whole library, so `consensus --help` does without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from consensus import exports

        globals()[name] = getattr(exports, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
