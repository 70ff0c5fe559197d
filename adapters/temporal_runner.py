"""The runner of `Council(temporal=...)`. It stands outside `temporal/`, which cannot be imported without its extra."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from consensus.driver.case import Case
    from consensus.driver.entry import Entry
    from consensus.machine.verdict import Verdict


async def run_on_temporal(case: Case, entry: Entry | None) -> Verdict:
    from consensus.adapters.temporal.submit import submit

    return await submit(case, entry)
