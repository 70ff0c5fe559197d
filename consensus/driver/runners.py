"""Running a decision somewhere else. The driver knows no such place: `consensus/__init__.py` supplies each."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from consensus.driver.case import Case
    from consensus.driver.entry import Entry
    from consensus.machine.verdict import Verdict

# It decides the case, and appends what happened to the entry.
Runner = Callable[["Case", "Entry | None"], Awaitable["Verdict"]]

RUNNERS: dict[str, Runner] = {}  # By the setting that chooses each.
