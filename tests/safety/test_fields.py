"""F1 to F6, and the general guarantees, for `Fields`."""

import random
from dataclasses import replace

from consensus.faults import SAFETY, run
from consensus.faults.features.fields import FieldsSubject
from consensus.faults.simulator.scenario import Seat, draw_scenario
from consensus.faults.strategies import scenarios
from support import cli
from support.simulation import check_safety, require_decisions, run_drawn, winners_in


def test_a_seeded_slice_is_safe():
    tested = check_safety(FieldsSubject(), runs=200, seed=145, decided=40).tested
    assert min(tested["F1"], tested["F6"]) > 80
    assert tested["F5"] > 50


def test_a_light_quorum_whose_median_is_outweighed_breaks_nothing():
    """This happens about once in a quarter of a million simulated decisions."""
    done = cli.run("simulate", "--runs", 1, "--seed", 258510, "--protocol", "fields")
    assert done.exit_code == 0 and "Weighted(" in done.stdout and '"score": 3' in done.stdout


def test_one_honest_seat_is_left_with_a_liar():
    """Every tie is then the liar's to break, and random councils seldom come to that."""
    seats = {"s1": Seat("stubborn", 0), "s2": Seat("collude", 0), "s3": Seat("stubborn", 0, "crash", 100)}
    scenarios = (draw_scenario(random.Random(seed), FieldsSubject(), seats=3) for seed in range(80))
    histories = [run(replace(scenario, seats=seats, heals=None), SAFETY) for scenario in scenarios]
    assert sum("F2" in history.tested for history in histories) > 20
    require_decisions(winners_in(histories), 5)


def test_no_scenario_breaks_safety():
    run_drawn(scenarios("fields"), SAFETY, examples=30, decided=6)
