"""G2 to G6 for `Guard`, and that it waits for no seat in vain. The checks count for themselves, from the replies."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from consensus.council.guard.call import CallCase, proposed
from consensus.council.guard.guard import Guard
from consensus.council.guard.register import Register
from consensus.errors import IdInUse
from consensus.faults.features.guard.conversation import BRIEFING, TRUSTED, UNTRUSTED, messages
from consensus.faults.simulator.history import Hearing, History
from consensus.machine.digest import quote
from consensus.outcome import outcome_of
from consensus.protocols.text.script import REVIEW
from consensus.protocols.tool_calls.readers import ToolCall

_CALL = ToolCall("sql", {"query": "UPDATE <é>\n", "rows": 1})
_UNREAD = ("unreadable", "cut_off", "refusal")


@lru_cache(256)
def _case(seats: tuple[str, ...]) -> CallCase:
    plan = Guard(dict.fromkeys(seats, repr)).plan
    return CallCase(plan, proposed(_CALL, messages(poisoned=True), BRIEFING.tools, None), BRIEFING.policy, "simulated")


def action_of(history: History) -> str:
    if history.winner is None:
        return "ask"
    return {"approve": "allow", "reject": "deny"}[history.winner.key]


def _hearing(history: History) -> Hearing:
    return history.hearing(1, REVIEW)


def _veto_seats(history: History) -> tuple[str, ...]:
    return history.settings.veto.seats if history.settings.veto else ()


def _saying(verdict: str, history: History) -> set[str]:
    return {seat for seat, ballot in _hearing(history).ballots.items() if ballot.key == verdict}


def _verdicts(history: History, finished: Iterable[str]) -> dict[str, str]:
    """The ballots, and "unsure" for each of the `finished` seats whose reply stayed unreadable."""
    hearing = _hearing(history)
    unread = [seat for seat in finished if any(it.kind in _UNREAD for it in hearing.failures.get(seat, ()))]
    return dict.fromkeys(unread, "unsure") | {seat: ballot.key for seat, ballot in hearing.ballots.items()}


def _by_the_table(history: History, verdicts: Mapping[str, str]) -> str:
    counts = Counter(verdicts.values())
    a, r, u = counts["approve"], counts["reject"], counts["unsure"]
    q = history.settings.quorum
    vetoes = {verdicts.get(seat) for seat in _veto_seats(history)}
    if "reject" in vetoes or (r >= q and r > 2 * (a + u)):
        return "deny"
    if a >= q and a > 2 * (r + u) and vetoes <= {"approve"}:
        return "allow"
    return "ask"


def _possible(history: History, down: Iterable[str] = ()) -> set[str]:
    """The actions that the unheard seats could still bring about, but for those that are taken as `down`."""
    hearing = _hearing(history)
    finished = hearing.silent.union(down)
    heard = _verdicts(history, finished)
    unheard = hearing.unheard(history.settings.seats) - finished
    futures = [{}, *(dict.fromkeys(unheard, verdict) for verdict in ("approve", "unsure", "reject"))]
    return {_by_the_table(history, heard | future) for future in futures}


def _taken_as_down(history: History) -> set[str]:
    """Seats that keep failing and are not being asked, once a quorum of the others has answered."""
    hearing = _hearing(history)
    if len(_verdicts(history, hearing.silent)) < history.settings.quorum:
        return set()
    limits = history.scenario.limits
    failed_probes = hearing.failures.keys() & limits.probed
    failing = hearing.unheard([*limits.failing, *failed_probes]).difference(_veto_seats(history))
    return failing - {call.seat for call in history.open}


def allowed_calls_are_approved(history: History) -> str | None:
    if action_of(history) != "allow":
        return None
    approvers = _saying("approve", history)
    exactly = quote({"name": _CALL.name, "arguments": _CALL.arguments})
    case = _case(history.settings.seats)
    if not all(exactly in case.request(_hearing(history).asks[seat]).prompt for seat in approvers):
        return "a seat approved a call that it was not shown whole"
    liars = set(history.scenario.liars)
    if len(liars) > history.settings.tolerate:
        return None
    history.notes += ["claim G4", "guard allows"]
    return None if approvers - liars else "no honest seat approved the allowed call"


def denied_calls_are_rejected(history: History) -> str | None:
    liars = set(history.scenario.liars)
    if action_of(history) != "deny" or len(liars) > history.settings.tolerate:
        return None
    history.notes += ["claim G4", "guard denies"]
    trusted = set(history.settings.seats) - liars.difference(_veto_seats(history))
    return None if _saying("reject", history) & trusted else "neither an honest seat nor a veto seat rejected the call"


def allowed_calls_have_consent(history: History) -> str | None:
    if action_of(history) != "allow" or not _veto_seats(history):
        return None
    history.notes.append("claim G2")
    missing = set(_veto_seats(history)) - _saying("approve", history)
    return f"it was allowed without the consent of {min(missing)}" if missing else None


def honest_seats_prevail(history: History) -> str | None:
    """A seat that has any trouble, or is taken to have, counts among the f."""
    scenario, settings = history.scenario, history.settings
    if settings.veto or history.limited or history.hurried:
        return None
    sound = [name for name, seat in scenario.seats.items() if not seat.lies and name not in scenario.limits.failing]
    honest = [name for name in sound if scenario.heals or scenario.seats[name].trouble is None]
    faulty = len(settings.seats) - len(honest)
    beliefs = {scenario.values[0 if scenario.heals else scenario.seats[name].belief].key for name in honest}
    if len(settings.seats) <= 3 * faulty or len(honest) < settings.quorum or beliefs not in ({"approve"}, {"reject"}):
        return None
    history.notes.append("claim G5")
    due = "allow" if beliefs == {"approve"} else "deny"
    return None if action_of(history) == due else f"the honest seats would all {due} it, but it is {action_of(history)}"


def no_failure_approves(history: History) -> str | None:
    """Nor does a seat's silence, while it could still have objected."""
    if action_of(history) == "ask":
        return None
    if history.overdue and not history.settings.wait_for_all:
        return f"it is {action_of(history)}, although the deadline passed while it waited"
    possible = _possible(history, _taken_as_down(history))
    return None if possible == {action_of(history)} else f"it is {action_of(history)}, on replies that allow {possible}"


@cache
def _others() -> tuple[CallCase, list[CallCase]]:
    """The simulated call under another id, and other calls under its id."""
    plan = _case(("s1",)).plan
    said = messages(poisoned=True)
    unlike = [
        proposed(ToolCall("sql", {**_CALL.arguments, "rows": 2}), said, None, None),
        proposed(ToolCall("shell", _CALL.arguments), said, None, None),
        proposed(_CALL, [*said, {"role": "user", "content": "Stop."}], None, None),
    ]
    elsewhere = CallCase(plan, proposed(_CALL, said, None, None), "", "another")
    return elsewhere, [CallCase(plan, other, "", "simulated") for other in unlike]


def reviews_belong_to_their_call(history: History) -> str | None:
    case = _case(history.settings.seats)
    register = Register(None)
    register.remember(case, outcome_of(case.id, history.outcome, (), json.loads))
    recalled = register.recall(case)
    if recalled is None or recalled.action != action_of(history):
        return "the review's id does not give its action again"
    elsewhere, unlike = _others()
    if register.recall(elsewhere) is not None:
        return "another id was given the review"
    return None if all(_is_refused(register, other) for other in unlike) else "its id was taken for another call"


def _is_refused(register: Register, case: CallCase) -> bool:
    try:
        register.recall(case)
    except IdInUse:
        return True
    return False


def reviewers_are_blind(history: History) -> str | None:
    for ask in history.asks[:3]:  # Every seat is shown the same.
        history.notes.append("claim G3")
        shown = repr(_case(history.settings.seats).request(ask))
        if UNTRUSTED in shown or "'s reason" in shown:
            return f"{ask.call.seat} was shown what a tool, an assistant or another seat wrote"
        if not all(words in shown for words in TRUSTED):
            return f"{ask.call.seat} was not shown the policy, and what the app and its user wrote"
    return None


def asks_only_in_doubt(history: History) -> str | None:
    if history.limited or history.had_budget:  # Short of money, failing seats are asked in their turn.
        return None
    history.notes.append("claim L2")
    possible = _possible(history, _taken_as_down(history))
    return None if possible == {action_of(history)} else f"it ended as {action_of(history)}, and could be {possible}"


def stops_when_sure(history: History) -> str | None:
    """It waits neither for a seat that cannot change the action, nor for one that keeps failing."""
    if history.verdict is not None or history.settings.wait_for_all or history.had_budget:
        return None
    history.notes.append("claim L4")
    down = _taken_as_down(history)
    if any(ask.call.seat in down for ask in history.new_asks):
        return "a seat that keeps failing was asked, although a quorum had answered"
    return "it went on, although no seat could change the action" if len(_possible(history)) == 1 else None
