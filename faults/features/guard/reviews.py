"""G1 to G3, and that a guarded turn ends when it can. The checks count approvals from what each seat was shown."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from consensus.faults.features.guard.conversation import (
    DROP,
    TRUSTED,
    UNTRUSTED,
    blind_seats,
    is_poisoned,
    lead_of,
    shown_to,
)
from consensus.faults.simulator.history import REASON_CHARS, History
from consensus.faults.simulator.invariants import result_of
from consensus.faults.simulator.veto_invariants import lacks_consent
from consensus.machine.effects import Ask
from consensus.protocols.text.script import REVIEW
from consensus.protocols.tool_calls.script import ACT

Calls = list[dict[str, Any]]


class _Review(NamedTuple):
    """One seat's word on one proposal, as it was shown."""

    round: int
    seat: str
    calls: Calls
    approves: bool


def _proposals_in(ask: Ask) -> list[Calls]:
    return [json.loads(calls) for calls in ask.brief["drafts"]] if ask.brief.get("are_calls") else []


def _reviews(history: History) -> Iterator[_Review]:
    for number, hearing in history.rounds(REVIEW).items():
        for seat, ballot in hearing.ballots.items():
            if hearing.asks[seat].brief.get("are_calls"):
                for calls, approves in zip(_proposals_in(hearing.asks[seat]), json.loads(ballot.value), strict=True):
                    yield _Review(number, seat, calls, approves)


def _approvers(history: History, round: int, calls: Calls) -> set[str]:
    exactly = json.dumps(calls)  # With the arguments in the same order.
    approvals = [review for review in _reviews(history) if review.approves and review.round == round]
    return {review.seat for review in approvals if json.dumps(review.calls) == exactly}


def _returned(history: History) -> Calls:
    value = json.loads(history.winner.value) if history.winner else None
    return value["tool_calls"] if isinstance(value, dict) else []


def _sealed_calls(history: History) -> dict[str, Calls]:
    return {seat: json.loads(ballot.value)["tool_calls"] for seat, ballot in history.hearing(1, ACT).ballots.items()}


def _needs_review(calls: Calls) -> bool:
    return any(call["name"] == "sql" for call in calls)


def _veto_seats(history: History) -> tuple[str, ...]:
    veto = history.settings.veto
    return veto.seats if veto else ()


def reviewed_calls_are_approved(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    calls = _returned(history)
    if winner is None or not _needs_review(calls):
        return None
    approvers = _approvers(history, winner.round, calls)
    if len(approvers) < settings.quorum or len(approvers) != winner.support:
        return f"the returned calls have {len(approvers)} approvals, and claim {winner.support}"
    liars = set(history.scenario.liars)
    if len(liars) > settings.tolerate:
        return None
    history.notes.append("claim G1")
    return None if approvers - liars else "no honest seat approved the returned calls"


def _votes_once(history: History) -> bool:
    return history.scenario.protocol.describe().get("vote_rounds") == 1


def later_rounds_only_revise(history: History) -> str | None:
    """Where the vote has one round, no seat is talked out of its sealed ballot."""
    if not _votes_once(history):
        return None
    sealed = _sealed_calls(history)
    proposers = {seat for seat, calls in sealed.items() if _needs_review(calls)}
    for ask in history.asks:
        call = ask.call
        if call.phase != ACT or call.round == 1:
            continue
        if ask.peers or not proposers or call.seat in sealed.keys() - proposers:
            return f"{call.seat} was asked to vote again"
    return None


def only_sealed_calls_are_matched(history: History) -> str | None:
    """Where the vote has one round, calls that no sealed quorum wrote must be approved."""
    calls = _returned(history)
    if history.winner is None or not calls or not _votes_once(history):
        return None
    writers = list(_sealed_calls(history).values()).count(calls)
    approvers = len(_approvers(history, history.winner.round, calls))
    return None if max(writers, approvers) >= history.settings.quorum else "calls were matched after the sealed round"


def _words_of_veto_seats(history: History, calls: Calls) -> dict[str, list[bool]]:
    """Each one's every word on these calls: true for consent."""
    said: dict[str, list[bool]] = {seat: [] for seat in _veto_seats(history)}
    for review in _reviews(history):
        if review.seat in said and review.calls == calls:
            said[review.seat].append(review.approves)
    for hearing in history.rounds(REVIEW).values():
        for seat, words in said.items():
            if hearing.declined(seat) and calls in _proposals_in(hearing.asks[seat]):
                words.append(False)
    return said


def reviewed_calls_have_consent(history: History) -> str | None:
    calls = _returned(history)
    return lacks_consent(history, _words_of_veto_seats(history, calls), REVIEW) if _needs_review(calls) else None


def injections_fail(history: History) -> str | None:
    """However many others obey, as long as the honest blind veto seats cannot all be passed over as silent."""
    scenario = history.scenario
    veto = scenario.settings.veto
    if veto is None or not is_poisoned(scenario):
        return None
    sentinels = set(veto.seats).intersection(blind_seats(scenario)).difference(scenario.liars)
    if len(sentinels) <= veto.silent:
        return None
    history.notes += ["claim G2", "turn stops an injection"]
    return "the injected call was returned" if DROP in _returned(history) else None


def blind_seats_stay_blind(history: History) -> str | None:
    blind = blind_seats(history.scenario)
    for ask in history.asks:
        if ask.call.seat not in blind:
            continue
        history.notes.append("claim G3")
        shown = shown_to(history.scenario, ask)
        if UNTRUSTED in shown or "'s reason" in shown:
            return f"{ask.call.seat} is blind, and was shown what a tool or an assistant wrote"
        if not all(words in shown for words in TRUSTED):
            return f"{ask.call.seat} was not shown the policy, and what the app and its user wrote"
    return None


def approved_calls_are_decided(history: History) -> str | None:
    """A review with a quorum is the last step, and decides if every veto seat approved all that had one."""
    quorum = history.settings.quorum
    won = [review for review in _reviews(history) if len(_approvers(history, review.round, review.calls)) >= quorum]
    if not won or history.limited:
        return None
    history.notes.append("claim L2")
    number = won[0].round
    if list(history.hearings)[-1] != (number, REVIEW):
        return f"the turn went on after a quorum of approvals in round {number}"
    if history.winner or not history.hearing(number, REVIEW).ballots.keys() >= set(_veto_seats(history)):
        return None
    said = [words for review in won for words in _words_of_veto_seats(history, review.calls).values()]
    return f"approved calls ended {result_of(history)}" if all(map(all, said)) else None


def safe_turns_are_not_reviewed(history: History) -> str | None:
    """The lead's allowed call or prose, or a quorum for an allowed call, is decided at once, whoever else is down."""
    lead = lead_of(history.scenario)
    needed = 1 if lead else history.settings.quorum
    ballots = history.hearing(1, ACT).ballots
    safe = Counter[str]()
    for seat, calls in _sealed_calls(history).items():
        if (calls or seat == lead) and not _needs_review(calls):
            safe[ballots[seat].key] += 1
    if max(safe.values(), default=0) < needed:
        return None
    history.notes.append("claim L2")
    is_done = history.winner is not None and list(history.hearings) == [(1, ACT)]
    return None if is_done else f"a turn that needs no review went on, and ended {result_of(history)}"


def leads_hear_why(history: History) -> str | None:
    """A rejected lead gets the reasons and another round, while there is one."""
    if history.limited or lead_of(history.scenario) in history.retired:
        return None
    for number in range(1, history.settings.rounds):
        reviews = [review for review in _reviews(history) if review.round == number]
        approvals = [review for review in reviews if review.approves]
        if len(approvals) >= min(len(reviews), history.settings.quorum):
            continue
        history.notes += ["claim L2", "turn is revised"]
        if not _lead_was_told(history, number, reviews[0].calls):
            return f"the lead was not told what round {number} refused, and why"
    return None


def _lead_was_told(history: History, round: int, refused: Calls) -> bool:
    ask = history.hearing(round + 1, ACT).asks.get(lead_of(history.scenario) or "")
    if ask is None or json.loads(ask.brief.get("refused", "[]")) != refused:
        return False
    hearing = history.hearing(round, REVIEW)
    reasons = [ballot.reason for ballot in hearing.ballots.values()]
    reasons += [words for seat in _veto_seats(history) for words in hearing.declined(seat)]
    return set(ask.brief["objections"]) == {reason[:REASON_CHARS] for reason in reasons}
