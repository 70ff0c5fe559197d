"""How near the controller comes to a known equilibrium, and what each of its parts is worth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from consensus.experiments.equilibrium import signal_learning
from consensus.experiments.harness import Experiment, Mean, Row, Summary
from consensus.experiments.summary import grouped_by
from consensus.report import Block, Heading, Plot, Series


@dataclass
class Equilibrium(Experiment):
    agents: Sequence[int]
    variants: Sequence[str]
    seeds: Sequence[int]
    updates: int = 1000

    name = "equilibrium"
    title = "Learning an equilibrium"
    by = ("variant", "agents")
    measures = (Mean("exploitability"), Mean("regret_slope"), Mean("cpu_seconds"))

    def settings(self) -> Mapping[str, Any]:
        return {"updates": self.updates}

    def trials(self) -> Iterator[Row]:
        for seed in self.seeds:
            for agents in self.agents:
                for variant in self.variants:
                    yield {"variant": variant, "agents": agents, "seed": seed}

    def run(self, trial: Row) -> Row:
        return signal_learning.run(trial["variant"], trial["agents"], trial["seed"], self.updates)

    def introduction(self) -> Sequence[str]:
        return [
            "ECON's controller plays a synthetic game of hidden bits and noisy signals. No language model takes part, "
            "so nothing here says how accurate one would be.",
            "Exploitability is what an agent would gain by switching to its best response. It is computed exactly, "
            "over every history, and is relative: 0 is the equilibrium, and 1 is always playing 0.5. Regret is its sum "
            "over the updates. The slope is fitted on log-log axes to the last nine tenths of a run, and is 1 when "
            "nothing is learned.",
        ]

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        blocks: list[Block | str] = []
        for agents, runs in grouped_by(rows, "agents").items():
            convergence, regret = [], []
            for variant, seeds in grouped_by(runs, "variant").items():
                curve = np.mean([row["curve"] for row in seeds], 0).tolist()
                updates, summed = signal_learning.cumulative_regret(curve)
                convergence.append(Series(variant, list(zip([0, *updates.tolist()], curve, strict=True))))
                regret.append(Series(variant, list(zip(updates.tolist(), summed.tolist(), strict=True))))
            blocks += [
                Heading(f"{agents} agents"),
                "Each line is the mean over the seeds.",
                Plot(
                    f"Convergence of {agents} agents", convergence, x="updates", y="relative exploitability", log_y=True
                ),
                Plot(f"Regret of {agents} agents", regret, x="updates", y="cumulative regret", log_x=True, log_y=True),
            ]
        return blocks
