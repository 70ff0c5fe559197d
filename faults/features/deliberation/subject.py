"""Councils that deliberate: their agendas, what their seats report, and what their jobs return."""

import json
import random
from collections.abc import Sequence
from typing import Any

from consensus.faults.features.deliberation import briefs, ledger, revising, vetoes, voting
from consensus.faults.simulator.claim_invariants import WITHSTANDS
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.round_invariants import ROUNDS, thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import LABELS, NUMBERS, Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.effects import Ask, Compute
from consensus.machine.events import Call
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.seeds import mix
from consensus.protocols.deliberation import Deliberation
from consensus.protocols.deliberation.ledger import COPIED
from consensus.protocols.deliberation.refusal import REJECT_ALL

_FACTS = ("stock", "limit", "price", "diary")
# The last shares a key with the first, as under `agree_on`, and may be the only one of the two that fails.
_VALUES = (*LABELS[:3], Value(LABELS[0].key, '"a, with a rider"'))

_PORTABLE = (
    Conditional("D6", voting.a_quorum_can_refuse_them_all),
    Conditional("D6", voting.seats_propose_on_the_last_ledger),
    Invariant("D1", ledger.disclosure_comes_first, every_step=True),
    WITHSTANDS,
    Invariant("D3", ledger.only_what_is_offered_is_shared, every_step=True),
    Conditional("D4", voting.only_checked_proposals_win),
    Conditional("D5", voting.votes_rest_on_the_last_ledger),
    Conditional("S2", voting.votes_are_backed),
    Conditional("L2", voting.agreement_decides),
)
# These know the simulated facts and jobs.
_CONDUCT = (
    Invariant("D2", ledger.own_rows_only, every_step=True),
    Conditional("D5", briefs.briefs_are_true, every_step=True),
    Conditional("D4", voting.silence_and_objections_are_recorded),
    Conditional("D4", voting.proposals_are_recorded),
    Conditional("D4", voting.the_author_is_named),
    Conditional("D4", voting.a_silent_vote_falls_back),
    Conditional("D4", voting.the_fallback_is_the_best),
    Conditional("D4", voting.the_fallback_is_declared),
    Conditional("L2", revising.revises_while_it_must),
    Invariant("D1", ledger.what_one_seat_knows_is_heard),
)


def _shares_sentences(scenario: Scenario, ask: Ask) -> bool:
    return scenario.protocol.describe()["facts"] is None and ask.call.phase in ("disclose", "challenge")


class DeliberationSubject(Subject):
    """Liars withhold, invent and misreport, write the facts of others, and vote for what is not on the ballot."""

    name, protocol, share = "deliberation", Deliberation, 1
    shared_reasons = ("challenge",)
    expected = ("rule fallback", "claim D4", "claim D5", "claim D6", "ledger corrected")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        rule = rng.choice((Quorum, Quorum, Quorum, Plurality, Median, Lottery))()
        estimate = isinstance(rule, Median)
        owners = {"owner": seats[0]}
        facts = [[name, merge, owners.get(merge)] for name, merge in zip(_FACTS, ledger.MERGES, strict=True)]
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
        phase = turn.ask.call.phase
        rng = turn.rng()
        if phase == "propose":
            return turn.value()
        if phase != "vote":
            text = json.dumps(self._report(turn, rng))
            return Value(text, text)
        ballot = [Value(proposal["key"], proposal["stored"]) for proposal in turn.ask.brief["proposals"]]
        if turn.healed and not turn.seat.lies:
            return ballot[0]
        if chance(rng, 15):
            return Value(REJECT_ALL, "null")
        wanted = turn.value()
        return wanted if turn.seat.lies or wanted in ballot else ballot[turn.seat.belief % len(ballot)]

    def _report(self, turn: SeatCall, rng: random.Random) -> dict[str, Any]:
        if turn.ask.call.phase == "challenge" and not chance(rng, 50 if turn.seat.lies else 10):
            return {}
        values: Sequence[object] = (None, 0, 9, 10**30, "plenty") if turn.seat.lies else (1, 2, 3)
        if _shares_sentences(turn.scenario, turn.ask):
            values = (None, True, COPIED) if turn.seat.lies else (True, COPIED, COPIED)
        names = (*_FACTS, "rumour") if turn.seat.lies else _FACTS
        return {name: rng.choice(values) for name in names if chance(rng, 60)}

    def answers_for(self, scenario: Scenario, ask: Ask, value: Any) -> Sequence[object]:
        """A seat chooses at most the first sentence of its private text. Its secret is the second (S7)."""
        if ask.call.phase not in ("disclose", "challenge"):
            return [value]
        shared = {
            "choose": [1] if COPIED in value.values() else [],
            "add": [sentence for sentence, mark in value.items() if mark is True],
            "retract": [sentence for sentence, mark in value.items() if mark is None],
        }
        return [shared, value, []]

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
        if call.phase == "vote":
            return call.round == 1
        polls = list(history.hearings)
        before = polls[: polls.index((call.round, call.phase))]
        return (1, "vote") not in before  # After a veto, those who propose again are told its reason.

    def flood(self, scenario: Scenario, ask: Ask) -> tuple[object, int] | None:
        sentences = [f"{number}{'<' * 1950}" for number in range(5)]
        return (sentences, 21_000) if _shares_sentences(scenario, ask) else None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        rounds = () if scenario.settings.estimate else ROUNDS  # These know nothing of refusals among numbers.
        seats = len(scenario.seats)
        return (*self.portable_invariants(scenario), *_CONDUCT, *RECORD, *rounds, thrift(seats, seats))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *_PORTABLE, *waiting("disclose", "challenge", "vote"))

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return [value.key for value in scenario.values]

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        own = [invariant for invariant in _PORTABLE if invariant.guarantee.startswith("D")]
        return (*GENERIC, *own, *vetoes.UNDER_VETO)

    def most_calls(self, scenario: Scenario) -> int:
        revisions: int = scenario.protocol.describe()["revisions"]
        rounds = scenario.settings.rounds
        after_vetoes = revisions * (1 + rounds) if scenario.settings.veto else 0
        return calls_per_poll(scenario) * (4 + 2 * revisions + rounds + after_vetoes)
