"""The few sentences with which a report opens."""

import math
from collections.abc import Iterator, Sequence

from consensus.explain import cost_text, count, money
from consensus.learning.report.ends import ALLOWED, ASKED, DECIDED, DENIED, SURVEY, TIED, UNDECIDED, UNFINISHED
from consensus.learning.report.totals import JournalTotals
from consensus.learning.report.weakest import outage, sentences_on_seats
from consensus.learning.report.words import listed


def opening_sentences(totals: JournalTotals, of_rates: Sequence[str] = ()) -> list[str]:
    """Plain text that is safe to print. Each item is one finding, in a sentence or a few."""
    if not totals.ends:
        return ["The journal holds no decisions yet."]
    counts = [*_decided(totals), *_refused(totals), *_guarded(totals), *_others(totals), _cost(totals)]
    if all_failed := outage(totals):
        return [" ".join(counts), all_failed]
    return [" ".join(counts), *of_rates, *sentences_on_seats(totals), *totals.accuracy.sentences()]


def _decided(totals: JournalTotals) -> Iterator[str]:
    ends = totals.by_end()
    finished = ends[DECIDED] + ends[TIED] + ends[UNDECIDED]
    if not finished:
        return
    sentence = f"The council decided {ends[DECIDED]:,} of {count(finished, 'question')}"
    parts = [sentence]
    if ends[TIED]:
        parts.append(f"found a tie in {ends[TIED]:,}")
    if ends[UNDECIDED]:
        parts.append(f"left {ends[UNDECIDED]:,} undecided")
    yield f"{listed(parts)}."


def _refused(totals: JournalTotals) -> Iterator[str]:
    turns = totals.refused_turns
    if not turns:
        return
    sentence = f"Reviewers refused a call in {count(turns.total(), 'turn')}"
    if turns[DECIDED]:
        sentence += f", of which {turns[DECIDED]:,} went on to an answer or an approved call"
    yield f"{sentence}."


def _guarded(totals: JournalTotals) -> Iterator[str]:
    ends = totals.by_end()
    reviewed = ends[ALLOWED] + ends[ASKED] + ends[DENIED]
    if not reviewed:
        return
    yield (
        f"The guard reviewed {count(reviewed, 'call')}: it allowed {ends[ALLOWED]:,}, "
        f"asked a person about {ends[ASKED]:,} and denied {ends[DENIED]:,}."
    )
    if totals.settled:
        allowed, denied = totals.settled[True], totals.settled[False]
        yield f"Of those that it asked about, a person allowed {allowed:,} and denied {denied:,}."


def _others(totals: JournalTotals) -> Iterator[str]:
    ends = totals.by_end()
    if ends[UNFINISHED]:
        yield f"Still running or interrupted: {count(ends[UNFINISHED], 'decision')}."
    if ends[SURVEY]:
        yield f"Calibration put {count(ends[SURVEY], 'example')} to every seat."


def _cost(totals: JournalTotals) -> str:
    cost = totals.cost
    if not cost.dollars and math.isinf(cost.most):
        return "No seat reported a cost."
    sentence = f"In all it cost {cost_text(cost)}"
    decisions = totals.ends.total()
    if cost.dollars and decisions > 1:
        sentence += f", or {money(cost.dollars / decisions)} a decision"
    return f"{sentence}."
