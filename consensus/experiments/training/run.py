"""Training ECON's controller on real seats, between two evaluations on held-out questions.

Every decision goes through a journal in the output folder, so a resumed run pays for no reply twice.
"""

import io
import json
import math
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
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
from consensus.experiments.store import Store
from consensus.experiments.training.report import FixedTemperature, Trained
from consensus.experiments.training.settings import Progress, Training
from consensus.explain import what_was_short
from consensus.fingerprint import changes
from consensus.journal.store import Journal
from consensus.machine.budget import Budget
from consensus.machine.seeds import shuffled
from consensus.outcome import Outcome, Undecided, verdict_of
from consensus.output import write_file
from consensus.protocols.econ.episodes import episode_of, exported
from consensus.protocols.econ.learner import REWARD_WEIGHTS, Design, EarlyStop, Learner
from consensus.protocols.econ.policy import HASHED_FEATURES, Manifest, Policy
from consensus.protocols.econ.protocol import Econ
from consensus.tasks import invoke

FORMAT_VERSION = 1
CHECKPOINT, JOURNAL = "checkpoint.pt", "journal.db"
# The second evaluation may cost more than the first, from which its share of a budget is estimated.
RESERVE = 1.25
# The baseline tries so many temperatures, each on at most so many of the training questions.
TEMPERATURES_TRIED, MOST_TUNING_QUESTIONS = 5, 50

Sampling = Policy | float | None  # A controller, a fixed temperature, or the seats' own settings.


def split(examples: Sequence[Example], holdout: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Copies of one question stay on one side, or the held-out figure would flatter."""
    questions = shuffled(dict.fromkeys(example.text for example in examples), seed)
    if len(questions) < 2:
        raise ValueError("Training needs at least 2 different questions, so that some can be held out.")
    held = set(questions[: min(len(questions) - 1, math.ceil(holdout * len(questions)))])
    return [e for e in examples if e.text not in held], [e for e in examples if e.text in held]


class _AtTemperature:
    """An executor that always samples alike. It is no controller, which would stop the passes for not changing."""

    def __init__(self, agent: Agent, temperature: float) -> None:
        self._agent, self._sampling = agent, {"temperature": temperature}
        self.ceiling, self.prepare = getattr(agent, "ceiling", None), getattr(agent, "prepare", None)
        self.model_id = getattr(agent, "model_id", None)
        self.fingerprint = getattr(agent, "fingerprint", None)

    async def __call__(self, request: Request) -> Any:
        return await invoke(
            self._agent, replace(request, sampling=self._sampling) if request.phase == "vote" else request
        )


class TrainingRun:
    def __init__(
        self, council: Council[Any], examples: Sequence[Example], folder: Path, training: Training, progress: Progress
    ) -> None:
        plan = council.plan
        if not isinstance(econ := plan.protocol, Econ) or econ.describe()["controller"]:
            raise ValueError("Training starts from protocol=Econ() with no weights. To go on, name the same folder.")
        self.folder, self._plan, self._econ, self._training, self._progress = folder, plan, econ, training, progress
        self._examples, self._seed, self._budget = examples, plan.settings.seed, plan.budget or Budget()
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
        self._learner, self._early_stop = Learner(design, self._seed % 2**63), EarlyStop()
        self._episodes, self._curve, self._commitments = 0, list[dict[str, float]](), dict[str, str | None]()
        self._charged = dict.fromkeys(("calls", "tokens", "dollars"), 0.0)
        self._listed: set[str] = set()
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
        checkpoint, journal = self.folder / CHECKPOINT, self.folder / JOURNAL
        if checkpoint.exists():
            stored = json.loads(_read_checkpoint(checkpoint).get("fingerprint", "null"))
            refuse_changes(checkpoint, changes(stored, self._plan.fingerprint))
        if journal.exists():
            for decision in Journal(journal).decisions():
                if decision.verdict is not None and decision.verdict.ballots:
                    refuse_changes(journal, changes(decision.setup.get("fingerprint"), self._plan.fingerprint))

    async def conduct(self, store: Store) -> Trained:
        self._store, self._plan = store, replace(self._plan, journal=Journal(self.folder / JOURNAL), budget=None)
        for row in store.rows:
            self._count(row)
        self._restore()
        before = await self._evaluate("untrained", None, self._held_out)
        reserve = {name: RESERVE * sum(row["charged"][name] for row in before) for name in self._charged}
        ending = await self._learn(reserve) if len(before) == len(self._held_out) else "budget"
        after = await self._evaluate("trained", self._policy(), self._held_out) if self._curve else []
        ending = "budget" if self._curve and len(after) < len(self._held_out) else ending
        # It comes last, so that it never takes a budget away from the training. A worker's seats are out of reach.
        is_wanted = self._training.baseline and self._plan.keywords["temporal"] is None
        baseline = await self._baseline() if is_wanted and after and ending != "budget" else None
        trained = Trained(ending, self._episodes, len(self._held_out), self._curve, before, after, self._charged)
        return replace(trained, baseline=baseline, shortage=self._shortage if ending == "budget" else "")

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
        return FixedTemperature(best, rows) if len(rows) == len(self._held_out) else FixedTemperature(None, [])

    def _policy(self) -> Policy:
        return exported(self._learner, self._manifest, self._training.embedder)

    async def _evaluate(self, stage: str, sampling: Sampling, examples: Sequence[Example]) -> list[Row]:
        rows = []
        async for _, _, row in self._decide(stage, sampling, examples, {}):
            rows.append(row)
            self._progress(len(rows), len(examples), stage)
        return rows

    async def _learn(self, reserve: Mapping[str, float]) -> str:
        training, size = self._training, len(self._taught)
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
            if episode := episode_of(policy, example.text, outcome.details, self._keys[example.id], rounds):
                self._learner.remember(episode)
                rewards.append((episode.rewards[episode.live > 0] @ torch.tensor(REWARD_WEIGHTS)).mean().item())
                commitment = outcome.details["passes"][-1]["commitment"]
                changed.append(commitment is None or commitment != self._commitments.get(example.id))
                self._commitments[example.id] = commitment
        if steps := [self._learner.update() for _ in rewards]:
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
        batch = Batch(plan, concurrency=self._training.batch, budget=self._left(reserve), retry=is_outage)
        waiting, starved = iter(examples), False
        async with aclosing(batch.run_all(items)) as finished:
            async for taken in finished:
                example, outcome = next(waiting), taken.outcome()
                cut = isinstance(outcome, Undecided) and outcome.reason == "budget"
                row = self._row(stage, example, outcome, cut or is_outage(verdict_of(outcome)))
                self._shortage = what_was_short(verdict_of(outcome)) or self._shortage
                require_ballots(outcome)
                if not (starved := starved or cut):
                    yield example, outcome, row

    def _row(self, stage: str, example: Example, outcome: Outcome[Any], cut: bool) -> Row:
        """Lists a decision in runs.jsonl, once, and charges it to the budget."""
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
        if outcome.id not in self._listed and outcome.usage.calls:
            self._store.add(row)
            self._count(row)
        return row

    def _count(self, row: Row) -> None:
        if not row["cut"]:
            self._listed.add(row["id"])
        for name in self._charged:
            self._charged[name] += row["charged"][name]

    def _left(self, reserve: Mapping[str, float]) -> Budget | None:
        left: dict[str, Any] = {}
        for name, total in asdict(self._budget).items():
            if total is not None:
                amount = max(0.0, total - self._charged[name] - reserve.get(name, 0))
                left[name] = amount if name == "dollars" else int(amount)
        return Budget(**left) if left else None

    def _save(self) -> None:
        if not self._curve:
            return
        state = {
            "version": FORMAT_VERSION,
            "learner": self._learner.state(),
            "early_stop": asdict(self._early_stop),
            "progress": json.dumps([self._episodes, self._curve, self._commitments]),
            "fingerprint": json.dumps(self._plan.fingerprint),
        }
        torch.save(state, content := io.BytesIO())  # Given a file, torch would hide why a write fails.
        self._policy().save(self.folder, made_from=self._store.sources)
        write_file(self.folder / CHECKPOINT, content.getvalue(), self._store.sources)

    def _restore(self) -> None:
        path = self.folder / CHECKPOINT
        if not path.exists():
            return
        state = _read_checkpoint(path)
        with _blaming_damage(path):
            self._learner.load(state["learner"])
            self._early_stop = EarlyStop(**state["early_stop"])
            self._episodes, self._curve, self._commitments = json.loads(state["progress"])


def _read_checkpoint(path: Path) -> dict[str, Any]:
    with _blaming_damage(path):
        state: dict[str, Any] = torch.load(path, weights_only=True)
        if state["version"] <= FORMAT_VERSION:
            return state
    raise ValueError(f"{path} has version {state['version']}, and this release reads {FORMAT_VERSION}. Upgrade it.")


@contextmanager
def _blaming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch raises many kinds, depending on where the damage is.
        raise ValueError(
            f"{path} is damaged, or is not this run's. Move it away, and training is repeated from the journal."
        ) from error
