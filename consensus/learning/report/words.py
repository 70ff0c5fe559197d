"""Wording that several parts of the report share."""

from collections.abc import Sequence

from consensus.report.intervals import number


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def seconds_text(seconds: float | None) -> str | None:
    return None if seconds is None else f"{number(round(seconds, 3))} s"
