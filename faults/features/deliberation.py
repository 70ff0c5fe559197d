"""`Deliberation` in the simulator, and its guarantees D1 to D6. The checks keep a naive ledger of their own."""

import json
import random
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from consensus.faults.features.deliberation_recount import CONDUCT
from consensus.faults.simulator.claim_invariants import WITHSTANDS
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD, ROUNDS, thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import LABELS, NUMBERS, Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.vote_invariants import honest_backing
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.effects import Ask, Compute
from consensus.machine.events import Call
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.seeds import mix
from consensus.protocols.deliberation import Deliberation
from consensus.protocols.deliberation.refusal import REJECT_ALL

_FACTS = ("stock", "limit", "price", "diary")
_MERGES: dict[str, Any] = {"sum": sum, "minimum": min, "median": median_low, "owner": max}
# The last shares a key with the first, as under `agree_on`, and may be the only one of the two that fails.
_VALUES = (*LABELS[:3], Value(LABELS[0].key, '"a, with a rider"'))


class DeliberationSubject(Subject):
    """Liars withhold, invent and misreport, write the facts of others, and vote for what is not on the ballot."""

    name, protocol, share = "deliberation", Deliberation, 1
    shared_reasons = ("challenge",)
    expected = ("rule fallback", "claim D4", "claim D5", "claim D6", "ledger corrected")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        rule = rng.choice((Quorum, Quorum, Quorum, Plurality, Median, Lottery))()
        estimate = isinstance(rule, Median)
        facts = [
            [name, merge, seats[0] if merge == "owner" else None] for name, merge in zip(_FACTS, _MERGES, strict=True)
        ]
        agenda = {
            "facts": facts if chance(rng, 70) else None,
            "checks": chance(rng, 70),
            "solves": chance(rng, 40),
            "scores": chance(rng, 30),
            "revisions": rng.choice((0, 1, 1, 2)),
            "fallback": chance(rng, 40),
            "informed": [seat for seat in seats if chance(rng, 15)],
            "missing": rng.choice((0, 1, len(seats), len(seats))),
        }
        settings = draw_settings(rng, seats, rule, estimate=estimate)
        return Setup(Deliberation.restore(agenda), settings, NUMBERS if estimate else _VALUES)

    def ballot(self, turn: SeatCall) -> Value | None:
        phase, brief, rng = turn.ask.call.phase, turn.ask.brief, turn.rng()
        if phase == "propose":
            return turn.value()
        if phase != "vote":
            text = json.dumps(self._report(turn, rng))
            return Value(text, text)
        ballot = [Value(proposal["key"], proposal["stored"]) for proposal in brief["proposals"]]
        if turn.healed and not turn.seat.lies:
            return ballot[0]
        if chance(rng, 15):
            return Value(REJECT_ALL, "null")
        wanted = turn.value()
        return wanted if turn.seat.lies or wanted in ballot else ballot[turn.seat.belief % len(ballot)]

    def _report(self, turn: SeatCall, rng: random.Random) -> dict[str, Any]:
        if turn.ask.call.phase == "challenge" and not chance(rng, 50 if turn.seat.lies else 10):
            return {}
        values = (None, 0, 9, 10**30, "plenty") if turn.seat.lies else (1, 2, 3)
        names = (*_FACTS, "rumour") if turn.seat.lies else _FACTS
        return {name: rng.choice(values) for name in names if chance(rng, 60)}

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        if job.call.phase == "draw":
            return super().job(scenario, job)
        luck, dice = divmod(mix(scenario.seed, job.call.phase, job.argument), 100)
        if dice < 10:
            return None
        if job.call.phase == "solve":
            value = scenario.values[luck % len(scenario.values)]
            return json.dumps({"key": value.key, "value": value.json} if dice > 20 else None)
        score = luck % 3 if scenario.protocol.describe()["scores"] else None
        return json.dumps({"violations": ["over the limit"] if dice < 40 else [], "score": score})

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase != "vote" or call.round == 1

    def flood(self, scenario: Scenario, ask: Ask) -> tuple[object, int] | None:
        sentences = [f"{number}{'<' * 1950}" for number in range(5)]
        is_free = scenario.protocol.describe()["facts"] is None and ask.call.phase in ("disclose", "challenge")
        return (sentences, 21_000) if is_free else None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        own = (*self.portable_invariants(scenario), *LEDGER, *CONDUCT, Invariant("D1", what_one_seat_knows_is_heard))
        rounds = () if scenario.settings.estimate else ROUNDS  # These know nothing of refusals among numbers.
        return (*own, *RECORD, *rounds, thrift(*[len(scenario.seats)] * 2))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *DELIBERATION, *waiting("disclose", "challenge", "vote"))

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return [value.key for value in scenario.values]

    def most_calls(self, scenario: Scenario) -> int:
        revisions: int = scenario.protocol.describe()["revisions"]
        return calls_per_poll(scenario) * (4 + 2 * revisions + scenario.settings.rounds)


def _rows(history: History) -> dict[str, dict[str, Any]]:
    """What each seat has said and may say, in the polls that have closed."""
    facts = history.scenario.protocol.describe()["facts"]
    owners = {name: owner for name, _, owner in facts or ()}
    said: dict[str, dict[str, Any]] = {seat: {} for seat in history.scenario.settings.seats}
    still_open = set() if history.verdict else {(call.round, call.phase) for call in history.open}
    for (number, phase), hearing in history.hearings.items():
        if phase not in ("disclose", "challenge") or (number, phase) in still_open:
            continue
        for seat, ballot in hearing.ballots.items():
            for name, value in json.loads(ballot.value).items():
                if value is None:
                    said[seat].pop(name, None)
                elif facts is None:
                    said[seat][name] = True
                elif name in owners and (owners[name] == seat or (not owners[name] and value in range(10))):
                    said[seat][name] = value
    return said


def _passed(history: History, value: str) -> bool:
    """Whether a check passed this very value, on the final rows."""
    described, said = (
        history.scenario.protocol.describe(),
        history.verdict and history.verdict.details["ledger"]["said"],
    )
    checks = ((json.loads(job.argument), result) for job, result in history.jobs if job.call.phase == "check")
    return not (described["checks"] or described["scores"]) or any(
        given["proposal"] == value and given["said"] == said and result and not json.loads(result)["violations"]
        for given, result in checks
    )


def disclosure_comes_first(history: History) -> str | None:
    hearing = history.hearing(1, "disclose")
    unheard = [seat for seat in history.scenario.settings.seats if seat not in {*hearing.ballots, *hearing.silent}]
    if unheard and (history.winner or any(call.phase != "disclose" for call in history.open)):
        return f"the council went on before {unheard[0]} had disclosed or run out of retries"
    return None


def what_one_seat_knows_is_heard(history: History) -> str | None:
    """Nothing is decided while more seats than the app allows have kept to themselves what only they know."""
    assert history.verdict is not None
    described, said = history.scenario.protocol.describe(), _rows(history)
    needed = {seat: list(said[seat]) for seat in described.get("informed", ())}
    for seat in said:
        if owned := [name for name, _, owner in described["facts"] or () if owner == seat]:
            needed[seat] = owned
    missing = [seat for seat in said if seat in needed and said[seat].keys().isdisjoint(needed[seat])]
    due = missing if len(missing) > described.get("missing", 0) else None
    if due and history.winner:
        return f"it was decided although {missing[0]} disclosed nothing"
    named = history.verdict.details.get("missing")
    was_challenged = any(phase == "challenge" for _, phase in history.hearings)
    return f"it names {named} as missing, and not {due}" if named != due and (named or was_challenged) else None


def own_rows_only(history: History) -> str | None:
    shown = [ask.brief["ledger"] for ask in history.new_asks if "ledger" in ask.brief]
    if history.verdict and history.verdict_step == len(history.steps) - 1:
        shown.append(history.verdict.details["ledger"])
        history.notes += ["ledger corrected"] * (shown[-1]["version"] > 1)
    if not shown:
        return None
    said, merged = _rows(history), {}
    for name, merge, _ in history.scenario.protocol.describe()["facts"] or ():
        if reports := [rows[name] for rows in said.values() if name in rows]:
            merged[name] = _MERGES[merge](reports)
    for ledger in shown:
        if ledger["said"] != said:
            return f"the ledger's rows are {ledger['said']}, but the seats said {said}"
        if ledger["typed"] and ledger["facts"] != merged:
            return f"the ledger's facts are {ledger['facts']}, but its rows merge to {merged}"
    return None


def only_what_is_offered_is_shared(history: History) -> str | None:
    """The machine never sees private text. What could carry it unawares is a reason, or the detail of a fault."""
    for ask in history.new_asks[:1]:
        shown = json.dumps([ask.brief, [peer.reasons for peer in ask.peers]])
        for (_, phase), hearing in history.hearings.items():
            kept = [fault.detail for faults in hearing.failures.values() for fault in faults]
            kept += [ballot.reason[:30] for ballot in hearing.ballots.values() if phase in ("disclose", "propose")]
            if leaked := next((text for text in kept if text and json.dumps(text)[1:-1] in shown), None):
                return f"{ask.call.seat} was shown {leaked!r}"
    return None


def only_checked_proposals_win(history: History) -> str | None:
    if history.winner is None:
        return None
    history.notes.append("claim D4")
    return None if _passed(history, history.winner.value) else f"{history.winner.value} passed no check on this ledger"


def votes_rest_on_the_last_ledger(history: History) -> str | None:
    final = history.verdict.details["ledger"] if history.verdict else {}
    briefs = [hearing.asks for (_, phase), hearing in history.hearings.items() if phase == "vote"]
    for brief in (next(iter(asks.values())).brief for asks in briefs):
        history.notes += ["claim D5"] * (final["version"] > 1)
        if brief["ledger"] != final:
            return f"a vote was cast on version {brief['ledger']['version']} of a ledger that changed afterwards"
        for proposal in brief["proposals"]:
            if not proposal["id"].startswith(f"v{final['version']}-") or not _passed(history, proposal["stored"]):
                return f"{proposal['id']} was on the ballot without passing on version {final['version']}"
    return None


def votes_are_backed(history: History) -> str | None:
    return None if history.winner and history.winner.rule == "fallback" else honest_backing(history)


def agreement_decides(history: History) -> str | None:
    """With at most f faulty seats and no limit, a proposal that the rest all vote for at once is decided."""
    settings, keys = history.scenario.settings, {ballot.key for ballot in history.honest_ballots(1)}
    if len(keys) != 1 or REJECT_ALL in keys or settings.stable > 1 or history.limited:
        return None
    if len(history.faulty(1)) > settings.tolerate or len(history.honest_ballots(1)) < settings.quorum:
        return None
    history.notes.append("claim L2")
    return None if history.winner and history.winner.key in keys else f"the honest seats' {keys} was not decided"


def what_is_left_can_be_refused(history: History) -> str | None:
    """Seats propose on the ledger that they vote on, unless a solution stands. A quorum can refuse them all."""
    vote, described = history.hearing(1), history.scenario.protocol.describe()
    brief = next((ask.brief for ask in vote.asks.values()), None)
    if brief is None:
        return None
    history.notes.append("claim D6")
    settings = history.scenario.settings
    refused = settings.rule.quorum_decides and vote.keys().count(REJECT_ALL) >= settings.quorum and settings.stable == 1
    if refused and history.winner and (settings.estimate or history.winner.rule != "fallback"):
        return f"a quorum refused every proposal, yet {history.winner.key} was decided"
    versions = {ask.brief["ledger"]["version"] for ask in history.asks if ask.call.phase == "propose"}
    if brief["ledger"]["version"] not in versions and not described["solves"] and not history.limited:
        return "nobody was asked to propose on the ledger that was voted on"
    return None


DELIBERATION = (
    Conditional("D6", what_is_left_can_be_refused),
    Invariant("D1", disclosure_comes_first, every_step=True),
    WITHSTANDS,
    Invariant("D3", only_what_is_offered_is_shared, every_step=True),
    Conditional("D4", only_checked_proposals_win),
    Conditional("D5", votes_rest_on_the_last_ledger),
    Conditional("S2", votes_are_backed),
    Conditional("L2", agreement_decides),
)
LEDGER = (Invariant("D2", own_rows_only, every_step=True),)  # Its naive ledger knows only the simulated facts.
