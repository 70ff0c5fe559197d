"""Learning the controller from whole episodes. The synthetic game and real agents both use this."""

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from consensus.protocols.econ.networks import Controller

DISCOUNT = 0.99
TARGET_RATE = 0.01
SIDE_LOSS_WEIGHT = 0.1
MAX_GRADIENT_NORM = 10.0
# Agreement with the commitment, task score, contribution.
REWARD_WEIGHTS = (0.4, 0.4, 0.2)
LEAST_TASK_WEIGHT = 0.3
# Centres the values near zero. It also stops a middling pass from being worth prolonging.
REWARD_SHIFT = -0.8


@dataclass(frozen=True, kw_only=True)
class Design:
    """The shape of a controller, and how it learns. `actor`, `memory` and `mixer` exist for ablations."""

    clusters: tuple[int, ...]
    observed: int
    committed: int
    width: int = 32
    batch: int = 64
    buffer: int = 4096
    learning_rate: float = 3e-3
    dynamic_rewards: bool = False
    actor: bool = True
    memory: bool = True
    mixer: bool = True


class Episodes(NamedTuple):
    """Each field starts with (episode, round). Rounds after an episode's last are zero, and not `live`."""

    observations: Tensor  # (..., executor, feature)
    actions: Tensor  # (..., executor, 2), normalised
    rewards: Tensor  # (..., executor, 3), before weighting
    commitments: Tensor  # (..., feature)
    live: Tensor


class RewardWeights(nn.Module):
    """A softmax above a floor for the task score, which starts at `REWARD_WEIGHTS`."""

    def __init__(self) -> None:
        super().__init__()
        self._floor = torch.tensor([0.0, LEAST_TASK_WEIGHT, 0.0])
        self.logits = nn.Parameter((torch.tensor(REWARD_WEIGHTS) - self._floor).log())

    def forward(self) -> Tensor:
        return self._floor + (1 - LEAST_TASK_WEIGHT) * torch.softmax(self.logits, 0)


class Learner:
    def __init__(self, design: Design, seed: int) -> None:
        self.design, self.updates = design, 0
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.online = Controller(
                design.clusters, design.observed, design.committed, design.width,
                memory=design.memory, mixer=design.mixer,
            )  # fmt: skip
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.reward_weights = RewardWeights()
        self.generator = torch.Generator().manual_seed(seed)
        self._followed = list(self.target.parameters()), list(self.online.parameters())
        self._trained = [*self.online.parameters(), *self.reward_weights.parameters()]
        self._optimiser = torch.optim.Adam(self._trained, fused=True)
        self._replay: Episodes | None = None
        self._seen = 0

    @property
    def noise(self) -> float:
        """The standard deviation with which to explore, on the normalised action."""
        return 0.3 * min(1.0, math.pow(100 / (self.updates + 1), 0.25))

    @torch.no_grad()
    def act(self, observations: Tensor, *, explore: bool = False) -> Tensor:
        """Actions for observations that do not depend on them, both laid out like `Episodes`."""
        actors = self.online.actors
        actions = actors.act(actors.beliefs(observations.movedim(2, 0))).movedim(0, 2)
        if not explore:
            return actions
        return (actions + self.noise * torch.randn(actions.shape, generator=self.generator)).clamp(0, 1)

    def remember(self, episodes: Episodes) -> None:
        size = self.design.buffer
        if self._replay is None:
            self._replay = Episodes(*(field.new_zeros(size, *field.shape[1:]) for field in episodes))
        places = torch.arange(self._seen, self._seen + len(episodes.live))
        for stored, field in zip(self._replay, episodes, strict=True):
            stored[places[-size:] % size] = field[-size:]
        self._seen += len(places)

    def update(self) -> dict[str, float]:
        """One gradient step on a sample of the remembered episodes. Returns each loss."""
        if self._replay is None:
            raise ValueError("There is nothing to learn from yet. Call remember first.")
        design = self.design
        picked = torch.randint(min(self._seen, design.buffer), (design.batch,), generator=self.generator)
        losses = self.losses(Episodes(*(field[picked] for field in self._replay)))
        self.updates += 1
        self._optimiser.param_groups[0]["lr"] = design.learning_rate * min(1.0, math.sqrt(100 / self.updates))
        self._optimiser.zero_grad()
        torch.autograd.backward(torch.stack(list(losses.values())).sum())
        nn.utils.clip_grad_norm_(self._trained, MAX_GRADIENT_NORM, foreach=True)
        self._optimiser.step()
        get_ema_multi_avg_fn(1 - TARGET_RATE)(*self._followed, None)  # type: ignore[no-untyped-call]
        return {name: loss.item() for name, loss in losses.items()}

    def losses(self, batch: Episodes) -> dict[str, Tensor]:
        online, live = self.online, batch.live
        observations, actions, parts = (x.movedim(2, 0) for x in (batch.observations, batch.actions, batch.rewards))
        weighted = parts @ self.reward_weights() + REWARD_SHIFT
        rewards = weighted.detach()

        def mean(x: Tensor) -> Tensor:
            """Summed over executors, and averaged over the rounds that were played."""
            return (x * live).sum() / live.sum()

        def td(value: Tensor, reward: Tensor, later: Tensor) -> Tensor:
            ahead = nn.functional.pad(later * live[:, 1:], (0, 1))  # Nothing follows the last round.
            return mean((value - reward - DISCOUNT * ahead) ** 2)

        later, later_total = self._later(observations)
        beliefs = online.actors.beliefs(observations)
        values = online.values(beliefs, actions)
        losses = {"local": td(values, rewards, later)}
        if online.team is not None:
            total, features = online.team(values, beliefs, actions)
            similarity = nn.functional.cosine_similarity(features, batch.commitments[None], dim=-1)
            committed = batch.commitments.any(-1)
            losses["global"] = td(total, rewards.mean(0), later_total)
            losses["alignment"] = SIDE_LOSS_WEIGHT * mean(committed * (1 - similarity) ** 2)
            losses["consistency"] = SIDE_LOSS_WEIGHT * mean((values - total) ** 2)
            if self.design.dynamic_rewards:
                losses["reward_weights"] = mean((weighted.mean(0) - total.detach()) ** 2)
        if self.design.actor:
            held = beliefs.detach()
            losses["actor"] = -mean(online.values(held, online.actors.act(held), frozen=True))
        return losses

    @torch.no_grad()
    def _later(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The target networks' Q_i and Q_tot from the second round on, for the target policy's actions."""
        target = self.target
        if observations.shape[2] == 1:
            nothing = observations[:, :, 1:, 0]
            return nothing, nothing[0]
        beliefs = target.actors.beliefs(observations)[:, :, 1:]
        actions = target.actors.act(beliefs)
        values = target.values(beliefs, actions)
        return values, values.mean(0) if target.team is None else target.team(values, beliefs, actions)[0]

    def state(self) -> dict[str, Any]:
        """Tensors and plain data, from which `load` continues exactly."""
        return {
            **{name: part.state_dict() for name, part in self._parts().items()},
            "generator": self.generator.get_state(),
            "replay": self._replay and [field[: self._seen].clone() for field in self._replay],
            "seen": self._seen,
            "updates": self.updates,
        }

    def load(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.generator.set_state(state["generator"])
        self._replay, self._seen = None, 0
        if state["replay"]:
            self.remember(Episodes(*state["replay"]))
        self._seen, self.updates = state["seen"], state["updates"]

    def _parts(self) -> dict[str, Any]:
        return {
            "online": self.online,
            "target": self.target,
            "reward_weights": self.reward_weights,
            "optimiser": self._optimiser,
        }


@dataclass
class EarlyStop:
    """Training may stop once five checks running find a steady commitment, a good reward and a steady loss."""

    calm: int = 0
    loss: float = math.inf

    def check(self, *, commitment_change: float, reward: float, loss: float) -> None:
        steady = commitment_change <= 0.01 and reward >= 0.7 and abs(loss - self.loss) <= 1e-4
        self.calm, self.loss = self.calm + 1 if steady else 0, loss

    @property
    def reached(self) -> bool:
        return self.calm >= 5
