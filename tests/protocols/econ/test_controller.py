"""The controller's networks and losses, and the game that measures them."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from consensus.experiments.equilibrium import signal_learning
from consensus.experiments.equilibrium.signal_game import HISTORIES, SignalGame
from consensus.protocols.econ.episodes import exported
from consensus.protocols.econ.learner import Design, EarlyStop, Episodes, Learner, RewardWeights
from consensus.protocols.econ.networks import Team
from consensus.protocols.econ.policy import Manifest, hashed

torch.set_num_threads(1)
seeds = st.integers(0, 2**31)
quick = settings(max_examples=25, derandomize=True, deadline=None)


def scramble(module, seed, scale):
    torch.manual_seed(seed)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=scale)


@quick
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), seeds, st.sampled_from([0.1, 1.0, 3.0]))
def test_the_mixer_is_monotone(clusters, seed, scale):
    team, size = Team(clusters, 8, 2).double(), sum(clusters)
    scramble(team, seed, scale)
    values, beliefs, actions = (torch.randn(size, 4, 2, *tail).double() for tail in ((), (8,), (2,)))
    total, _ = team(values.requires_grad_(), beliefs, actions)
    (slopes,) = torch.autograd.grad(total.sum(), values)
    assert (slopes >= 0).all()
    assert torch.allclose(slopes.sum(0), torch.ones_like(total))  # Padding takes no share.
    assert (team(values + 9 * torch.rand_like(values), beliefs, actions)[0] >= total).all()


@quick
@given(st.integers(1, 5), st.integers(1, 4), seeds, st.sampled_from([0.1, 1.0]))
def test_numpy_inference_matches_torch(executors, rounds, seed, scale):
    manifest = Manifest(executors=executors, width=8, features=3)
    learner = Learner(Design(clusters=(executors,), observed=manifest.observed, committed=3, width=8, mixer=False), 0)
    scramble(learner.online, seed, scale)
    seen = torch.randn(1, rounds, executors, manifest.observed)
    assert np.allclose(exported(learner, manifest).act(seen[0].numpy()), learner.act(seen)[0, -1], atol=1e-4)


def test_hashed_features_never_change():
    """Stored weights depend on them."""
    features = hashed("Refund the REFUND")
    assert {int(place): round(features[place], 3) for place in features.nonzero()[0]} == {12: -0.894, 19: -0.447}


def small(**changes):
    return Learner(Design(clusters=(2,), observed=3, committed=2, width=8, batch=4, buffer=6, **changes), 0)


def episodes(seed=0):
    torch.manual_seed(seed)
    live = torch.tensor([[1.0, 1.0], [1.0, 0.0]] * 2)
    return Episodes(torch.rand(4, 2, 2, 3), torch.rand(4, 2, 2, 2), torch.rand(4, 2, 2, 3), torch.rand(4, 2, 2), live)


def moved_by(learner, loss):
    learner.online.zero_grad()
    learner.losses(episodes())[loss].backward()
    return {name.rpartition(".")[0] for name, p in learner.online.named_parameters() if p.grad is not None}


def test_only_the_actor_loss_moves_the_action_and_it_moves_nothing_else():
    learner = small()
    assert moved_by(learner, "actor") == {"actors.head"}
    for loss in ("local", "global", "alignment", "consistency"):
        assert "actors.embed" in (moved := moved_by(learner, loss))
        assert "actors.head" not in moved


def test_rounds_that_were_not_played_count_for_nothing():
    learner, batch = small(), episodes()
    before = learner.losses(batch)
    for field in batch[:4]:
        field[1, 1] = 5
    assert learner.losses(batch) == before


def test_nothing_is_bootstrapped_after_the_last_round():
    learner, batch = small(), episodes()
    single = batch._replace(live=torch.tensor([[1.0, 0.0]] * 4))
    before = [learner.losses(played)["local"] for played in (single, batch)]
    scramble(learner.target, 1, 1.0)
    assert learner.losses(single)["local"] == before[0]
    assert learner.losses(batch)["local"] != before[1]


def test_a_loaded_learner_continues_exactly():
    first, second = small(), small()
    for seed in range(2):  # Past the end of the buffer.
        first.remember(episodes(seed))
        first.update()
    second.load(copy.deepcopy(first.state()))
    for learner in (first, second):
        learner.remember(episodes(2))
    assert [first.update(), first.update()] == [second.update(), second.update()]


@pytest.mark.parametrize("dynamic", [False, True])
def test_reward_weights_move_only_when_asked(dynamic):
    learner = small(dynamic_rewards=dynamic)
    learner.remember(episodes())
    learner.update()
    assert torch.allclose(learner.reward_weights(), torch.tensor([0.4, 0.4, 0.2])) != dynamic


def test_the_task_weight_has_a_floor():
    weights = RewardWeights()
    weights.logits.data = torch.tensor([99.0, -99.0, 0.0])
    assert weights().tolist() == pytest.approx([0.7, 0.3, 0.0])


@pytest.mark.parametrize("upset", [{"commitment_change": 0.02}, {"reward": 0.6}, {"loss": 1.001}])
def test_early_stopping_needs_five_calm_checks_running(upset):
    stop, calm = EarlyStop(loss=1.0), {"commitment_change": 0.0, "reward": 0.8, "loss": 1.0}
    for check in [calm] * 4 + [calm | upset] + [calm] * 4:
        stop.check(**check)
        assert not stop.reached
    for _ in range(2):
        stop.check(**calm)
    assert stop.reached


def test_the_solver_gives_the_known_equilibrium():
    game = SignalGame(3)
    profile = game.equilibrium()
    first = {signal: profile[(HISTORIES[:, :2] == [3, signal]).all(1)][0, 0, :, 0] for signal in (3, 0)}
    assert first[3] == pytest.approx([0.7955, 0.7155, 0.6315], abs=5e-5)
    assert first[0] == pytest.approx([0.3300, 0.4645, 0.5672], abs=5e-5)
    assert game.exploitability(profile) < 1e-20
    baselines = [SignalGame(agents).baseline for agents in (3, 6, 9, 12)]
    assert baselines == pytest.approx([0.02491, 0.02192, 0.02089, 0.02037], abs=5e-6)


def test_exploitability_is_what_a_deviator_really_gains():
    """The closed form against sampled play, which shares none of its algebra."""
    game = SignalGame(3)
    profile = game.expected_bits**2
    hidden, seen = game.deal(40_000, np.random.default_rng(0))
    pairs = ((seen[..., :4] > 0).reshape(-1, 3, 3, 2, 2) @ [2, 1]).astype(int)
    histories = 64 * pairs[:, 0, :, 0] + np.einsum("eta,t->ea", pairs[..., 1], [16, 4, 1])

    def paid(profile, agent):
        actions = np.stack([profile[histories[:, a], :, a] for a in range(3)], 2)
        return (game.rewards(hidden, actions) @ [0.4, 0.4, 0.2])[:, :, agent].mean()

    best = game.best_response(profile)
    gains = [paid(np.where(np.arange(3)[:, None] == a, best, profile), a) - paid(profile, a) for a in range(3)]
    assert np.mean(gains) == pytest.approx(game.exploitability(profile), rel=0.05)


def test_the_learner_nears_the_equilibrium():
    assert signal_learning.run("no-mixer", 3, 0, 120)["exploitability"] < 0.5


def test_regret_has_slope_one_when_nothing_is_learned():
    assert signal_learning.regret_slope([1.0] * 50) == pytest.approx(1)
