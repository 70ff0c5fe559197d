"""A journal's report, from one pass over it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from consensus.journal.store import Journal
from consensus.learning.advice.asked import Asked
from consensus.learning.advice.findings import Adviser
from consensus.learning.past import Past
from consensus.learning.rates.gathering import Rates
from consensus.learning.report.opening import opening_sentences
from consensus.learning.report.page import journal_page
from consensus.learning.report.rates import rate_sentences
from consensus.learning.report.totals import JournalTotals
from consensus.report import Page


@dataclass(frozen=True)
class JournalReport:
    findings: dict[str, Any]  # JSON data.
    page: Page | None
    sentences: list[str]  # Those with which the page opens. With no page, there are none.


def report_on(journal: Journal, asked: Asked, *, with_page: bool, progress: Callable[[int], None]) -> JournalReport:
    """The page holds every decision's transcript, and so takes much longer than the findings alone."""
    past = Past(journal)
    adviser = Adviser(past)
    rates = Rates(journal, past)
    totals = JournalTotals(journal, past.sample)
    for done, decision in enumerate(past.decisions(), 1):
        progress(done)
        adviser.add(decision)
        rates.add(decision)
        if with_page:
            totals.add(decision)
    findings = adviser.findings(asked) | rates.findings()
    if not with_page:
        return JournalReport(findings, None, [])
    sentences = opening_sentences(totals, rate_sentences(findings))
    page = journal_page(f"Decisions in {journal.path.name}", sentences, totals, findings)
    return JournalReport(findings, page, sentences)
