"""Seats that read their prompts and reply in text, as a model does, with flaws at stated rates."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from consensus.agent import Reply, Request
from consensus.experiments.deliberation.conditions import COMPLETE, DISCUSSION, ESTIMATE, LAST, SOLVER
from consensus.experiments.deliberation.task import State, Task
from consensus.machine.seeds import mix
from consensus.protocols.deliberation.prompts import LEDGER, OWN_ROWS, OWN_WORDS, PROPOSALS
from consensus.protocols.deliberation.readers import REJECT

CHARS_PER_TOKEN = 4


@dataclass(frozen=True, kw_only=True)
class Flaws:
    """Chances from 0 to 1. With none, a seat is faithful: it tells all, adds up rightly and plans exactly."""

    forget: float = 0.0  # To leave out a fact, each time that it could tell it.
    double_count: float = 0.0  # To count twice another seat's part of a sum, whenever it adds up by itself.
    agree: float = 0.0  # To accept, or leave unchallenged, whatever is on the table.
    slip: float = 0.0  # To plan or judge as if every sum were half as large again, unless it has the tools.

    def __post_init__(self) -> None:
        for name, chance in asdict(self).items():
            if not 0 <= chance <= 1:
                raise ValueError(f"{name} is a chance, so it must be from 0 to 1; got {chance!r}.")


class ScriptedSeat:
    """Knows the task's rules, and of its facts only what a prompt says."""

    def __init__(self, task: Task, flaws: Flaws, seed: int) -> None:
        self._task = task
        self._flaws = flaws
        self._seed = mix(seed, task.id)

    async def __call__(self, request: Request) -> Reply:
        answer = _Call(self._task, self._flaws, self._seed, request).answer()
        text = json.dumps({"reason": "", "answer": answer}, ensure_ascii=False)
        sent, written = (len(part) // CHARS_PER_TOKEN for part in (request.prompt, text))
        return Reply(text, input_tokens=sent, output_tokens=written)


class _Call:
    def __init__(self, task: Task, flaws: Flaws, seed: int, request: Request) -> None:
        self._task = task
        self._flaws = flaws
        self._seed = seed
        self._request = request
        self._seat = request.seat
        self._prompt = request.prompt
        private = request.private or ""
        self._complete = private.startswith(COMPLETE)
        self._own = task.mentions(private)
        if not self._complete:
            self._own = {f: v for f, v in self._own.items() if task.facts[f].owner in (None, self._seat)}
        parts = request.schema["properties"]["answer"].get("properties", {})
        self._typed = "add" not in parts and any(fact in task.facts for fact in parts)

    def answer(self) -> Any:
        phase = self._request.phase
        if phase == "estimate":
            return self._integrated()
        if phase in ("disclose", "challenge"):
            return self._report(correcting=phase == "challenge")
        belief = self._belief()
        if phase == "vote":
            return self._vote(belief)
        plan = self._shown(SOLVER) or self._task.best(belief)
        if phase != "talk":
            return plan
        last = self._shown(LAST)
        told = self._untold(self._heard().get(self._seat, {}))
        content = last is not None and self._worth(belief, last) >= self._worth(belief, plan)
        accept = last is not None and (content or self._happens(self._flaws.agree, "agree"))
        return {"proposal": plan, "accept": accept, "message": "\n".join(self._sentences(told))}

    def _shown(self, label: str) -> Any:
        line = re.search(rf"^{label}: (.*)$", self._prompt[len(self._task.question) :], re.M)
        return json.loads(line[1]) if line else None

    def _happens(self, chance: float, *what: object) -> bool:
        return chance > 0 and mix(self._seed, self._request.seed, *what) < chance * 2**63

    def _heard(self) -> dict[str, dict[str, int]]:
        said: dict[str, dict[str, int]] = {}
        turns = [(turn["seat"], turn["message"]) for turn in self._shown(DISCUSSION) or ()]
        if not turns:
            parts = [self._shown(label) or {} for label in (LEDGER, OWN_WORDS)]
            turns = [(seat, "\n".join(rows)) for part in parts for seat, rows in part.items()]
        for seat, message in turns:
            said.setdefault(seat, {}).update(self._task.mentions(message))
        return said

    def _integrated(self) -> State:
        if self._complete:
            return self._own
        said = self._heard()
        for speaker, rows in said.items():
            for fact in rows:
                twice = mix(self._seed, self._seat, speaker, fact) < self._flaws.double_count * 2**63
                if twice and self._is_sum(fact):
                    rows[fact] *= 2
        return self._task.merge({**said, self._seat: self._own})

    def _belief(self) -> State:
        if not self._task.computable:
            return self._integrated()
        estimate = self._shown(ESTIMATE)
        belief: State = self._shown(LEDGER) if estimate is None else estimate
        if self._shown(SOLVER) is None and self._happens(self._flaws.slip, "slip"):
            return {fact: (3 * value + 1) // 2 if self._is_sum(fact) else value for fact, value in belief.items()}
        return belief

    def _is_sum(self, fact: str) -> bool:
        return self._task.facts[fact].merge == "sum"

    def _untold(self, told: State) -> State:
        if self._complete:
            return {}
        untold = {fact: value for fact, value in self._own.items() if fact not in told}
        return {fact: value for fact, value in untold.items() if not self._happens(self._flaws.forget, fact)}

    def _sentences(self, facts: State) -> list[str]:
        return [self._task.statement(fact, value) for fact, value in facts.items()]

    def _report(self, *, correcting: bool) -> Any:
        told = self._shown(OWN_ROWS) if self._typed else self._heard().get(self._seat)
        lets_it_stand = correcting and self._happens(self._flaws.agree, "agree")
        facts = {} if lets_it_stand else self._untold(told or {})
        if self._typed:
            return facts
        return {"add": self._sentences(facts), "retract": []} if correcting else self._sentences(facts)

    def _worth(self, belief: State, plan: Any) -> int:
        return -1 if self._task.violations(belief, plan) else self._task.reward(belief, plan)

    def _vote(self, belief: State) -> Any:
        proposals = self._shown(PROPOSALS)
        if "enum" in self._task.schema:  # A label is its own id.
            proposals = [{"id": label, "value": label} for label in proposals]
        if self._happens(self._flaws.agree, "agree"):
            return proposals[0]["id"]
        best = max(proposals, key=lambda proposal: self._worth(belief, proposal["value"]))
        return best["id"] if self._worth(belief, best["value"]) >= 0 else REJECT
