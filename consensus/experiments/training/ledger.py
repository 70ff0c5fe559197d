"""What a training run has spent, over all its resumptions."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from consensus.experiments.store import Store
from consensus.experiments.summary import Row
from consensus.machine.budget import Budget


class RunLedger:
    def __init__(self, store: Store, budget: Budget) -> None:
        self._store = store
        self._budget = budget
        self._listed: set[str] = set()
        self.charged = dict.fromkeys(("calls", "tokens", "dollars"), 0.0)
        for row in store.rows:
            self._count(row)

    def enter(self, row: Row) -> None:
        """List a decision in runs.jsonl, once, and charge it to the budget."""
        if row["calls"] and row["id"] not in self._listed:
            self._store.add(row)
            self._count(row)

    def left(self, reserve: Mapping[str, float]) -> Budget | None:
        left: dict[str, Any] = {}
        for name, total in asdict(self._budget).items():
            if total is not None:
                amount = max(0.0, total - self.charged[name] - reserve.get(name, 0))
                left[name] = amount if name == "dollars" else int(amount)
        return Budget(**left) if left else None

    def _count(self, row: Row) -> None:
        if not row["cut"]:  # One that was cut short is asked, and paid for, again.
            self._listed.add(row["id"])
        for name in self.charged:
            self.charged[name] += row["charged"][name]
