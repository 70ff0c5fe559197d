"""What a number of simulated decisions tested, and what they did not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import LIVENESS, SAFETY
from consensus.faults.simulator.vote_invariants import CLAIMS
from consensus.faults.simulator.world import invariants_of


@dataclass
class Coverage:
    """In how many of the `runs` each guarantee was `tested`, and each thing was `seen`."""

    runs: int = 0
    seconds: float = 0.0  # Of CPU time.
    seen: Counter[str] = field(default_factory=Counter)
    tested: Counter[str] = field(default_factory=Counter)
    guarantees: Sequence[str] = (*SAFETY, *LIVENESS)
    checkable: set[str] = field(default_factory=set, repr=False)  # Those for which there was an invariant.
    given_up: set[str] = field(default_factory=set, repr=False)

    def count(self, history: History) -> None:
        scenario = history.scenario
        result = history.verdict.result if history.verdict else None
        ending = f"rule {history.winner.rule}" if history.winner else f"reason {result}"
        self.runs += 1
        self.seen.update({*history.notes, ending, f"protocol {scenario.subject.name}"})
        self.tested.update(history.tested)
        self.checkable.update(invariant.guarantee for invariant in invariants_of(scenario))
        self.given_up.update(scenario.given_up)

    def add(self, other: "Coverage") -> None:
        self.runs += other.runs
        self.seconds += other.seconds
        self.seen.update(other.seen)
        self.tested.update(other.tested)
        self.checkable |= other.checkable
        self.given_up |= other.given_up

    @property
    def untested(self) -> dict[str, str]:
        """Each guarantee that was asked for and that no run tested, with the cause."""
        return {str(guarantee): self._cause(guarantee) for guarantee in self.guarantees if not self.tested[guarantee]}

    def _cause(self, guarantee: str) -> str:
        if guarantee in self.given_up:
            return "the rule or protocol lists it in gives_up"
        if guarantee == "S7" or (guarantee == "S8" and guarantee not in self.checkable):
            return "it needs real prompts. Use prompts=True, or --prompts"
        if guarantee in self.checkable:
            return "no run met its condition. If this council can meet it, use more runs"
        if guarantee in CLAIMS:
            return "it is not among the protocol's claims"
        return "no invariant for it fits this council"

    def __str__(self) -> str:
        tested = sorted(self.tested.items(), key=lambda item: (not item[0].startswith("S"), item[0]))
        groups = {"tested": [f"{guarantee} {count:,}" for guarantee, count in tested]}
        for name, count in sorted(self.seen.items()):
            group, _, item = name.partition(" ")
            if group != "claim" or item not in self.checkable:
                groups.setdefault(group, []).append(f"{item} {count:,}")
        causes: dict[str, list[str]] = {}
        for guarantee, cause in self.untested.items():
            causes.setdefault(cause, []).append(guarantee)
        lines = [f"{group}: {', '.join(items)}" for group, items in groups.items()]
        lines[1:1] = [f"untested: {', '.join(ids)} ({cause})" for cause, ids in causes.items()]
        return "\n".join(lines)
