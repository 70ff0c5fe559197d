"""A machine that decides nothing keeps every safety guarantee, so a run of the simulator must also count decisions."""

import os

from hypothesis import given, settings

from consensus.faults import SAFETY, check, run


def require_decisions(decided, least):
    """scripts/suites.py lifts this, to show that a bug which only stops decisions breaks no safety guarantee."""
    assert decided >= least or os.environ.get("CONSENSUS_TEST_MUTANT"), f"only {decided} runs were decided"


def decisions_in(coverage):
    return sum(runs for ending, runs in coverage.seen.items() if ending.startswith("rule "))


def winners_in(histories):
    return len([history for history in histories if history.winner])


def check_safety(subject, *, runs, decided, guarantees=SAFETY, **options):
    coverage = check(subject, runs=runs, guarantees=guarantees, **options)
    require_decisions(decisions_in(coverage), decided)
    return coverage


def run_drawn(scenarios, guarantees, *, examples, decided):
    """Run scenarios that Hypothesis draws, and shrinks if one fails."""
    histories = []

    @settings(max_examples=examples, derandomize=True, deadline=None)
    @given(scenarios)
    def run_one(scenario):
        histories.append(run(scenario, guarantees))

    run_one()
    require_decisions(winners_in(histories), decided)
