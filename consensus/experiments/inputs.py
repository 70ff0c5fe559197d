"""What a run's results rest on, besides its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from consensus.agent import Agent
from consensus.fingerprint import Fingerprint, changes, fingerprint_of


@dataclass(frozen=True)
class Inputs:
    """`data` maps a name, such as "the prices", to a hash. An older folder states neither, and so matches any."""

    council: Fingerprint | None = None
    data: Mapping[str, str] = field(default_factory=dict)

    def changes_since(self, stored: "Inputs") -> list[str]:
        in_data = [name for name, now in self.data.items() if stored.data.get(name, now) != now]
        return in_data if self.council is None else [*changes(stored.council, self.council), *in_data]


def fingerprint_in_turn(agents: Sequence[Agent]) -> Fingerprint:
    """For agents that have no seat of their own, and are dealt in turn."""
    return fingerprint_of({f"seat {number}": agent for number, agent in enumerate(agents, 1)}, None)


def refuse_changes(place: object, changed: list[str]) -> None:
    if changed:
        raise ValueError(
            f"{place} holds a run with other settings. This has changed: {'; '.join(changed)}.\n"
            "Go back to what it was to resume the run, or name another --out."
        )
