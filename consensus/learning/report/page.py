"""A journal as one page, for whoever runs the council."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.explain import cost_text, count
from consensus.learning.report.advice import advice_blocks
from consensus.learning.report.ends import ALLOWED, ASKED, DECIDED, DENIED, SURVEY, TIED, UNDECIDED
from consensus.learning.report.latency import percentile
from consensus.learning.report.rates import rate_blocks
from consensus.learning.report.seats import seat_blocks
from consensus.learning.report.totals import JournalTotals
from consensus.learning.report.transcripts import SEARCHED_CHARS, WON_LATE
from consensus.learning.report.words import seconds_text
from consensus.report import Block, Facts, Heading, Meter, Page, Table, rate
from consensus.report.archive import SearchBox

MAX_DAYS = 31
LATENCY_MARKS = (0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


def journal_page(title: str, sentences: Sequence[str], totals: JournalTotals, findings: Mapping[str, Any]) -> Page:
    if not totals.ends:
        return Page(title, sentences)
    return Page(
        title,
        [
            *sentences,
            _search(totals),
            _headline(totals),
            *rate_blocks(findings),
            *_outcomes(totals),
            *seat_blocks(totals),
            *totals.refusals.blocks(),
            *totals.disputes.blocks(),
            *advice_blocks(findings),
            *_cost_and_latency(totals),
            *_latest(totals),
        ],
    )


def _search(totals: JournalTotals) -> SearchBox:
    hint = (
        "By question, document, candidate, call, seat, value, reason or fault, or as id:NAME. Every word must match. "
        f"Of a text over {SEARCHED_CHARS:,} characters, only the start and the end are searched."
    )
    if dropped := totals.archive.dropped:
        hint += f" The oldest {dropped:,} did not fit; `consensus show JOURNAL ID` has them."
    return SearchBox(totals.archive, hint)


def _headline(totals: JournalTotals) -> Facts:
    ends = totals.by_end()
    days = totals.days.values()
    seconds = sorted(totals.seconds)
    facts = {
        "Decisions": ends.total() - ends[SURVEY],
        **_shares(totals, ends),
        "Calls": sum(day.calls for day in days),
        "Tokens": sum(day.tokens for day in days),
        "Cost": cost_text(totals.cost),
        "Median latency": seconds_text(percentile(seconds, 50)),
        "95th percentile": seconds_text(percentile(seconds, 95)),
    }
    return Facts(facts, headline=True)


def _shares(totals: JournalTotals, ends: Counter[str]) -> dict[str, object]:
    """A tie is an answer, so it does not count against the decided share."""
    facts: dict[str, object] = {}
    reviewed = ends[ALLOWED] + ends[ASKED] + ends[DENIED]
    if reviewed < ends.total():
        facts["Decided"] = rate(ends[DECIDED], ends[DECIDED] + ends[UNDECIDED])
        if ends[TIED]:
            facts["Ties"] = ends[TIED]
        facts["Won late"] = totals.won_late
    if totals.refused_turns:
        facts["Turns with a refusal"] = totals.refused_turns.total()
    if reviewed:
        facts |= {end.capitalize(): rate(ends[end], reviewed) for end in (ALLOWED, ASKED, DENIED)}
    return facts


def _outcomes(totals: JournalTotals) -> list[Block | str]:
    total = totals.ends.total()
    rows = [[end, how, n, rate(n, total), Meter(n / total)] for (end, how), n in totals.ends.most_common()]
    caption = "Brackets hold 95% intervals."
    if totals.replaced:
        attempts = count(totals.replaced, "attempt")
        caption += f" Left out here, but not under seats and cost: {attempts} made again since."
    return [Heading("Outcomes"), Table(["outcome", "reason", "decisions", "share", ""], rows, caption)]


def _cost_and_latency(totals: JournalTotals) -> list[Block | str]:
    if not totals.seconds:
        return []
    return [Heading("Cost and latency"), _day_table(totals), _latency_table(totals)]


def _day_table(totals: JournalTotals) -> Table:
    rows = [
        [date, day.decisions, rate(day.decided, day.decisions), day.calls, day.tokens, cost_text(day.cost)]
        for date, day in sorted(totals.days.items())[-MAX_DAYS:]
    ]
    caption = (
        "The cost is what seats reported, in unfinished attempts too. The most that it may be adds the ceiling of "
        "each call that reported none, as a cancelled one does. The other columns count finished attempts. "
        f"At most the last {MAX_DAYS} days in use, in local time."
    )
    return Table(["day", "attempts", "decided", "calls", "tokens", "cost"], rows, caption)


def _latency_table(totals: JournalTotals) -> Table:
    names = [*(f"up to {mark} s" for mark in LATENCY_MARKS), f"over {LATENCY_MARKS[-1]} s"]
    bins = Counter(bisect_left(LATENCY_MARKS, seconds) for seconds in totals.seconds)
    in_use = range(min(bins), max(bins) + 1)
    rows = [[names[place], bins[place], Meter(bins[place] / len(totals.seconds))] for place in in_use]
    return Table(["latency", "attempts", ""], rows, "A resumed decision includes its pause.")


def _latest(totals: JournalTotals) -> list[Block | str]:
    blocks: list[Block | str] = []
    for group, transcripts in totals.latest.items():
        if not transcripts:
            continue
        blocks.append(Heading(f"Latest {group}"))
        if group == WON_LATE:
            blocks.append("No more seats than may be faulty held the winning value in the sealed round.")
        blocks += reversed(transcripts)
    return blocks
