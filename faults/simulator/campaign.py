"""Many simulated decisions, one for each seed, and a count of what occurred in them."""

import random
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from consensus.faults.simulator.history import History
from consensus.faults.simulator.scenario import HONEST, LYING, TROUBLES, Scenario, draw_scenario
from consensus.faults.simulator.subject import SUBJECTS, Subject, subject_named
from consensus.faults.simulator.world import Violation, run

COMPARED_ONE_IN = 10  # A replay and a twin more than double the cost of a run.


@dataclass
class Coverage:
    """In how many of the `runs` each thing occurred. "claim S2" counts the runs that met the condition of S2."""

    runs: int = 0
    seconds: float = 0.0  # Of CPU time.
    seen: Counter[str] = field(default_factory=Counter)

    def count(self, history: History) -> None:
        winner, verdict = history.winner, history.verdict
        ending = f"rule {winner.rule}" if winner else f"reason {verdict and verdict.result}"
        self.runs += 1
        self.seen.update({*history.notes, ending, f"protocol {history.scenario.subject.name}"})

    def add(self, other: "Coverage") -> None:
        self.runs += other.runs
        self.seconds += other.seconds
        self.seen.update(other.seen)

    def __str__(self) -> str:
        groups: dict[str, list[str]] = {}
        for name, count in sorted(self.seen.items()):
            group, _, item = name.partition(" ")
            groups.setdefault(group, []).append(f"{item} {count:,}")
        return "\n".join(f"{group}: {', '.join(items)}" for group, items in groups.items())


def expected(subjects: Iterable[Subject]) -> list[str]:
    return [
        *(f"seat {conduct}" for conduct in (*HONEST, *LYING, *TROUBLES)),
        *("network duplicate", "network stale", "network resume", "claim S5"),
        *(name for subject in subjects for name in (f"protocol {subject.name}", *subject.expected)),
    ]


def scenario_for(seed: int, protocol: str | None = None, seats: int | None = None) -> Scenario:
    rng = random.Random(seed)
    drawn = rng.choices(list(SUBJECTS), [share for _, share in SUBJECTS.values()])[0]
    return draw_scenario(rng, subject_named(protocol or drawn), seats=seats, tolerable=rng.random() < 0.25)


def simulate(
    seeds: Sequence[int],
    *,
    protocol: str | None = None,
    seats: int | None = None,
    guarantees: Collection[str] | None = None,
) -> Coverage:
    """Raises the first `Violation`, with a note of the command that repeats it."""
    coverage, began = Coverage(), time.process_time()
    for seed in seeds:
        scenario = scenario_for(seed, protocol, seats)
        try:
            coverage.count(run(scenario, guarantees, compare=seed % COMPARED_ONE_IN == 0))
        except Violation as violation:
            command = f"consensus simulate --runs 1 --seed {seed} --protocol {scenario.subject.name}"
            violation.add_note(f"\nRepeat it with: {command}" + (f" --seats {seats}" if seats else ""))
            raise
    coverage.seconds = time.process_time() - began
    return coverage
