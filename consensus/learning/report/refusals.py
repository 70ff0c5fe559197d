"""The calls that reviewers did not let through: what the user had asked, the whole call, and who objected."""

import json
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from consensus.explain import count, first_few, printable, reason_in_words
from consensus.journal.store import Stored
from consensus.learning.report.ends import ALLOWED, ASKED, DENIED, Ending
from consensus.learning.report.kinds import is_guards
from consensus.learning.report.questions import (
    TITLE_CALL_CHARS,
    calls_in_brief,
    calls_in_full,
    ends_of,
    indented,
    one_line,
    request_of,
)
from consensus.learning.report.reviews import Reviewed
from consensus.machine.verdict import OBJECTED, REFUSAL, Verdict, Winner
from consensus.protocols.text.judgements import ballots_in
from consensus.protocols.text.script import APPROVE, REJECT, REVIEW
from consensus.protocols.tool_calls.one_call.protocol import CAUSE
from consensus.protocols.tool_calls.one_call.script import OPINIONS
from consensus.protocols.tool_calls.script import ACT
from consensus.report import Block, Heading, Transcript

MAX_LISTED = 100
MAX_LISTED_CHARS = 5_000_000
MAX_REQUEST_CHARS = 4000


class Objection(NamedTuple):
    seat: str
    verdict: str
    reason: str


class RefusedCall(NamedTuple):
    status: str
    calls: Sequence[Mapping[str, Any]]
    objections: Sequence[Objection]
    approvers: Sequence[str]
    sequel: str  # A sentence on what came of it.


class _Uncut(Transcript):
    """The harm may lie in a call's last line."""

    def shown(self) -> str:
        return self.text


class Refusals:
    def __init__(self) -> None:
        self._total = 0
        self._latest: deque[Transcript] = deque()
        self._chars = 0

    def add(self, stored: Stored, refusals: Sequence[RefusedCall]) -> None:
        for refusal in refusals:
            self._total += 1
            self._latest.append(_transcript(stored, refusal))
            self._chars += len(self._latest[-1].text)
        while len(self._latest) > MAX_LISTED or (self._chars > MAX_LISTED_CHARS and len(self._latest) > 1):
            self._chars -= len(self._latest.popleft().text)

    def blocks(self) -> list[Block | str]:
        if not self._total:
            return []
        about = f"Reviewers did not let {count(self._total, 'call')} through. Open one for the whole call."
        if self._total > len(self._latest):
            about += f" These are the latest {len(self._latest)}. Search for “refusal” to find the others."
        return [Heading("Refusals"), about, *reversed(self._latest)]


def refusals_in(stored: Stored, verdict: Verdict, ending: Ending, reviewed: Sequence[Reviewed]) -> list[RefusedCall]:
    if is_guards(stored.setup):
        return [_of_a_guard(stored, verdict, ending)] if ending.end in (ASKED, DENIED) else []
    first_of_each: dict[str, RefusedCall] = {}  # A lead may propose the same calls again.
    for refusal in _of_reviews(verdict, reviewed):
        first_of_each.setdefault(json.dumps(refusal.calls), refusal)
    return list(first_of_each.values()) or list(_of_a_veto(verdict))


def in_full(stored: Stored, refusal: RefusedCall) -> str:
    veto_seats = stored.setup["veto"]["seats"] if "veto" in stored.setup else ()
    lines = ["Call", indented(calls_in_full(refusal.calls))]
    if refusal.objections:
        lines.append("Objected")
    for seat, verdict, reason in refusal.objections:
        who = printable(seat) + (" (veto)" if seat in veto_seats else "")
        lines.append(f"  {who}: {verdict}" + (f". {printable(reason, 1000)}" if reason else ""))
    if refusal.approvers:
        lines += ["Approved", f"  {printable(', '.join(refusal.approvers), 1000)}"]
    return "\n".join([*lines, refusal.sequel])


def _transcript(stored: Stored, refusal: RefusedCall) -> Transcript:
    request = request_of(stored.setup)
    calls = calls_in_brief(refusal.calls, TITLE_CALL_CHARS)
    title = [printable(stored.id, 40), refusal.status, one_line(request, 70), calls]
    if refusal.objections:
        title.append(f"objected: {first_few([printable(one.seat, 40) for one in refusal.objections], 3)}")
    when = f"{datetime.fromtimestamp(stored.started):%Y-%m-%d %H:%M:%S}"
    lines = [when, "Request", indented(ends_of(request, MAX_REQUEST_CHARS)), in_full(stored, refusal)]
    return _Uncut(" · ".join(title), "\n".join(lines))


def guards_status(ending: Ending) -> str:
    """The action, as a guard names it."""
    action = {ALLOWED: "allow", ASKED: "ask", DENIED: "deny"}[ending.end]
    if ending.settlement is None:
        return action
    return f"{action}, then {ALLOWED if ending.settlement.allow else DENIED} by {printable(ending.settlement.by, 40)}"


def _of_a_guard(stored: Stored, verdict: Verdict, ending: Ending) -> RefusedCall:
    opinions = [Objection(it["seat"], it["verdict"], it["reason"]) for it in verdict.details.get(OPINIONS, ())]
    return RefusedCall(
        status=guards_status(ending),
        calls=[json.loads(stored.setup["call"])],
        objections=[opinion for opinion in opinions if opinion.verdict != APPROVE],
        approvers=[opinion.seat for opinion in opinions if opinion.verdict == APPROVE],
        sequel=_guards_sequel(verdict, ending),
    )


def _guards_sequel(verdict: Verdict, ending: Ending) -> str:
    if isinstance(verdict.result, Winner):
        return "The guard denied it."
    why = verdict.details.get(CAUSE) or f"Undecided ({verdict.result}): {reason_in_words(verdict.result)}."
    if ending.settlement is None:
        return f"{why} It was left to a person, and no answer is stored."
    allow, by, at = ending.settlement
    return f"{why} {printable(by)} {ALLOWED if allow else DENIED} it on {datetime.fromtimestamp(at):%Y-%m-%d %H:%M}."


def _of_reviews(verdict: Verdict, reviewed: Sequence[Reviewed]) -> Iterator[RefusedCall]:
    """From the ballots, since an outcome keeps only its last refusal."""
    for one in reviewed:
        if not one.calls:
            continue
        if _won_or_merely_lost(verdict, one):
            continue
        if objections := _objections(verdict, one):
            approvers = [seat for seat, approves in one.approves.items() if approves]
            yield _of_a_turn(verdict, json.loads(one.calls), objections, approvers)


def _won_or_merely_lost(verdict: Verdict, one: Reviewed) -> bool:
    """Beside a proposal that won, another was refused only if most reviewers rejected it."""
    won = verdict.result
    if not isinstance(won, Winner) or won.round != one.round or not verdict.details.get("reviewed"):
        return False
    return one.author == won.author or one.majority is not False


def _objections(verdict: Verdict, one: Reviewed) -> list[Objection]:
    reviews = ballots_in(verdict, REVIEW, one.round)
    found = [Objection(it.call.seat, REJECT, it.reason) for it in reviews if not one.approves[it.call.seat]]
    declined = {
        fault.seat: fault.detail
        for fault in verdict.faults
        if (fault.kind, fault.phase, fault.round) == (REFUSAL, REVIEW, one.round) and fault.seat not in one.approves
    }
    return found + [Objection(seat, "would not answer", detail) for seat, detail in declined.items()]


def _of_a_veto(verdict: Verdict) -> Iterator[RefusedCall]:
    """Calls that were matched and not reviewed, or that a veto seat refused before any ballot was cast."""
    objected = verdict.details.get(OBJECTED, {})
    refused = objected.get("refused")
    is_a_turn = any(ballot.call.phase == ACT for ballot in verdict.ballots) and "act_tally" not in verdict.details
    if is_a_turn and isinstance(refused, dict) and refused.get("tool_calls"):
        objections = [Objection(it["seat"], REJECT, it["reason"]) for it in objected["refused_by"]]
        yield _of_a_turn(verdict, refused["tool_calls"], objections, [])


def _of_a_turn(
    verdict: Verdict, calls: Sequence[Mapping[str, Any]], objections: list[Objection], approvers: list[str]
) -> RefusedCall:
    won = verdict.result
    if not isinstance(won, Winner):
        return RefusedCall("refused", calls, objections, approvers, f"The turn ended undecided ({won}).")
    if not verdict.details.get("acts"):
        sequel = f"The turn ended with an answer: {one_line(won.value, 1000)}"
        return RefusedCall("refused, then answered", calls, objections, approvers, sequel)
    decided = json.loads(won.value)["tool_calls"]
    status = "refused, then approved" if decided == calls else "refused, then another call"
    return RefusedCall(status, calls, objections, approvers, f"The turn ended with: {calls_in_brief(decided, 1000)}")
