"""A game whose equilibrium is known, so that what the controller learns can be measured exactly.

Two fair bits are hidden. All agents see one hint, and each gets a private signal in each of three rounds. They are paid
for acting near each other and near the bits. A *profile* is every agent's action after every history, as an array of
(history, round, agent, bit); a history is one hint and three signals.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ROUNDS = 3
HINT_ACCURACY = 0.6
SIGNAL_ACCURACIES = (0.9, 0.7, 0.55)
OBSERVED = 4 + ROUNDS

_PAIRS = np.array(list(product((0.0, 1.0), repeat=2)))
# Each row holds indices into _PAIRS: the hint, then the signals.
HISTORIES = np.array(list(product(range(4), repeat=1 + ROUNDS)))


def _likelihood(accuracy: float) -> Array:
    """P(seen pair | hidden pair), as (hidden, seen)."""
    per_bit: Array = np.where(_PAIRS[:, None] == _PAIRS[None], accuracy, 1 - accuracy)
    return per_bit[..., 0] * per_bit[..., 1]


def observe(hints: Array, signals: Array) -> Array:
    """What agents see, from hints by (episode, bit) and signals by (episode, round, agent, bit)."""
    shared = np.broadcast_to(hints[:, None, None], signals.shape)
    rounds = np.broadcast_to(np.eye(ROUNDS)[None, :, None], (*signals.shape[:-1], ROUNDS))
    return np.concatenate([2 * shared - 1, 2 * signals - 1, rounds], -1)


class SignalGame:
    def __init__(self, agents: int) -> None:
        if agents < 2:
            raise ValueError(f"The game needs at least 2 agents; got {agents}.")
        self.agents = agents
        self._accuracies = np.resize(SIGNAL_ACCURACIES, agents)
        self._curvature = 0.8 + 0.2 / agents**2
        hint = _likelihood(HINT_ACCURACY)[:, HISTORIES[:, 0]]
        signals = np.stack([_likelihood(accuracy)[:, HISTORIES[:, 1:]] for accuracy in self._accuracies], -1)
        self._given_hint = signals.prod(2)  # P(signals | hidden), as (hidden, history, agent).
        self._chance = (hint[..., None] * self._given_hint).mean(0)  # P(history), as (history, agent).
        evidence = hint[..., None, None] * signals.cumprod(2)
        self._posterior = evidence / evidence.sum(0)  # P(hidden | what was seen), as (hidden, history, round, agent).
        self.expected_bits: Array = np.einsum("zhta,zb->htab", self._posterior, _PAIRS)
        self.baseline = self.exploitability(np.full_like(self.expected_bits, 0.5))

    def every_observation(self) -> Array:
        signals = np.broadcast_to(_PAIRS[HISTORIES[:, 1:], None], self.expected_bits.shape)
        return observe(_PAIRS[HISTORIES[:, 0]], signals)

    def deal(self, episodes: int, random: np.random.Generator) -> tuple[Array, Array]:
        """The hidden bits by (episode, bit), and the observations."""
        hidden = random.integers(2, size=(episodes, 2)).astype(float)
        hints = np.where(random.random(hidden.shape) < HINT_ACCURACY, hidden, 1 - hidden)
        right = random.random((episodes, ROUNDS, self.agents, 2)) < self._accuracies[:, None]
        return hidden, observe(hints, np.where(right, hidden[:, None, None], 1 - hidden[:, None, None]))

    def rewards(self, hidden: Array, actions: Array) -> Array:
        """Agreement, task score and contribution, as (episode, round, agent, 3)."""
        total = actions.sum(2, keepdims=True)
        bits = hidden[:, None, None]
        gaps = (actions - (total - actions) / (self.agents - 1), actions - bits, total / self.agents - bits)
        return np.stack(np.broadcast_arrays(*(1 - (gap**2).mean(-1) for gap in gaps)), -1)

    def best_response(self, profile: Array) -> Array:
        n = self.agents
        # Given the hidden bits and the hint, the others' signals are independent of one's own.
        by_hint = self._given_hint.reshape(4, 4, -1, n), profile.reshape(4, -1, ROUNDS, n, 2)
        means = np.einsum("zpsa,pstab->zptab", *by_hint)
        others = (means.sum(3, keepdims=True) - means) / (n - 1)
        expected_others = (self._posterior[..., None] * others[:, HISTORIES[:, 0]]).sum(0)
        pull = (0.4 + 0.2 / n) * self.expected_bits + (0.4 - 0.2 * (n - 1) / n**2) * expected_others
        return np.asarray(pull / self._curvature)

    def equilibrium(self) -> Array:
        """The best response shrinks distances by half or more, so 60 steps reach floating-point precision."""
        profile = self.expected_bits
        for _ in range(60):
            profile = self.best_response(profile)
        return profile

    def exploitability(self, profile: Array) -> float:
        """What an agent would gain in a round by switching to its best response, on average."""
        return self._curvature * float(self._expected((profile - self.best_response(profile)) ** 2).mean())

    def shuffled_exploitability(self, profile: Array) -> float:
        """The same, when each agent acts on the belief of an unrelated episode."""
        mean = np.broadcast_to(self._expected(profile), profile.shape)
        return self.exploitability(mean) + self._curvature * float(self._expected((profile - mean) ** 2).mean())

    def _expected(self, by_history: Array) -> Array:
        return np.asarray(np.einsum("ha,htab->tab", self._chance, by_history))
