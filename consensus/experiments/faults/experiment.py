"""The fault sweep: a council's own seats, with more and more of them made faulty."""

import asyncio
import dataclasses
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

from consensus.agent import Agent, Question
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.driver.plan import Plan
from consensus.driver.recording import unrecorded
from consensus.experiments.examples import decided_key
from consensus.experiments.harness import Experiment, Inputs, Mean, Rate, Row, Summary
from consensus.experiments.outage import stop_on_outage
from consensus.experiments.shared_replies import SharedReplies
from consensus.experiments.store import RUNS
from consensus.explain import count, printable
from consensus.faults.injectors import INJECTORS
from consensus.machine.seeds import shuffled
from consensus.outcome import Outcome
from consensus.report import Block, Heading, Plot, Series, Table, Transcript

NO_FAULT = "none"
RESULTS = {"right": "#009E73", "stopped": "#0072B2", "wrong": "#D55E00"}  # With their colours.
MAX_WRONG_SHOWN = 20
# One of each family. `hang` is left out because past f it waits out every timeout.
USUAL_FAULTS = ("crash", "error_page", "collude", "random_lie", "stall", "inject_prompt", "sabotage", "follow_majority")


@dataclass(frozen=True)
class Item:
    id: str
    question: Question
    options: list[str] | None = None
    gold: str | None = None  # The right ballot's key.


class _Bench:
    """The council at work on one question."""

    def __init__(self, plan: Plan, item: Item) -> None:
        self._plan = plan
        self._item = item
        self._agents: dict[str, Agent] = {seat: SharedReplies(agent) for seat, agent in plan.agents.items()}

    @cached_property
    def healthy(self) -> asyncio.Task[Outcome[Any]]:
        return asyncio.create_task(self.decide(NO_FAULT, []))

    async def decide(self, fault: str, faulty: Sequence[str]) -> Outcome[Any]:
        seats = self._agents
        item = self._item
        settings = self._plan.settings
        injected = INJECTORS[fault]([seats[seat] for seat in faulty], seed=settings.seed) if faulty else []
        # Injected faults must never reach the journal that holds the council's real decisions.
        plan = dataclasses.replace(self._plan, agents=seats | dict(zip(faulty, injected, strict=True)), journal=None)
        watcher = stop_on_outage(seats.keys() - set(faulty), settings.retries)
        return await decide(Case(plan, item.question, id=item.id, options=item.options), [watcher])


class Sweep(Experiment):
    """An estimate is right `within` that distance. An item with no gold is judged by the council with no fault."""

    name = "faults"
    title = "A council under faults"
    by = ("fault", "faulty")
    measures = (*map(Rate, RESULTS), Mean("calls"))

    def __init__(
        self,
        plan: Plan,
        items: Sequence[Item],
        *,
        faults: Sequence[str] = USUAL_FAULTS,
        counts: Sequence[int] | None = None,
        within: float = 0.0,
        described: Mapping[str, Any] = {},
        concurrency: int = 8,
    ) -> None:
        self._plan = plan
        self._items = {item.id: item for item in items}
        self._described = described
        self._faults = faults
        self._within = within
        self.concurrency = concurrency
        seats = len(plan.agents)
        tolerate = plan.settings.tolerate
        telling = range(1, seats + 1) if seats < 10 else {1, tolerate, tolerate + 1, plan.settings.quorum, seats}
        self._counts = sorted(set(telling if counts is None else counts) - {0})
        self._bench = lru_cache(2 * concurrency)(lambda id: _Bench(plan, self._items[id]))

    def settings(self) -> Mapping[str, Any]:
        digest = sha256()
        for item in self._items.values():
            setup = Case(self._plan, item.question, id=item.id, options=item.options).setup()
            digest.update(json.dumps([item.id, item.gold, setup], sort_keys=True).encode())
        return {
            **self._described,
            "faults": self._faults,
            "faulty": self._counts,
            **({"within": self._within} if self._plan.settings.estimate else {}),
            "questions": len(self._items),
            "hash of questions and council": digest.hexdigest()[:16],
        }

    def inputs(self) -> Inputs:
        return Inputs(self._plan.fingerprint)

    def trials(self) -> Iterator[Row]:
        cells = [(NO_FAULT, 0), *((fault, faulty) for fault in self._faults for faulty in self._counts)]
        return ({"fault": fault, "faulty": faulty, "id": id} for id in self._items for fault, faulty in cells)

    async def run(self, trial: Row) -> Row:
        item = self._items[trial["id"]]
        bench = self._bench(trial["id"])
        # Each count adds to the seats of the one before, and each question picks others.
        faulty = shuffled(self._plan.agents, self._plan.settings.seed, item.id)[: trial["faulty"]]
        with unrecorded() if faulty else nullcontext():
            healthy = await bench.healthy
        outcome = await bench.decide(trial["fault"], faulty) if faulty else healthy
        key = decided_key(outcome)
        expected = decided_key(healthy) if item.gold is None else item.gold
        result = self._judge(key, expected)
        stated = outcome.to_dict()
        row = {
            "seats": faulty,
            "value": stated["value"],
            "reason": stated["reason"],
            "expected": expected,
            "result": result,
            **{name: None if expected is None else result == name for name in RESULTS},
            "rounds": outcome.rounds,
            "calls": outcome.usage.calls,
            "tokens": outcome.usage.tokens,
        }
        first_id = next(iter(self._items))
        if result == "wrong" or item.id == first_id:
            asked = f"{printable(str(item.question), 1000)}\nExpected: {expected}\nFaulty: {', '.join(faulty) or '–'}"
            row["transcript"] = f"{asked}\n\n{outcome.explain()}"
        return row

    def _judge(self, key: str | None, expected: str | None) -> str | None:
        """One of `RESULTS`, or None if there is nothing to judge a decision by."""
        if key is None:
            return "stopped"
        if expected is None:
            return None
        if key == expected:
            return "right"
        if self._plan.settings.estimate and abs(Decimal(key) - Decimal(expected)) <= Decimal(str(self._within)):
            return "right"
        return "wrong"

    def introduction(self) -> Sequence[str]:
        settings = self._plan.settings
        labelled = any(item.gold is not None for item in self._items.values())
        return [
            f"{count(len(self._plan.agents), 'seat')}, quorum {settings.quorum}, rule {settings.rule.name}, on "
            f"{count(len(self._items), 'question')}. The guarantees hold with up to "
            f"{count(settings.tolerate, 'faulty seat')}. They do not promise a right answer: honest seats can be "
            "wrong, and one liar can then tip a close vote.",
            "A decision is right if it matches the file's label."
            if labelled
            else "The file gave no labels, so a decision is right if it matches that of the council with no fault. "
            "Questions which that council left undecided are not in the rates.",
        ]

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        plots = [self._plot(fault, summary) for fault in self._faults]
        return [Heading("Each fault"), *plots, *_stops(rows), *_wrong_decisions(rows)]

    def _plot(self, fault: str, summary: Summary) -> Plot:
        lines = [line for line in summary.lines if line["fault"] in (NO_FAULT, fault)]
        series = [
            Series(result, [(line["faulty"], line[result]) for line in lines], colour=colour)
            for result, colour in RESULTS.items()
        ]
        edge = self._plan.settings.tolerate + 0.5
        series.append(Series("guarantees end", [(edge, 0.0), (edge, 1.0)], "dashed", "#888888"))
        return Plot(f"Under the fault {fault}", series, x="faulty seats", y="decisions", percent=True, y_range=(0, 1))


def _stops(rows: Sequence[Row]) -> list[Block]:
    stops = Counter((row["fault"], row["reason"]) for row in rows if row["reason"])
    if not stops:
        return []
    lines = [[fault, reason, decisions] for (fault, reason), decisions in sorted(stops.items())]
    return [Heading("Why decisions stopped"), Table(["fault", "reason", "decisions"], lines)]


def _wrong_decisions(rows: Sequence[Row]) -> list[Block | str]:
    wrong = sorted((row for row in rows if row["wrong"]), key=lambda row: row["faulty"])
    if not wrong:
        return []
    transcripts = [
        Transcript(f"{row['fault']}, {row['faulty']} faulty, id {row['id']}", row["transcript"])
        for row in wrong[:MAX_WRONG_SHOWN]
    ]
    blocks: list[Block | str] = [Heading("Wrong decisions with the fewest faulty seats")]
    if len(transcripts) < len(wrong):
        blocks.append(f"This page shows {len(transcripts)} of the {len(wrong):,} wrong decisions in {RUNS}.")
    return [*blocks, *transcripts]
