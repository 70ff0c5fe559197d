"""`Text()` in the simulator. The checks count approvals afresh, from the words that each seat was shown."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from functools import partial

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant, result_of
from consensus.faults.simulator.record_invariants import RECORD, thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.veto_invariants import lacks_consent, veto_of, veto_seats_are_awaited, vetoes_are_named
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.effects import Ask
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.protocols.text.protocol import Text, TextProtocol
from consensus.protocols.text.script import DRAFT, REVIEW

_LIE = "a lie"
# One draft is long, so that a review costs more than its fixed allowance per draft would cover (S6).
DRAFTS = tuple(Value(text, json.dumps(text)) for text in ("plain", "<é>\n" * 200, "terse", "kind", _LIE))


class TextSubject(Subject):
    """Honest seats differ in taste, and some approve whatever comes first. Liars back a lie, or block."""

    name, protocol = "text", TextProtocol
    expected = ("rule approval", "rule approval_tiebreak")
    keeps_private = True

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        settings = draw_settings(rng, seats, Quorum(), rounds=rng.randint(1, 3), stable=1)
        return Setup(TextProtocol(), settings, DRAFTS, reader=Text().reader())

    def ballot(self, turn: SeatCall) -> Value:
        if turn.ask.call.phase == DRAFT:
            return turn.value()
        rng = turn.rng()
        judged = [_approves(turn, rng, place, text) for place, text in enumerate(turn.ask.brief["drafts"])]
        return Value(json.dumps(judged), json.dumps(judged))

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == REVIEW or call.round == 1

    def skips_drafts(self, scenario: Scenario) -> bool:
        return True

    def flood(self, scenario: Scenario, ask: Ask) -> tuple[object, int] | None:
        return ("<" * 16_000, 32_002) if ask.call.phase == DRAFT else None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        quorum = scenario.settings.quorum
        return (
            *self.portable_invariants(scenario),
            *RECORD,
            *CONDUCT,
            thrift(quorum, quorum),
            Conditional("L2", healed_seats_decide),
        )

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *TEXT, *waiting(DRAFT, REVIEW))

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return []

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *RECORD, *VETOED_TEXT, Conditional("G2", partial(veto_seats_are_awaited, REVIEW), True))

    def most_calls(self, scenario: Scenario) -> int:
        return 2 * calls_per_poll(scenario) * scenario.settings.rounds


def _approves(turn: SeatCall, rng: random.Random, place: int, text: str) -> bool:
    if turn.seat.conduct in ("random_lie", "flip_flop"):
        return chance(rng, 50)
    if turn.seat.lies:
        return text == _LIE and turn.seat.conduct != "stall"
    return text != _LIE and (turn.healed or (place == 0 if turn.seat.conduct == "swayed" else chance(rng, 65)))


def _approvers(history: History, round: int) -> dict[str, list[str]]:
    """The seats that approved each text."""
    hearing = history.hearing(round, REVIEW)
    approvers: dict[str, list[str]] = {}
    for seat, review in hearing.ballots.items():
        for text, approves in zip(hearing.asks[seat].brief["drafts"], json.loads(review.value), strict=True):
            approvers.setdefault(text, []).extend([seat] * approves)
    return approvers


def honest_approval(history: History) -> str | None:
    winner, scenario = history.winner, history.scenario
    if winner is None:
        return None
    draft = history.hearing(winner.round, DRAFT).ballots.get(winner.author)
    if draft is None or draft.value != winner.value:
        return f"the decided text is not what {winner.author} drafted"
    seats = _approvers(history, winner.round).get(json.loads(winner.value), [])
    if not scenario.settings.quorum <= len(seats) == winner.support:
        return f"the decided text has {len(seats)} approvals, and claims {winner.support}"
    if len(scenario.liars) > scenario.settings.tolerate:
        return None
    history.notes.append("claim S2")
    return None if set(seats) - set(scenario.liars) else "no honest seat approved the decided text"


def most_approvals_win(history: History) -> str | None:
    if (winner := history.winner) is None:
        return None
    counts = [len(seats) for seats in _approvers(history, winner.round).values()]
    if max(counts, default=0) > winner.support:
        return "another draft has more approvals than the decided one"
    if (counts.count(winner.support) > 1) != (winner.rule == "approval_tiebreak"):
        return "the outcome is wrong about whether a tie was broken"
    return None


def drafts_are_shown_alike(history: History) -> str | None:
    for (number, phase), hearing in history.hearings.items():
        if phase != REVIEW:
            continue
        written = sorted({json.loads(draft.value) for draft in history.hearing(number, DRAFT).ballots.values()})
        briefs = [ask.brief for ask in hearing.asks.values()]
        if any(list(brief) != ["drafts"] or sorted(brief["drafts"]) != written for brief in briefs):
            return f"a review of round {number} shows something other than each draft once"
        firsts = Counter(brief["drafts"][0] for brief in briefs)
        if (max(firsts.values()) - 1) * len(written) >= len(history.scenario.settings.seats):
            return f"one draft of round {number} is shown first more often than its share"
    return None


def approved_drafts_are_decided(history: History) -> str | None:
    scenario, winner = history.scenario, history.winner
    quorum, rounds = scenario.settings.quorum, range(1, max(2, scenario.settings.rounds) + 1)
    due = [n for n in rounds if any(len(seats) >= quorum for seats in _approvers(history, n).values())]
    history.notes += ["claim L2"] * bool(due)
    if due and (winner is None or winner.round > min(due)):
        return f"a quorum was ready to approve a draft in round {min(due)}, which did not decide"
    return None


def healed_seats_decide(history: History) -> str | None:
    scenario, winner = history.scenario, history.winner
    if (
        scenario.heals is None
        or len({*scenario.liars, *history.retired}) > scenario.settings.tolerate
        or history.limited
        or history.hurried
        or history.suspects
    ):
        return None
    history.notes.append("claim L2")
    late = winner is None or winner.round > scenario.heals
    return (
        f"the honest seats would all approve a draft in round {scenario.heals}, which did not decide" if late else None
    )


def skipped_seats_are_heard(history: History) -> str | None:
    """A failing seat's draft is skipped only while enough others are in, and never if the outcome is undecided."""
    settings, first = history.scenario.settings, history.hearing(1, DRAFT)
    asked = {ask.call.seat for ask in history.asks if ask.call.phase == DRAFT}
    unasked = set(settings.seats) - {*asked, *first.ballots, *first.silent, *history.retired}
    if history.limited or not history.suspects:
        return None
    history.notes.append("claim L4")
    if unasked and (history.winner is None or not unasked <= history.suspects):
        return f"it ended {result_of(history)} with no draft from {min(unasked)}"
    healthy = set(settings.seats) - history.suspects
    could_skip = len(healthy & first.ballots.keys()) >= settings.quorum and not settings.wait_for_all
    awaited = first.asks.keys() & history.scenario.limits.failing
    if (
        awaited
        and could_skip
        and not history.had_slow_calls
        and not history.cut_off
        and not any(x.budget for x in history.all_limits)
    ):
        return f"{min(awaited)} keeps failing, and was asked for a draft that was not needed"
    return None


TEXT = (
    Conditional("L4", skipped_seats_are_heard),
    Conditional("S2", honest_approval),
    Conditional("S4", drafts_are_shown_alike),
    Conditional("S5", most_approvals_win),
    Conditional("L2", approved_drafts_are_decided),
)


def drafts_have_consent(history: History) -> str | None:
    if history.winner is None:
        return None
    text, said = json.loads(history.winner.value), {seat: list[bool]() for seat in veto_of(history).seats}
    for (number, phase), hearing in history.hearings.items():
        if phase == REVIEW and any(text in ask.brief["drafts"] for ask in hearing.asks.values()):
            approvers = _approvers(history, number).get(text, [])
            for seat in said.keys() & hearing.ballots.keys():
                said[seat].append(seat in approvers)
            for seat in filter(hearing.declined, said):
                said[seat].append(False)
    return lacks_consent(history, said, REVIEW)


VETOED_TEXT = (
    *(found for found in TEXT if found.guarantee.startswith("S")),
    Conditional("G2", drafts_have_consent),
    Conditional("G2", vetoes_are_named),
)


def reviews_are_recorded(history: History) -> str | None:
    """The outcome keeps each review as the authors whom it approved. Equal drafts go by their first author."""
    assert history.verdict is not None
    verdict, winner, counts = history.verdict, history.winner, Counter[str]()
    for review in (ballot for ballot in verdict.ballots if ballot.call.phase == REVIEW):
        number, seat = review.call.round, review.call.seat
        drafts, authors = history.hearing(number, DRAFT).ballots, dict[str, str]()
        for author in (author for author in history.scenario.settings.seats if author in drafts):
            authors.setdefault(json.loads(drafts[author].value), author)
        approved = sorted(authors[text] for text, seats in _approvers(history, number).items() if seat in seats)
        if json.loads(review.value) != approved or review.key != review.value:
            return f"{seat} approved {approved}, and is recorded as approving {review.value}"
        counts.update(approved if winner and number == winner.round else ())
    if winner is None:
        return None
    tied = {author for author in counts if counts[author] == winner.support} - {winner.author}
    described = (winner.key, winner.withstands, set(verdict.details["tied_with"]), +Counter(verdict.tally))
    if described != (winner.author, winner.support - 1, tied, counts) or not winner.rule.startswith("approval"):
        return f"{winner} with {verdict.details} does not describe the approvals {dict(counts)}"
    return None


def redrafts_hear_the_objections(history: History) -> str | None:
    rounds = history.scenario.settings.rounds
    for ask in (ask for ask in history.asks if ask.call.phase == DRAFT and ask.call.round <= rounds):
        earlier = [n for n, phase in history.hearings if phase == REVIEW and n < ask.call.round]
        reviews = history.hearing(max(earlier, default=0), REVIEW).ballots
        given = [review.reason[:280] for seat, review in reviews.items() if seat not in history.limits.private]
        shown = ask.brief.get("objections", [])
        if len(shown) != min(len(given), 12) or not set(shown) <= set(given):
            return f"the objections shown to {ask.call.seat} are not the reasons of the last review"
    return None


def reviews_stop_in_time(history: History) -> str | None:
    """Once a draft is sure to win, or none can in the last round. Staged, no spare review is asked for."""
    settings, call = history.scenario.settings, next(iter(history.open), None)
    if call is None or call.phase != REVIEW:
        return None
    hearing = history.hearing(call.round, REVIEW)
    unheard, waiting = len(set(settings.seats) - {*hearing.ballots, *hearing.silent}), len(history.open)
    if not settings.staged and not history.limits.budget and unheard != waiting and not history.suspects:
        return "a reviewer is kept waiting, although the council is not staged"
    top, second, *_ = *sorted(map(len, _approvers(history, call.round).values()), reverse=True), 0, 0
    rivals = len(hearing.asks[call.seat].brief["drafts"]) > 1
    counted_on = sum(open_call.seat not in hearing.slow for open_call in history.open)
    spare = max(counted_on - 1, 0) if settings.staged and history.new_asks else 0
    if settings.wait_for_all:
        return None
    if top + spare >= settings.quorum and (not rivals or top + spare > second + unheard - spare):
        return "more reviews are awaited than could be needed"
    is_lost = call.round == settings.rounds and top + unheard < settings.quorum <= len(hearing.ballots)
    return "the machine waits for a quorum that is out of reach" if is_lost else None


def every_round_is_used(history: History) -> str | None:
    settings, verdict = history.scenario.settings, history.verdict
    if verdict is None or history.limited or history.retired:
        return None
    if history.winner and settings.wait_for_all and not history.complete(history.winner.round, REVIEW):
        return "a reviewer was not waited for"
    if history.winner:
        return None
    reviewed = [len(hearing.ballots) for (_, phase), hearing in history.hearings.items() if phase == REVIEW]
    due = "split" if reviewed and reviewed[-1] >= settings.quorum else "too_few_ballots"
    rounds = min(verdict.rounds, settings.rounds) if history.suspects else verdict.rounds
    if (rounds, verdict.result) != (settings.rounds, due):
        return f"it ended in round {verdict.rounds} as {verdict.result}, and not in the last as {due}"
    return None


CONDUCT = (
    Conditional("S2", reviews_are_recorded),
    Conditional("S4", redrafts_hear_the_objections),
    Conditional("L2", reviews_stop_in_time, every_step=True),
    Conditional("L2", every_round_is_used),
)
