"""Between a learner and a council: its networks as a policy, and an outcome as an episode."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from consensus.protocols.econ.learner import Episodes, Learner
from consensus.protocols.econ.policy import Embedder, Manifest, Policy


def exported(learner: Learner, manifest: Manifest, embedder: Embedder | None = None) -> Policy:
    weights = {name: tensor.numpy().copy() for name, tensor in learner.online.actors.state_dict().items()}
    return Policy(manifest, weights, embedder)


def episode_of(policy: Policy, question: str, record: Mapping[str, Any], gold: str, rounds: int) -> Episodes | None:
    """A batch of one, padded to `rounds`. The right answer enters the rewards, and nothing else.

    There is none if the controller did not get to act.
    """
    passes = record["passes"]
    executors = [list(played["executors"].values()) for played in passes]
    if not passes or any(seat["action"] is None for seats in executors for seat in seats):
        return None
    committed = [played["commitment"] for played in passes]
    rewards = [
        [[key is not None and seat["key"] == key, seat["key"] == gold, seat["score"] or 0.0] for seat in seats]
        for key, seats in zip(committed, executors, strict=True)
    ]
    fields = (
        policy.observe(question, record)[:-1],
        [[policy.normalised(seat["action"]) for seat in seats] for seats in executors],
        rewards,
        [np.zeros(policy.manifest.features) if key is None else policy.features(key) for key in committed],
        np.ones(len(passes)),
    )

    def padded(field: Any) -> torch.Tensor:
        played = torch.tensor(np.array(field), dtype=torch.float32)
        return torch.cat([played, played.new_zeros(rounds - len(passes), *played.shape[1:])])[None]

    return Episodes(*map(padded, fields))
