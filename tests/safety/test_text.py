"""S1, S2 and S4 to S6 for `Text()`."""

import json
from dataclasses import replace

import pytest

from consensus import Quorum
from consensus.faults import SAFETY, check, run
from consensus.faults.features.text import DRAFTS, TextSubject
from consensus.faults.simulator.scenario import Scenario, Seat, Value
from consensus.faults.simulator.world import Violation
from consensus.faults.strategies import scenarios
from consensus.machine import Settings
from consensus.machine.budget import Limits
from consensus.protocols.text.protocol import TextProtocol
from consensus.protocols.text.script import Approvals
from support.simulation import check_safety, require_decisions, run_drawn, winners_in


def test_a_seeded_slice_is_safe():
    assert check_safety(TextSubject(), runs=400, decided=80).seen["claim S2"] > 50


def test_no_scenario_breaks_safety():
    run_drawn(scenarios("text"), SAFETY, examples=50, decided=10)


@pytest.mark.parametrize(
    ("name", "mutant", "guarantee"),
    [
        ("winner", property(lambda self: self.leader if self.top else None), "S2"),
        ("shown_to", lambda self, seat: list(self.counts), "S4"),
        ("could_be_won_by", lambda self, more: self.top + more >= self.quorum, "S5"),
    ],
)
def test_a_broken_count_is_caught(monkeypatch, name, mutant, guarantee):
    monkeypatch.setattr(Approvals, name, mutant)
    with pytest.raises(Violation, match=guarantee):
        check(TextSubject(), runs=200, guarantees=[guarantee])


def test_no_seat_is_favoured_by_its_place_in_the_roster():
    """Neither in a tie, nor in the order in which drafts are shown."""

    class ApprovingAll(TextSubject):
        def ballot(self, turn):
            judged = json.dumps([True] * len(turn.ask.brief.get("drafts", ())))
            return turn.value() if turn.ask.call.phase == "draft" else Value(judged, judged)

    scenario = Scenario(
        subject=ApprovingAll(),
        protocol=TextProtocol(),
        settings=Settings.of("abc", Quorum(), wait_for_all=True),
        values=DRAFTS,
        seats={name: Seat(belief=place) for place, name in enumerate("abc")},
        limits=Limits(timeout=10, deadline=1000),
    )
    histories = [run(replace(scenario, seed=seed), SAFETY) for seed in range(40)]
    authors = {history.winner.author for history in histories if history.winner}
    orders = {tuple(history.hearing(1, "review").asks["a"].brief["drafts"]) for history in histories}
    require_decisions(winners_in(histories), 40)
    assert authors in ({"a", "b", "c"}, set())
    assert len(orders) == 6
