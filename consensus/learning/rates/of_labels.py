"""The rate of each label of one choice."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.answers.described import plain_kind
from consensus.learning.past import PastDecision
from consensus.learning.rates.rate import RunningRate, Sampling
from consensus.machine.verdict import Verdict, opening_ballots
from consensus.stored_setup import StoredSetup

MAX_LABELS = 100


def labels_in_use(setup: StoredSetup) -> list[str]:
    """Empty unless the answer is one of a few labels."""
    if "parameters" in setup:  # A turn of a chat, whose ballots may be tool calls.
        return []
    described = setup["answer"]
    values = {"bool": [True, False], "choice": described.get("enum", [])}.get(plain_kind(described) or "", [])
    return list(map(_name_of, values)) if len(values) <= MAX_LABELS else []


def _name_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class LabelRates:
    def __init__(self, labels: Sequence[str]) -> None:
        self._rates = {label: RunningRate() for label in labels}
        self._cut_short = 0  # Decisions that did not hear every seat.

    def add(
        self, decision: PastDecision, verdict: Verdict, sampling: Sampling, weights: Mapping[str, int] | None
    ) -> None:
        said = {seat: _name_of(json.loads(ballot.value)) for seat, ballot in opening_ballots(verdict).items()}
        said = {seat: label for seat, label in said.items() if label in self._rates}
        if len(said) < len(decision.stored.setup["seats"]):
            self._cut_short += 1
        if weights is None or not any(weights[seat] for seat in said):
            weights = dict.fromkeys(said, 1)
        backing: Counter[str] = Counter()
        for seat, label in said.items():
            backing[label] += weights[seat]
        total = backing.total()
        right = _name_of(decision.label.value) if decision.label else None
        for label, rate in self._rates.items():
            rate.add(backing[label] / total if total else None, sampling, person=1 if label == right else 0)

    def to_dict(self) -> dict[str, Any]:
        rates = {label: rate.to_dict() for label, rate in self._rates.items()}
        return {"kind": "labels", "rates": rates, "not_heard_in_full": self._cut_short}
