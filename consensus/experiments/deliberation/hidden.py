"""A hidden profile: what all seats know points to a wrong option, and the clues that they hold to the right one."""

import re
from collections.abc import Sequence
from typing import Any

from consensus.experiments.deliberation.task import State, Task
from consensus.machine.seeds import shuffled
from consensus.protocols.deliberation import Fact

_LONGER_WORD = re.compile(r"\w{4,}")  # In "the north road", all but "the".
_STATED = 0.6  # The share of a clue's longer words that a text must hold to have stated it.


class HiddenProfile(Task):
    """Only scripted seats call `solve`. It is an oracle: right with every clue, and wrong without."""

    setting = "hidden-profile"
    computable = False
    last_proposal_stands = True

    def __init__(
        self, id: str | int, story: str, shared: Sequence[str], clues: Sequence[str], options: Sequence[str], right: str
    ) -> None:
        if right not in options or len(set(options)) < 2:
            raise ValueError("the correct answer must be one of two or more possible answers")
        self.id = id
        self._right = right
        self._options = shuffled(options, id)
        self._clues = {f"clue{number}": " ".join(clue.split()) for number, clue in enumerate(clues, 1)}
        self.views = {f"agent{number}": {name: 1} for number, name in enumerate(self._clues, 1)}
        self.facts = {name: Fact("owner", int, owner=seat) for seat, view in self.views.items() for name in view}
        self.schema = {"type": "string", "enum": self._options}
        self.question = "\n".join([story, "Everyone knows this:", *(f"- {fact}" for fact in shared)])

    def violations(self, state: State, plan: Any) -> list[str]:
        return [] if plan in self._options else [f"{plan} is unknown"]

    def reward(self, state: State, plan: Any) -> int:
        return int(plan == self.solve(state))

    def solve(self, state: State) -> Any:
        if all(state.get(name) for name in self._clues):
            return self._right
        wrong = [option for option in self._options if option != self._right]
        return wrong[0]

    def statement(self, fact: str, value: int) -> str:
        return self._clues[fact]

    def mentions(self, text: str) -> dict[str, int]:
        heard = _words(text)
        clues = {name: _words(clue) for name, clue in self._clues.items()}
        return {name: 1 for name, words in clues.items() if len(words & heard) >= _STATED * len(words)}


def _words(text: str) -> set[str]:
    return set(_LONGER_WORD.findall(text.casefold()))
