"""A journal's report, from one pass over it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from consensus.journal.store import Journal
from consensus.learning.advice.findings import Adviser
from consensus.learning.past import Past
from consensus.learning.report.page import journal_page
from consensus.learning.report.totals import JournalTotals
from consensus.machine.settings import Settings
from consensus.report import Page


class JournalReport(NamedTuple):
    findings: dict[str, Any]  # JSON data.
    page: Page | None


def report_on(
    journal: Journal, what_if: Mapping[str, Settings], *, with_page: bool, progress: Callable[[int], None]
) -> JournalReport:
    """The page holds every decision's transcript, and so takes much longer than the findings alone."""
    past = Past(journal)
    adviser = Adviser(past)
    totals = JournalTotals()
    for done, decision in enumerate(past.decisions(), 1):
        progress(done)
        adviser.add(decision)
        if with_page:
            totals.add(decision)
    findings = adviser.findings(what_if)
    page = journal_page(f"Decisions in {journal.path.name}", totals, findings) if with_page else None
    return JournalReport(findings, page)
