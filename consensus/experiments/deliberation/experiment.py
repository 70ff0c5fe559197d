"""The benchmark on the shared harness."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from itertools import cycle, pairwise
from typing import Any

from consensus.agent import Agent
from consensus.experiments.deliberation.conditions import CONDITIONS, STEPS, Attempt, Readers
from consensus.experiments.deliberation.diagnostics import STAGES, diagnose
from consensus.experiments.deliberation.scripted import CHARS_PER_TOKEN, Flaws, ScriptedSeat
from consensus.experiments.deliberation.suite import fingerprint, hash_of_clues
from consensus.experiments.deliberation.task import Task
from consensus.experiments.harness import Experiment, Inputs, Mean, Rate, Row, Summary
from consensus.experiments.inputs import fingerprint_in_turn
from consensus.experiments.summary import grouped_by
from consensus.report import Block, Heading, Plot, Series, Table, mean
from consensus.tasks import invoke

DEFAULT_CONDITIONS = ("centralized", "solo", "free", "informed", "protocol")
FAITHFUL = Flaws()

_ADDS = {"phases": "phases", "ledger": "the typed ledger", "check": "the check", "protocol": "the solver"}


class DeliberationExperiment(Experiment):
    """`agents` take each task's seats in turn, and `seats` describes them. Without any, seats are scripted."""

    name = "deliberation"
    title = "Deliberation"
    by = ("condition", "tools")
    measures = (Mean("score"), Rate("valid"), Rate("no_decision"), Mean("calls"), Mean("tokens"))

    def __init__(
        self,
        tasks: Sequence[Task],
        conditions: Sequence[str] = DEFAULT_CONDITIONS,
        tools: Sequence[str] = ("on", "off"),
        *,
        agents: Sequence[Agent] = (),
        seats: Any = None,
        flaws: Flaws = FAITHFUL,
        rounds: int = 6,
        timeout: float = 120.0,
        seed: int = 0,
        concurrency: int = 1,
    ) -> None:
        if unknown := [name for name in conditions if name not in CONDITIONS]:
            raise ValueError(f"There is no condition {unknown[0]!r}. Choose from {', '.join(CONDITIONS)}.")
        if agents and flaws != FAITHFUL:
            raise ValueError("Flaws are for scripted seats. Leave them out, or name no model.")
        self._tasks = {task.id: task for task in tasks}
        if len(self._tasks) < len(tasks):
            raise ValueError("Two tasks have the same id. Give each its own.")
        self._conditions = conditions
        self._tools = tools
        self._agents = agents
        self._seats = seats
        self._flaws = flaws
        self._rounds = rounds
        self._timeout = timeout
        self._seed = seed
        self._readers = lru_cache(maxsize=8)(Readers)
        self.concurrency = concurrency

    def settings(self) -> Mapping[str, Any]:
        return {
            "tasks": len(self._tasks),
            "tasks_hash": fingerprint(list(self._tasks.values())),
            "conditions": list(self._conditions),
            "tools": list(self._tools),
            **self._seat_settings(),
            "rounds": self._rounds,
            "seed": self._seed,
        }

    def _seat_settings(self) -> dict[str, Any]:
        if self._agents:
            return {"seats": self._seats or "the caller's"}
        return {"seats": "scripted", **asdict(self._flaws)}

    def inputs(self) -> Inputs:
        clues = hash_of_clues(list(self._tasks.values()))
        return Inputs(fingerprint_in_turn(self._agents), {"the tasks' clues or right answers": clues})

    def trials(self) -> Iterator[Row]:
        for id in self._tasks:
            for tools in self._tools:
                yield from ({"task": id, "condition": name, "tools": tools} for name in self._conditions)

    async def run(self, trial: Row) -> Row:
        task = self._tasks[trial["task"]]
        for agent in self._agents:
            if prepare := getattr(agent, "prepare", None):
                await invoke(prepare)
        players: Sequence[Agent] = self._agents or [ScriptedSeat(task, self._flaws, self._seed)]
        agents = dict(zip(task.views, cycle(players)))
        played = await Attempt(
            self._readers(task),
            agents,
            tools=trial["tools"] == "on",
            rounds=self._rounds,
            timeout=self._timeout,
            seed=self._seed,
        ).play(trial["condition"])
        return {
            "setting": task.setting,
            "tier": task.tier,
            "reward": task.earned(played.plan) / task.unit,
            "optimum": task.optimum / task.unit,
            "score": task.score(played.plan),
            "valid": played.plan is not None and not task.violations(task.truth, played.plan),
            "no_decision": played.plan is None,
            "fallback": played.fallback,
            "calls": played.calls,
            "tokens": played.tokens,
            "faults": played.faults,
            **diagnose(task, played),
            "plan": played.plan,
            "transcript": "\n".join(played.transcript),
        }

    def introduction(self) -> Sequence[str]:
        lines = [f"{len(self._tasks)} tasks. The score is 100 × reward ÷ optimum; an invalid plan, or none, scores 0."]
        if not self._agents:
            flaws = ", ".join(f"{name.replace('_', '-')} {p:g}" for name, p in asdict(self._flaws).items() if p)
            lines.append(
                f"The seats are scripted ({flaws or 'faithful'}), so this tests the machinery and says nothing about "
                "models. With faithful disclosure and a binding solver, the protocol scores 100 by construction. "
                f"Tokens are counted as {CHARS_PER_TOKEN} characters each."
            )
        if not all(task.computable for task in self._tasks.values()):
            lines.append(
                "Hidden profiles have no typed facts, tools, check or solver, so every step of the protocol is the "
                "same on them. A scripted seat is an oracle there: right if it has heard every clue."
            )
        return lines

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        scores = summary.series(x="condition", y="score", split="tools", kind="bar")
        shown = [Series(f"tools {series.label}", series.points, "bar") for series in scores]
        blocks: list[Block | str] = [Plot("Score by condition", shown, x="condition", y="score")]
        if gains := list(_gains(rows)):
            caption = "Differences in score on the same tasks, with 95% bootstrap intervals."
            blocks += [Heading("What each step adds"), Table(["tools", "from", "to", "adds", "gain"], gains, caption)]
        marked = [{**row, "read_from": "text (approximate)" if row["approximate"] else "data"} for row in rows]
        shares = [Mean("stated", percent=True), Mean("invented")]
        shares += [Mean("agreement", percent=True), Mean("accuracy", percent=True)]
        by = [*self.by, "read_from"]
        return [
            *blocks,
            Heading("Where the score was lost"),
            "A is the true score of the best plan for what was said, and B for what the decider believed. Exchange "
            "lost 100 − A, integration A − B, and reasoning B − the final score. A stage that got lucky is negative.",
            Summary(marked, by, [Mean(stage) for stage in STAGES]).table(),
            Heading("Facts and beliefs"),
            "The share of private facts that were stated, the number invented, and the share of facts on which the "
            "seats' last estimates match each other and the truth. With a typed ledger, the ledger is every estimate.",
            Summary(marked, by, shares).table(),
            Heading("By setting"),
            Summary(rows, ["setting", "tier", *self.by], [Mean("score"), Rate("valid")]).table(),
        ]


def _gains(rows: Sequence[Row]) -> Iterator[list[Any]]:
    """From each condition that was run to the next, and from the first to the last."""
    order = ("free", *STEPS)
    for tools, group in grouped_by(rows, "tools").items():
        scores: dict[str, dict[Any, float]] = {}  # By condition and task.
        for row in group:
            scores.setdefault(row["condition"], {})[row["task"]] = row["score"]
        ladder = [name for name in order if name in scores]
        compared = list(pairwise(ladder))
        if len(ladder) > 2:
            compared.append((ladder[0], ladder[-1]))
        for before, after in compared:
            added = order[order.index(before) + 1 : order.index(after) + 1]
            gains = [score - scores[before][task] for task, score in scores[after].items() if task in scores[before]]
            yield [tools, before, after, ", ".join(_ADDS[step] for step in added), mean(gains)]
