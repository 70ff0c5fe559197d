"""Training ECON's controller on real seats, between two evaluations on held-out questions.

Every decision goes through a journal in the output folder, so a resumed run pays for no reply twice.
"""

import json
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from consensus.agent import Agent, Request
from consensus.council.council import Council
from consensus.driver.batch import Batch
from consensus.experiments.examples import Example, is_outage, is_right, require_ballots, run_settings
from consensus.experiments.harness import Row
from consensus.experiments.inputs import refuse_changes
from consensus.experiments.stand_in import StandIn
from consensus.experiments.store import Store
from consensus.experiments.training.checkpoint import blaming_damage, read_checkpoint, write_checkpoint
from consensus.experiments.training.ledger import RunLedger
from consensus.experiments.training.report import FixedTemperature, Trained
from consensus.experiments.training.settings import Progress, Training
from consensus.explain import what_was_short
from consensus.fingerprint import changes
from consensus.journal.store import Journal
from consensus.machine.budget import Budget
from consensus.machine.seeds import shuffled
from consensus.outcome import Outcome, Undecided, verdict_of
from consensus.protocols.econ.episodes import episode_of, exported
from consensus.protocols.econ.learner import REWARD_WEIGHTS, Design, EarlyStop, Learner
from consensus.protocols.econ.policy import HASHED_FEATURES, Manifest, Policy
from consensus.protocols.econ.protocol import Econ
from consensus.tasks import invoke

CHECKPOINT = "checkpoint.pt"
JOURNAL = "journal.db"
# The second evaluation may cost more than the first, from which its share of a budget is estimated.
RESERVE = 1.25
# The baseline tries so many temperatures, each on at most so many of the training questions.
TEMPERATURES_TRIED = 5
MOST_TUNING_QUESTIONS = 50

Sampling = Policy | float | None  # A controller, a fixed temperature, or the seats' own settings.


def split(examples: Sequence[Example], holdout: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Copies of one question stay on one side, or the held-out figure would flatter."""
    questions = shuffled(dict.fromkeys(example.text for example in examples), seed)
    if len(questions) < 2:
        raise ValueError("Training needs at least 2 different questions, so that some can be held out.")
    held = set(questions[: min(len(questions) - 1, math.ceil(holdout * len(questions)))])
    return [e for e in examples if e.text not in held], [e for e in examples if e.text in held]


class _AtTemperature(StandIn):
    """An executor that always samples alike. It is no controller, which would stop the passes for not changing."""

    def __init__(self, agent: Agent, temperature: float) -> None:
        super().__init__(agent)
        self._sampling = {"temperature": temperature}

    async def __call__(self, request: Request) -> Any:
        if request.phase == "vote":
            request = replace(request, sampling=self._sampling)
        return await invoke(self.agent, request)


class TrainingRun:
    def __init__(
        self, council: Council[Any], examples: Sequence[Example], folder: Path, training: Training, progress: Progress
    ) -> None:
        plan = council.plan
        econ = plan.protocol
        if not isinstance(econ, Econ) or econ.describe()["controller"]:
            raise ValueError("Training starts from protocol=Econ() with no weights. To go on, name the same folder.")
        self.folder = folder
        self._plan = replace(plan, drift=None)  # Training changes the seats' sampling on purpose.
        self._econ = econ
        self._training = training
        self._progress = progress
        self._examples = examples
        self._seed = plan.settings.seed
        self._keys = {example.id: example.case(plan).gold_key(example.gold) for example in examples}
        if len(self._keys) < len(examples):
            raise ValueError("Two examples have one id. Give each its own.")
        self._taught, self._held_out = split(examples, training.holdout, self._seed)
        self._manifest = manifest = Manifest(
            executors=len(plan.settings.seats),
            width=training.width,
            features=len(training.embedder(examples[0].text)) if training.embedder else HASHED_FEATURES,
            embedder=training.embedder is not None,
            temperature=training.temperature,
        )
        design = Design(
            clusters=tuple(map(len, econ.roles(plan.settings).clusters.values())) or (manifest.executors,),
            observed=manifest.observed,
            committed=manifest.features,
            width=manifest.width,
            dynamic_rewards=training.dynamic_rewards,
        )
        self._learner = Learner(design, self._seed % 2**63)
        self._early_stop = EarlyStop()
        self._episodes = 0
        self._curve: list[dict[str, float]] = []
        self._commitments: dict[str, str | None] = {}  # The latest, by question.
        self._shortage = ""

    def settings(self) -> dict[str, Any]:
        return {
            **run_settings(self._plan, self._examples),
            "controller": self._manifest.model_dump(),
            "holdout": self._training.holdout,
            "dynamic_rewards": self._training.dynamic_rewards,
        }

    def has_results(self, rows: Sequence[Row]) -> bool:
        """An outage is no result, so a misspelled model can be corrected."""
        return (self.folder / CHECKPOINT).exists() or not all(row.get("cut") for row in rows)

    def check_earlier_work(self) -> None:
        """A checkpoint or a journal may have been parted from its settings, so each answers for itself."""
        checkpoint = self.folder / CHECKPOINT
        journal = self.folder / JOURNAL
        if checkpoint.exists():
            stored = json.loads(read_checkpoint(checkpoint).get("fingerprint", "null"))
            refuse_changes(checkpoint, changes(stored, self._plan.fingerprint))
        if journal.exists():
            for decision in Journal(journal).decisions():
                if decision.verdict is not None and decision.verdict.ballots:
                    refuse_changes(journal, changes(decision.setup.get("fingerprint"), self._plan.fingerprint))

    async def conduct(self, store: Store) -> Trained:
        self._store = store
        self._ledger = RunLedger(store, self._plan.budget or Budget())
        self._plan = replace(self._plan, journal=Journal(self.folder / JOURNAL), budget=None)
        self._restore()
        before = await self._evaluate("untrained", None, self._held_out)
        reserve = {name: RESERVE * sum(row["charged"][name] for row in before) for name in self._ledger.charged}
        ending = await self._learn(reserve) if len(before) == len(self._held_out) else "budget"
        after = await self._evaluate("trained", self._policy(), self._held_out) if self._curve else []
        if self._curve and len(after) < len(self._held_out):
            ending = "budget"
        trained = Trained(ending, self._episodes, len(self._held_out), self._curve, before, after, self._ledger.charged)
        if ending == "budget":
            return replace(trained, shortage=self._shortage)
        # It comes last, so that it never takes a budget away from the training. A worker's seats are out of reach.
        is_wanted = self._training.baseline and self._plan.keywords["temporal"] is None
        if is_wanted and after:
            return replace(trained, baseline=await self._baseline())
        return trained

    async def _baseline(self) -> FixedTemperature:
        """The temperature is chosen on training questions, as the weights were, and never on the held-out ones."""
        tuning = shuffled(self._taught, self._seed, "tuning")[: min(len(self._held_out), MOST_TUNING_QUESTIONS)]
        right: dict[float, int] = {}
        for temperature in np.linspace(*self._training.temperature, TEMPERATURES_TRIED).round(3).tolist():
            rows = await self._evaluate(f"trying {temperature:g}", temperature, tuning)
            if len(rows) < len(tuning):
                return FixedTemperature(None, [])
            right[temperature] = sum(row["correct"] for row in rows)
        best = max(right, key=right.__getitem__)
        rows = await self._evaluate(f"fixed at {best:g}", best, self._held_out)
        if len(rows) < len(self._held_out):
            return FixedTemperature(None, [])
        return FixedTemperature(best, rows)

    def _policy(self) -> Policy:
        return exported(self._learner, self._manifest, self._training.embedder)

    async def _evaluate(self, stage: str, sampling: Sampling, examples: Sequence[Example]) -> list[Row]:
        rows = []
        async for _, _, row in self._decide(stage, sampling, examples, {}):
            rows.append(row)
            self._progress(len(rows), len(examples), stage)
        return rows

    async def _learn(self, reserve: Mapping[str, float]) -> str:
        training = self._training
        size = len(self._taught)
        for epoch in range(self._episodes // size, training.epochs):
            order = shuffled(self._taught, self._seed, epoch)
            for start in range(self._episodes % size, size, training.batch):
                if training.early_stop and self._early_stop.reached:
                    return "converged"
                asked = order[start : start + training.batch]
                policy = replace(self._policy(), noise=self._learner.noise, seed=self._seed + epoch)
                heard = []
                async for played in self._decide(f"epoch {epoch + 1}", policy, asked, reserve):
                    heard.append(played)
                    note = f"training, reward {self._curve[-1]['reward']:.2f}" if self._curve else "training"
                    self._progress(self._episodes + len(heard), size * training.epochs, note)
                self._episodes += len(heard)
                self._update(policy, heard)
                self._save()
                if len(heard) < len(asked):
                    return "budget"
        return "epochs"

    def _update(self, policy: Policy, heard: Sequence[tuple[Example, Outcome[Any], Row]]) -> None:
        """One gradient step for each new episode: replies are dear, and steps are not."""
        rewards, changed = [], []
        for example, outcome, _ in heard:
            rounds = self._plan.settings.rounds
            episode = episode_of(policy, example.text, outcome.details, self._keys[example.id], rounds)
            if episode:
                self._learner.remember(episode)
                rewards.append((episode.rewards[episode.live > 0] @ torch.tensor(REWARD_WEIGHTS)).mean().item())
                commitment = outcome.details["passes"][-1]["commitment"]
                changed.append(commitment is None or commitment != self._commitments.get(example.id))
                self._commitments[example.id] = commitment
        steps = [self._learner.update() for _ in rewards]
        if steps:
            losses = {name: fmean(step[name] for step in steps) for name in steps[0]}
            correct = fmean(row["correct"] for _, _, row in heard)
            self._curve.append({"episodes": self._episodes, "reward": fmean(rewards), "correct": correct, **losses})
            self._early_stop.check(commitment_change=fmean(changed), reward=fmean(rewards), loss=sum(losses.values()))

    async def _decide(
        self, stage: str, sampling: Sampling, examples: Sequence[Example], reserve: Mapping[str, float]
    ) -> AsyncIterator[tuple[Example, Outcome[Any], Row]]:
        """Leaves out the questions that the budget cut short, and all after them."""
        policy = sampling if isinstance(sampling, Policy) else None
        plan = replace(self._plan, protocol=self._econ.with_policy(policy))
        if isinstance(sampling, float):
            plan = replace(plan, agents={seat: _AtTemperature(agent, sampling) for seat, agent in plan.agents.items()})
        suffix = f"/{stage}/{policy.digest}" if policy else f"/{stage}"
        items = [{"question": e.question, "options": e.options, "id": e.id + suffix} for e in examples]
        # An outage is stored like any outcome, but is asked again.
        batch = Batch(plan, concurrency=self._training.batch, budget=self._ledger.left(reserve), retry=is_outage)
        waiting = iter(examples)
        starved = False
        async with aclosing(batch.run_all(items)) as finished:
            async for taken in finished:
                example = next(waiting)
                outcome = taken.outcome()
                cut = isinstance(outcome, Undecided) and outcome.reason == "budget"
                row = self._row(stage, example, outcome, cut or is_outage(verdict_of(outcome)))
                self._shortage = what_was_short(verdict_of(outcome)) or self._shortage
                require_ballots(outcome)
                starved = starved or cut
                if not starved:
                    yield example, outcome, row

    def _row(self, stage: str, example: Example, outcome: Outcome[Any], cut: bool) -> Row:
        row = {
            "id": outcome.id,
            "stage": stage,
            "question": example.id,
            "correct": is_right(outcome, self._keys[example.id]),
            "decided": outcome.decided,
            "calls": outcome.usage.calls,
            "tokens": outcome.usage.tokens,
            "charged": asdict(verdict_of(outcome).charged),
            "cut": cut,
        }
        self._ledger.enter(row)
        return row

    def _save(self) -> None:
        if not self._curve:
            return
        state = {
            "learner": self._learner.state(),
            "early_stop": asdict(self._early_stop),
            "progress": json.dumps([self._episodes, self._curve, self._commitments]),
            "fingerprint": json.dumps(self._plan.fingerprint),
        }
        self._policy().save(self.folder, made_from=self._store.sources)
        write_checkpoint(self.folder / CHECKPOINT, state, self._store.sources)

    def _restore(self) -> None:
        path = self.folder / CHECKPOINT
        if not path.exists():
            return
        state = read_checkpoint(path)
        with blaming_damage(path):
            self._learner.load(state["learner"])
            self._early_stop = EarlyStop(**state["early_stop"])
            self._episodes, self._curve, self._commitments = json.loads(state["progress"])
