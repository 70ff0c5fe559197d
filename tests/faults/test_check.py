import copy
import json
import re
import subprocess
import sys
from typing import Literal

import pytest
from hypothesis import given, settings
from pydantic import BaseModel, Field
from typer.testing import CliRunner

from consensus import Budget, Choice, Council, Deliberation, Econ, Estimate, Guard, Lottery, Plurality, Text
from consensus.cli.main import app
from consensus.faults import LIVENESS, SAFETY, Violation, check, run
from consensus.faults.simulator.campaign import Campaign, expected
from consensus.faults.simulator.invariants import Invariant
from consensus.faults.simulator.subject import VoteSubject
from consensus.faults.strategies import scenarios
from consensus.machine.settings import Pick, Rule
from consensus.machine.steps import Job, Poll
from consensus.machine.tally import Tally
from consensus.machine.verdict import Ruling, Winner
from consensus.machine.vote import Vote
from consensus.protocols import Protocol
from consensus.protocols.tools import Chat
from support.simulation import decisions_in

ABC = Choice(["a", "b", "c"])


def real_agent(request):
    pytest.fail("check must not call an agent")


def council(answer=ABC, **keywords):
    return Council([real_agent] * 5, answer=answer, **keywords)


class Action(BaseModel):
    kind: Literal["refund", "deny"]
    note: str


class Order(BaseModel):
    number: str = Field(pattern=r"^ORD-\d{6}$")


@pytest.mark.parametrize(
    "keywords",
    [
        {"answer": bool, "staged": True, "budget": Budget(calls=6)},
        {"answer": Choice(), "rule": Plurality(), "tolerate": 1},
        {"answer": Estimate(0, 1, step=0.1), "rounds": 3, "stable": 2, "deadline": 100},
        {"answer": Action, "agree_on": ["kind"]},
        {"answer": str, "rule": Lottery()},
        {"answer": Text()},
    ],
)
def test_a_sound_council_passes_and_decides(keywords):
    coverage = check(council(**keywords), runs=40)
    assert coverage.runs == 40
    assert sum(count for name, count in coverage.seen.items() if name.startswith("rule")) >= 10


def test_the_journal_is_left_alone(tmp_path):
    checked = council(journal=tmp_path / "j.db")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert decisions_in(check(checked, runs=5)) > 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_answers_that_cannot_be_made_up_are_asked_for():
    with pytest.raises(ValueError, match=r"Pass a few as answers="):
        check(council(Order))
    with pytest.raises(ValueError, match=r"cannot read"):
        check(council(Order), answers=[{"number": "7"}])
    assert check(council(Order), runs=20, answers=[{"number": f"ORD-00000{n}"} for n in (1, 2)]).seen["rule quorum"]


class Alphabetical(Rule):
    def decide(self, tally, settings, draw):
        return Pick(min(tally.counts)) if tally.counts else "too_few_ballots"


class FirstToLead(Rule):
    def decide(self, tally, settings, draw):
        return Pick(tally.leader) if tally.top > settings.tolerate else "split"


class Impatient(Rule):
    def decide(self, tally, settings, draw):
        return "split"

    def settled(self, tally, settings):
        return len(tally.counts) > 1


class Unfinished(Rule):
    pass


@pytest.mark.parametrize(
    ("rule", "guarantee"), [(Alphabetical(), "S2"), (FirstToLead(), "S5"), (Impatient(), "L2"), (Unfinished(), "L1")]
)
def test_a_flawed_rule_is_caught_and_the_note_repeats_it(rule, guarantee):
    flawed = council(rule=rule, tolerate=1, rounds=1)
    with pytest.raises(Violation, match=f"{guarantee} is broken") as first:
        check(flawed, guarantees=[guarantee])
    seed = int(re.search(r"seed=(\d+)", first.value.__notes__[0])[1])
    with pytest.raises(Violation) as again:
        check(flawed, runs=1, seed=seed, guarantees=[guarantee])
    assert str(again.value) == str(first.value)


class Briefed(Protocol):
    """A poll and a job, and then the vote."""

    leaks = False

    def script(self, settings, seed):
        notes = Tally(settings.seats, len(settings.seats) + 1)
        yield Poll(notes, "notes", brief=lambda seat: {"so far": sorted(notes.counts)} if self.leaks else {})
        yield (job := Job("count", json.dumps(sorted(notes.counts))))
        return (yield from Vote(settings, seed, brief={"views": job.result}).script())

    def jobs(self, settings, seed, answer):
        return {"count": len}

    def most_calls(self, settings):
        return super().most_calls(settings) + len(settings.seats) * (1 + settings.retries)

    def most_steps(self, settings):
        return settings.rounds + 2


def test_a_protocol_of_ones_own_is_checked():
    class Leaky(Briefed):
        leaks = True

    class Understated(Briefed):
        most_calls = Protocol.most_calls

    assert check(council(protocol=Briefed()), runs=40).seen["rule quorum"] > 10
    with pytest.raises(Violation, match="S4 is broken"):
        check(council(protocol=Leaky()))
    with pytest.raises(Violation, match=r"L1 is broken: \d+ calls were started"):
        check(council(protocol=Understated(), rounds=1, retries=0))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(scenarios(council(Estimate(0, 9))))
def test_the_strategy_takes_a_council(scenario):
    assert len(run(scenario, (*SAFETY, *LIVENESS)).scenario.seats) == 5


@pytest.mark.parametrize("keywords", [{"runs": 0}, {"guarantees": ["s2"]}, {"guarantees": "S2"}, {"guarantees": []}])
def test_a_check_that_would_check_nothing_is_refused(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        check(council(), **keywords)


def test_a_short_run_meets_every_rule_reason_and_fault():
    seen = Campaign("vote").simulate(range(600)).seen
    assert [name for name in expected([VoteSubject()]) if not seen[name]] == []


def test_the_command_prints_a_transcript_and_the_command_that_repeats_it(monkeypatch):
    clean = CliRunner().invoke(app, ["simulate", "--runs", "50"])
    assert (clean.exit_code, clean.stdout.split(",")[:2]) == (0, ["50 decisions", " no violation"])
    monkeypatch.setattr(Tally, "winner", property(lambda tally: tally.leader))
    broken = CliRunner().invoke(app, ["simulate", "--runs", "50", "--seed", "7", "--seats", "5"])
    assert broken.exit_code == 1
    assert re.search(r"S\d is broken.*start  ->  ask s1/1.1.*DECIDED", broken.stdout, re.S)
    repeated = CliRunner().invoke(app, broken.stdout.split("Repeat it with: consensus ")[1].split())
    assert (repeated.exit_code, repeated.stdout) == (1, broken.stdout)


def test_an_unknown_protocol_is_refused():
    refused = CliRunner().invoke(app, ["simulate", "--protocol", "paxos"])
    assert refused.exit_code == 2
    assert "Choose from vote" in refused.output


def test_only_the_strategies_need_hypothesis():
    code = "import sys, consensus.faults; print('hypothesis' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


class FirstSeatWins(Protocol):
    def script(self, settings, seed):
        tally = Tally(settings.seats, settings.quorum)
        yield Poll(tally)
        if not tally.ballots:
            return Ruling(result="too_few_ballots", tally={})
        first = tally.in_roster_order()[0]
        won = Winner(
            key=first.key, value=first.value, author=first.call.seat, round=1, rule="first", support=1, withstands=0
        )
        return Ruling(result=won, tally=tally.standings())


class NeverDecides(Protocol):
    def script(self, settings, seed):
        yield from ()
        return Ruling(result="split", tally={})


@pytest.mark.parametrize(("flawed", "guarantee"), [(FirstSeatWins, "S2"), (NeverDecides, "L2")])
def test_a_guarantee_is_refused_until_it_is_claimed_and_then_broken(flawed, guarantee):
    with pytest.raises(ValueError, match=f"{guarantee} was not tested: it is not among the protocol's claims"):
        check(council(protocol=flawed()), runs=20, guarantees=[guarantee])
    for keywords in ({}, {"guarantees": SAFETY + LIVENESS}, {"guarantees": SAFETY if guarantee == "S2" else LIVENESS}):
        coverage = check(council(protocol=flawed()), runs=20, **keywords)
        assert re.search(rf"untested: .*{guarantee}", str(coverage))
    claiming = type("Claiming", (flawed,), {"claims": (guarantee,)})
    with pytest.raises(Violation, match=f"{guarantee} is broken"):
        check(council(protocol=claiming()))


def test_a_true_claim_is_tested():
    class Claiming(Briefed):
        claims = ("S2", "L2")

    tested = check(council(protocol=Claiming()), runs=100, guarantees=["S2", "L2"]).tested
    assert tested.keys() == {"S2", "L2"}
    assert min(tested.values()) > 20


@pytest.mark.parametrize("budget", [None, Budget(calls=4)])
def test_a_councils_budget_or_its_lack_hides_no_guarantee(budget):
    assert check(council(budget=budget), runs=40, guarantees=["S5", "S6", "L2"]).untested == {}


@pytest.mark.parametrize(("guarantee", "cause"), [("S3", "no run met"), ("S7", "prompts=True"), ("D1", "no invariant")])
def test_what_no_run_tests_is_refused_when_listed(guarantee, cause):
    with pytest.raises(ValueError, match=cause):
        check(council(), runs=20, guarantees=[*LIVENESS, guarantee])


@pytest.mark.parametrize("keywords", [{"answer": Text()}, {"protocol": Econ()}, {"protocol": Deliberation()}])
@pytest.mark.parametrize("prompts", [False, True])
def test_a_built_in_protocol_is_held_to_its_own_guarantees(keywords, prompts):
    assert check(council(**keywords), runs=20, guarantees=["S2", "S4", "L2"], prompts=prompts).untested == {}


def test_an_id_of_a_subjects_own_comes_with_its_group():
    class Own(VoteSubject):
        def invariants(self, scenario):
            return [Invariant("X1", lambda history: "always")]

    with pytest.raises(Violation, match="X1 is broken"):
        check(Own(), runs=1)
    assert check(Own(), runs=1, guarantees=LIVENESS).untested.keys() == {*LIVENESS}


def test_real_prompts_show_a_leak_that_events_cannot():
    class Gossip(Protocol):
        def __init__(self):
            self.heard = []

        def reader(self, ask, answer):
            listening = copy.copy(answer)
            listening.read = lambda reply: self.heard.append(reply) or answer.read(reply)
            return listening

        def instructions(self, ask, answer):
            return f"{answer.instructions} {self.heard[-3:]}"

    with pytest.raises(Violation, match=r"S4 is broken: the vote prompt of .* holds what .* replied"):
        check(council(protocol=Gossip()), guarantees=["S4"], prompts=True)


def test_a_guard_is_checked_with_its_own_seats_and_veto():
    plain = check(Guard(dict.fromkeys("abcd", repr), staged=True), runs=30, guarantees=["G4", "G5", "G6"])
    vetoed = check(Guard(dict.fromkeys("abc", repr), veto="c"), runs=30, prompts=True)
    assert (plain.seen["protocol guard"], "G5" in vetoed.untested, vetoed.tested["G2"] > 0) == (30, True, True)


@pytest.mark.parametrize(
    ("answer", "options", "protocol", "guarantee"),
    [
        (Text(), {"lead": repr, "blind": "c"}, "lead", "G3"),
        (bool, {"review": "shell"}, "review", "G1"),
        (int, {}, "tools", "S2"),
        (Estimate(0, 9), {}, "vote", "S3"),
    ],
)
def test_a_chat_is_checked_on_the_protocol_of_its_turns(answer, options, protocol, guarantee):
    coverage = check(Chat(Council(dict.fromkeys(["lead", "b", "c"], repr), answer=answer), **options), runs=15)
    assert (coverage.seen[f"protocol {protocol}"], coverage.tested[guarantee] > 0) == (15, True)
