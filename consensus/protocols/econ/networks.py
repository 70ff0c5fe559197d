"""The controller's networks. Every executor has its own weights, stacked so that one product serves them all.

Tensors are laid out as (executor, episode, round, feature) unless a docstring says otherwise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

ACTIONS = 2
HEADS = 4


class Stacked(nn.Module):
    """One linear layer for each executor."""

    def __init__(self, executors: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(executors, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(executors, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor, frozen: bool = False) -> Tensor:
        weight, bias = (self.weight.detach(), self.bias.detach()) if frozen else (self.weight, self.bias)
        return torch.baddbmm(bias, x.flatten(1, -2), weight).view(*x.shape[:-1], -1)


class Actors(nn.Module):
    """Observations to beliefs to actions: the part that is exported. `policy.py` is its twin in numpy."""

    def __init__(self, executors: int, observed: int, width: int, memory: bool = True) -> None:
        super().__init__()
        self.memory = memory
        self.embed = Stacked(executors, observed, width)
        self.from_input = Stacked(executors, width, 3 * width)
        self.from_belief = Stacked(executors, width, 3 * width)
        self.head = Stacked(executors, width, ACTIONS)

    def beliefs(self, observations: Tensor) -> Tensor:
        """A GRU over the rounds, from a zero belief."""
        embedded = torch.tanh(self.embed(observations))
        belief = blank = torch.zeros_like(embedded[:, :, 0])
        beliefs = []
        for seen in self.from_input(embedded).unbind(2):
            before = belief if self.memory else blank
            reset, keep, new = seen.chunk(3, -1)
            held_reset, held_keep, held_new = self.from_belief(before).chunk(3, -1)
            candidate = torch.tanh(new + torch.sigmoid(reset + held_reset) * held_new)
            belief = torch.lerp(candidate, before, torch.sigmoid(keep + held_keep))
            beliefs.append(belief)
        return torch.stack(beliefs, 2)

    def act(self, beliefs: Tensor) -> Tensor:
        """Normalised actions, in [0, 1]."""
        return torch.sigmoid(self.head(beliefs))


class LocalValues(nn.Module):
    """Q_i, from the belief and the normalised action."""

    def __init__(self, executors: int, width: int) -> None:
        super().__init__()
        self.hidden = Stacked(executors, width + ACTIONS, 2 * width)
        self.out = Stacked(executors, 2 * width, 1)

    def forward(self, beliefs: Tensor, actions: Tensor, frozen: bool = False) -> Tensor:
        hidden = torch.relu(self.hidden(torch.cat([beliefs, 2 * actions - 1], -1), frozen))
        values: Tensor = self.out(hidden, frozen)
        return values.squeeze(-1)


class Mixed(NamedTuple):
    total: Tensor  # Q_tot
    group: Tensor  # E
    features: Tensor  # F_i


class Mixer(nn.Module):
    """The group belief and Q_tot, on (row, member, feature) tensors. The shares see no Q, so Q_tot is monotone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = nn.TransformerEncoderLayer(width, HEADS, width, dropout=0.0, batch_first=True)
        self.embed = nn.Linear(ACTIONS, width)
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.join = nn.Linear(2 * width, width)
        self.score = nn.Linear(width, 1, bias=False)
        self.baseline = nn.Linear(width, 1)

    def forward(self, values: Tensor, beliefs: Tensor, actions: Tensor, absent: Tensor | None = None) -> Mixed:
        encoded = self.encoder(beliefs, src_key_padding_mask=absent)
        acted = self.embed(2 * actions - 1)
        attended = acted + self.attention(acted, acted, acted, key_padding_mask=absent, need_weights=False)[0]
        group = masked_mean(encoded, absent)
        features = torch.tanh(self.join(torch.cat([attended, group[:, None].expand_as(attended)], -1)))
        scores = self.score(features).squeeze(-1)
        shares = torch.softmax(scores if absent is None else scores.masked_fill(absent, -torch.inf), -1)
        return Mixed((shares * values).sum(-1) + self.baseline(group).squeeze(-1), group, features)


def masked_mean(members: Tensor, absent: Tensor | None) -> Tensor:
    if absent is None:
        return members.mean(1)
    present = ~absent[..., None]
    return (members * present).sum(1) / present.sum(1)


class Team(nn.Module):
    """One mixer within each cluster and, if there are several clusters, another across them."""

    def __init__(self, clusters: Sequence[int], width: int, committed: int) -> None:
        super().__init__()
        self.within = Mixer(width)
        self.across = Mixer(width) if len(clusters) > 1 else None
        self.as_commitment = nn.Linear(width, committed)
        # Clusters are padded to one size, so that they are mixed in one batch.
        self._present = torch.arange(max(clusters)) < torch.tensor(clusters)[:, None]
        self._members = self._present.flatten().cumsum(0) - 1
        self._padded = len(set(clusters)) > 1

    def forward(self, values: Tensor, beliefs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Q_tot by (episode, round), and each F_i in the space of commitments."""
        steps = values.shape[1:]
        rows, (clusters, size) = steps.numel(), self._present.shape

        def by_cluster(x: Tensor) -> Tensor:
            return x[self._members].movedim(0, 2).reshape(rows * clusters, size, *x.shape[3:])

        absent = ~self._present.repeat(rows, 1) if self._padded else None
        actions = by_cluster(actions)
        total, group, features = self.within(by_cluster(values), by_cluster(beliefs), actions, absent)
        if self.across is not None:
            below = (total, group, masked_mean(actions, absent))
            total = self.across(*(x.unflatten(0, (rows, clusters)) for x in below)).total
        features = self.as_commitment(features).view(*steps, clusters * size, -1)[:, :, self._present.flatten()]
        return total.view(steps), features.movedim(2, 0)


class Controller(nn.Module):
    def __init__(
        self, clusters: Sequence[int], observed: int, committed: int, width: int, *, memory: bool, mixer: bool
    ) -> None:
        super().__init__()
        self.actors = Actors(sum(clusters), observed, width, memory)
        self.values = LocalValues(sum(clusters), width)
        self.team = Team(clusters, width, committed) if mixer else None
