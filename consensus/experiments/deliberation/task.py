"""What the benchmark needs to know of a domain."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from consensus.protocols.deliberation import Fact, Ledger

State = Mapping[str, int]  # Fact -> value. A fact that is missing counts as 0.

_CLOSING_MARKS = r"[\"'*]{0,2}"
_EQUALS = "(?:=|:|is|are)"
_WHOLE_NUMBER = r"-?\d{1,15}(?!\d)"


class Task(ABC):
    """One problem, of which each seat sees a part. A domain sets the attributes and defines the three methods.

    The methods see only the `state` that they are given, which may be a seat's mistaken estimate.
    """

    id: str | int
    setting: str
    question: str  # The rules, and all else that is public.
    facts: Mapping[str, Fact]
    views: Mapping[str, State]  # By seat, in the order of speaking. Merged, they are the truth.
    schema: Mapping[str, Any]  # Of a plan.

    wanted = ""  # A plan's form in words, if the schema is too long for a prompt.
    tier = ""
    unit = 1  # Rewards are whole numbers, and are reported divided by this.
    leader: str | None = None  # Who may end free talk. Among peers, a proposal that all others accept ends it.
    last_proposal_stands = False  # When free talk runs out of rounds.
    computable = True  # If false, facts stay sentences, and no seat gets a tool, a check or a solver.

    @abstractmethod
    def violations(self, state: State, plan: Any) -> list[str]: ...

    @abstractmethod
    def reward(self, state: State, plan: Any) -> int:
        """What `plan` earns if it has no violation."""

    @abstractmethod
    def solve(self, state: State) -> Any:
        """A best plan."""

    def statement(self, fact: str, value: int) -> str:
        return f"{fact} = {value}"

    def mentions(self, text: str) -> dict[str, int]:
        """The facts that `text` states. It finds every `statement`, but only some of a model's paraphrases."""
        found = self._mention.findall(text)
        return {self._spellings[name.lower()]: int(value) for name, value in found if name.lower() in self._spellings}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.lower(): name for name in self.facts}

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """Such as `rice = 3`, `"rice": 3` or `**Rice** is 3`."""
        names = "|".join(map(re.escape, sorted(self.facts, key=len, reverse=True)))
        return re.compile(rf"(?<!\w)({names}){_CLOSING_MARKS} ?{_EQUALS} ?({_WHOLE_NUMBER})", re.I)

    def merge(self, said: Mapping[str, State]) -> dict[str, int]:
        columns = {name: fact.column for name, fact in self.facts.items()}
        return dict(Ledger(columns, {seat: {} for seat in said}).updated(said))

    @cached_property
    def truth(self) -> State:
        return self.merge(self.views)

    @cached_property
    def optimum(self) -> int:
        return self.reward(self.truth, self.best(self.truth))

    @cached_property
    def _solved(self) -> dict[tuple[int, ...], str]:
        return {}

    def best(self, state: State) -> Any:
        """`solve`, once for each state."""
        key = tuple(state.get(fact, 0) for fact in self.facts)
        if key not in self._solved:
            self._solved[key] = json.dumps(self.solve(state))
        return json.loads(self._solved[key])

    def earned(self, plan: Any) -> int:
        """The true reward. No decision, or any violation, earns nothing."""
        if plan is None or self.violations(self.truth, plan):
            return 0
        return self.reward(self.truth, plan)

    def score(self, plan: Any) -> float:
        return 100 * self.earned(plan) / self.optimum

    @property
    def decider(self) -> str:
        return self.leader or next(iter(self.views))
