"""The two rules on the bare machine, against naive twins, with scripted ballots."""

import itertools
import random
from collections import Counter

import pytest
from scipy.stats import beta

from consensus.machine.budget import Limits
from consensus.machine.consent import with_consent
from consensus.machine.effects import Ask
from consensus.machine.events import Failed, Voted
from consensus.machine.machine import Machine
from consensus.machine.rules import Median, Plurality, Quorum
from consensus.machine.settings import Consent, Settings
from consensus.machine.verdict import Winner
from consensus.machine.vote import Vote
from consensus.rules.adaptive.script import Adaptive, chance_of_mode
from consensus.rules.calibrated.script import Weighted
from consensus.rules.ladder.script import Ladder


def play(rule, keys, *, tolerate=0, staged=True, pick=lambda count: 0, **settings):
    """Seat i votes keys[i], such as "a" or "5 mg", or fails on "-". Gives the result, and the seats of each wave."""
    seats = [str(place) for place in range(len(keys))]
    settings = Settings.of(seats, rule, tolerate=tolerate, staged=staged, retries=0, **settings)
    script = with_consent(Vote(settings, 0).script(), settings)
    machine = Machine(script, Limits(timeout=1, deadline=9), retries=0, seed=0)
    effects, open_calls, waves = machine.start(), [], []
    while machine.verdict is None:
        asked = [effect.call for effect in effects if isinstance(effect, Ask)]
        waves += [[int(call.seat) for call in asked]] if asked else []
        open_calls += asked
        call = open_calls.pop(pick(len(open_calls)))
        key, _, unit = keys[int(call.seat)].partition(" ")
        effects = machine.handle(Failed(call, "error") if key == "-" else Voted(call, key, f'"{key}"', unit=unit))
    result = machine.verdict.result
    return result.key if isinstance(result, Winner) else result, waves


def weighted(*weights, lead=None):
    return Weighted({str(place): w for place, w in enumerate(weights)}, None if lead is None else [lead] * len(weights))


def naive_weighted(weights, keys, tolerate, lead):
    counts = Counter(key for key in keys if key != "-")
    scores = {key: sum(w for w, voted in zip(weights, keys, strict=True) if voted == key) for key in counts}
    backed = [key for key in counts if counts[key] > tolerate]
    for key in backed:
        ahead = scores[key] - max((scores[other] for other in counts if other != key), default=0)
        if all(scores[key] > scores[other] for other in backed if other != key) and (lead is None or ahead >= lead):
            return key
    return "too_few_ballots" if counts.total() <= tolerate else "split" if lead is None else "low_confidence"


def test_a_strong_seat_decides_alone_only_at_tolerate_0():
    assert play(weighted(1, 9, 2), "bab") == ("a", [[1]])
    assert play(weighted(1, 9, 2), "bab", tolerate=1) == ("b", [[1, 2], [0]])


def test_seats_are_asked_heaviest_first_and_together():
    assert play(weighted(2, 3, 4, 2, 1), "aaaaa") == ("a", [[2, 1]])
    assert play(weighted(2, 3, 4, 2, 1), "abaaa") == ("a", [[2, 1], [0, 3]])


def test_a_tie_is_undecided_and_seats_of_no_weight_are_not_asked_to_break_it():
    assert play(weighted(5, 5, 0), "aba") == ("split", [[0, 1]])


def test_a_lead_that_is_out_of_reach_ends_the_round():
    assert play(weighted(5, 5, 1, 1, lead=6), "abaa") == ("low_confidence", [[0, 1]])


def test_s2_s5_weighted_matches_its_twin_whatever_the_staging_and_arrival():
    draw = random.Random(0)
    for _ in range(4000):
        n = draw.randint(1, 7)
        weights, keys = draw.choices([0, 0, 1, 2, 3, 5, 9], k=n), draw.choices("aaabbcd-", k=n)
        tolerate, lead = draw.randrange((n + 1) // 2), draw.choice([None, None, -3, 0, 1, 4, 8])
        rule, staged = weighted(*weights, lead=lead), draw.random() < 0.5
        result, _ = play(rule, keys, tolerate=tolerate, staged=staged, pick=draw.randrange)
        assert result == naive_weighted(weights, keys, tolerate, lead), (weights, keys, tolerate, lead)


@pytest.mark.parametrize(
    ("weights", "scores", "due"),
    [
        ((8, 1), ("7 kg", "5 g"), "7"),  # However the light seat's were converted, it would not move the median.
        ((8, 1, 1), ("7 kg", "5 g", "5 g"), "7"),
        ((3, 3, 1), ("7 kg", "5 kg", "6 g"), "split"),
        ((2, 2), ("7 kg", "7 g"), "split"),
    ],
)
def test_scores_in_other_units_split_a_weighted_median_only_if_they_could_move_it(weights, scores, due):
    assert play(weighted(*weights), scores, estimate=True, wait_for_all=True, staged=False)[0] == due
    assert play(weighted(*weights), scores, estimate=True)[0] == due


def test_a_strong_seat_gives_a_score_alone():
    assert play(weighted(1, 9, 2), ("5 g", "7 kg", "5"), estimate=True) == ("7", [[1]])


def test_s5_a_weighted_median_with_units_is_the_same_whatever_the_staging_and_arrival():
    rng, results = random.Random(0), Counter()
    for _ in range(3000):
        seats = rng.randint(1, 6)
        rule = weighted(*rng.choices((0, 1, 1, 2, 3, 8), k=seats))
        scores = rng.choices(("5", "5 g", "5 kg", "6", "6 g", "7 kg", "7 mg", "-"), k=seats)
        settings = {"estimate": True, "tolerate": rng.randint(0, (seats - 1) // 2)}
        due, _ = play(rule, scores, wait_for_all=True, staged=False, **settings)
        for staged in (True, False):
            assert play(rule, scores, staged=staged, pick=rng.randrange, **settings)[0] == due, (rule, scores, settings)
        results[due] += 1
    assert min(results[result] for result in ("5", "6", "7", "split", "too_few_ballots")) > 30


@pytest.mark.parametrize("estimate", [False, True])
@pytest.mark.parametrize("asking", [{}, {"staged": False, "wait_for_all": True}])
def test_a_veto_seat_consents_if_its_unit_has_the_most_weight(estimate, asking):
    def result(veto_seat):
        ballots = ["7 g", "7 kg", "7 kg"]
        return play(weighted(9, 1, 1), ballots, veto=Consent((veto_seat,)), estimate=estimate, **asking)[0]

    assert (result("0"), result("1")) == ("7", "vetoed")


@pytest.mark.parametrize(
    ("rule", "ballots", "veto_seats", "due"),
    [
        (Quorum(), ["5 mg", "5", "5 g"], "0", "5"),
        (Quorum(), ["5 g", "5 mg", "5", "5", "5"], "01", "vetoed"),
        (Plurality(), ["5 g", "5 mg"], "0", "vetoed"),
        (Ladder(), ["5 mg", "5 g", "5 g", "5 mg"], "0", "vetoed"),
        (Ladder(), ["5 g", "5 g", "5 mg", "5 mg", "5 mg"], "0", "5"),
        (Ladder(), ["5", "5", "5 g", "5 mg"], "3", "5"),
    ],
)
def test_veto_seats_consent_only_in_one_unit_that_the_deciding_ballots_bear_out(rule, ballots, veto_seats, due):
    assert play(rule, ballots, veto=Consent(tuple(veto_seats)))[0] == due


def test_a_veto_seats_unit_costs_no_call_where_it_is_beyond_doubt():
    veto = Consent(("0",))
    for rule in (Quorum(), Ladder(), Adaptive(), weighted(*[1] * 20)):
        assert play(rule, ["5 g"] * 20, veto=veto) == play(rule, ["5"] * 20, veto=veto)
    assert play(Quorum(), ["5 mg", "5 g", "5 g", "5 g", "5"], veto=veto) == ("vetoed", [[0, 1, 2], [3]])


@pytest.mark.parametrize("kind", ["quorum", "plurality", "median", "adaptive", "weighted", "weighted median"])
def test_s5_a_veto_with_units_is_the_same_whatever_the_staging_and_arrival(kind):
    rng, results = random.Random(0), Counter()
    for _ in range(1500):
        seats = rng.randint(2, 6)
        plain = {"quorum": Quorum(), "plurality": Plurality(), "median": Median(), "adaptive": Adaptive(0.8)}
        rule = plain.get(kind) or weighted(*rng.choices((0, 1, 1, 2, 3, 8), k=seats))
        ballots = rng.choices(("5", "5", "5 g", "5 g", "5 kg", "5 mg", "6 g", "-"), k=seats)
        settings = {
            "estimate": "median" in kind,
            "tolerate": rng.randint(0, (seats - 1) // 3),
            "veto": Consent(tuple(map(str, rng.sample(range(seats), rng.randint(1, 2))))),
            "rounds": 1,
        }
        due, _ = play(rule, ballots, wait_for_all=True, staged=False, **settings)
        for staged in (True, False):
            result, _ = play(rule, ballots, staged=staged, pick=rng.randrange, **settings)
            assert result == due, (rule, ballots, settings)
        results[due] += 1
    assert min(results["5"], results["vetoed"]) > 15


def test_staging_asks_no_seat_that_could_not_change_the_outcome():
    draw = random.Random(1)
    for _ in range(300):
        weights, keys = sorted(draw.choices(range(6), k=4), reverse=True), draw.choices("aab-", k=4)
        tolerate, (result, waves) = (f := draw.randrange(2)), play(weighted(*weights), keys, tolerate=f)
        assert result == naive_weighted(weights, keys, tolerate, None)
        before_last = sum(map(len, waves)) - 1
        endings = itertools.product("abcd-", repeat=4 - before_last)
        possible = {naive_weighted(weights, [*keys[:before_last], *end], tolerate, None) for end in endings}
        assert len(possible) > 1, (weights, keys, tolerate, result)


@pytest.mark.parametrize(("top", "second"), [(0, 0), (3, 0), (4, 0), (6, 1), (12, 9), (300, 280)])
def test_the_chance_of_the_mode_is_the_beta_tail(top, second):
    assert float(chance_of_mode(top, second)) == pytest.approx(beta.sf(0.5, top + 1, second + 1))


def test_four_equal_samples_are_enough_and_one_dissenter_takes_two_more():
    assert play(Adaptive(), "a" * 20) == ("a", [[0, 1, 2, 3]])
    assert play(Adaptive(), "ab" + "a" * 18) == ("a", [[0, 1, 2, 3], [4, 5, 6]])


def test_s5_replies_that_arrive_first_do_not_count_first():
    assert play(Adaptive(), "aaaa" + "b" * 16, staged=False, pick=lambda count: -1)[0] == "a"


def test_s2_liars_in_the_first_seats_cannot_stop_the_count():
    assert play(Adaptive(), "bbbb" + "a" * 9, tolerate=4)[0] == "a"


def naive_adaptive(keys, tolerate, confidence):
    for length in range(1, len(keys) + 1):
        counts = Counter(key for key in keys[:length] if key != "-")
        (leader, top), (_, second) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
        if top > max(second, tolerate) and (length == len(keys) or chance_of_mode(top, second) >= confidence):
            return leader
    return "split" if counts.total() > len(keys) // 2 else "too_few_ballots"


def test_s5_adaptive_matches_its_twin_whatever_the_staging_and_arrival():
    draw = random.Random(2)
    for _ in range(1500):
        keys, confidence = draw.choices("aaabbc-", k=draw.randint(1, 14)), draw.choice([0.7, 0.85, 0.95])
        tolerate, staged = draw.randrange((len(keys) + 1) // 2), draw.random() < 0.5
        result, _ = play(Adaptive(confidence), keys, tolerate=tolerate, staged=staged, pick=draw.randrange)
        assert result == naive_adaptive(keys, tolerate, confidence), (keys, tolerate, confidence)


@pytest.mark.parametrize("rule", [Adaptive(), weighted(1, 1, 1)])
def test_the_caller_states_tolerate_and_gets_one_round(rule):
    with pytest.raises(ValueError, match="state how many seats may lie"):
        Settings.of("012", rule)
    with pytest.raises(ValueError, match="one round"):
        Settings.of("012", rule, tolerate=0, rounds=2)


@pytest.mark.parametrize("confidence", [95, 1.0, 0.5, float("nan"), "0.95"])
def test_a_confidence_that_is_no_share_is_refused(confidence):
    with pytest.raises(ValueError, match=r"such as 0\.95"):
        Adaptive(confidence)
