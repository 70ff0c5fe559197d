"""S1, S4 to S6 and D1 to D5 for `Deliberation`."""

import json

from consensus import Deliberation, Quorum
from consensus.faults import SAFETY
from consensus.faults.features.deliberation import DeliberationSubject
from consensus.faults.simulator.invariants import Invariant
from consensus.faults.simulator.scenario import Setup, Value
from consensus.faults.simulator.subject import draw_settings
from consensus.faults.strategies import scenarios
from support.simulation import check_safety, run_drawn


def test_a_seeded_slice_is_safe():
    assert check_safety(DeliberationSubject(), runs=250, decided=50).tested["S5"] > 100


def test_no_scenario_breaks_safety():
    run_drawn(scenarios(DeliberationSubject()), SAFETY, examples=30, decided=6)


def test_a_proposal_that_is_huge_or_poses_as_a_rejection_never_reaches_the_ballot():
    fits, huge = (Value(str(size), json.dumps("x" * (size - 2))) for size in (20_000, 20_001))

    def kept_off(history):
        shown = [entry["key"] for ask in history.asks for entry in ask.brief.get("proposals", ())]
        if fits.key in shown:
            history.notes.append("ballot long")
        refused = [entry["value"] for ask in history.asks for entry in ask.brief.get("refused", ())]
        if {huge.key, "(reject all)"} & set(shown) or json.loads(huge.json) in refused:
            return "a liar chose the size of the honest seats' prompts, or the meaning of their votes"
        return None

    class Wordy(DeliberationSubject):
        def setup(self, rng, seats):
            settings = draw_settings(rng, seats, Quorum())
            return Setup(Deliberation(), settings, [fits, huge, Value("(reject all)", '"posing"')])

        def invariants(self, scenario):
            return [Invariant("D4", kept_off)]

    assert check_safety(Wordy(), runs=25, decided=3, guarantees=["D4"]).seen["ballot long"] > 5
