"""The arithmetic that S2 rests on: exactly the safe settings are accepted, and a refusal's cure is safe too."""

import itertools
import re

import pytest

from consensus import Adaptive, Calibrated, Lottery, Median, Plurality, Quorum
from consensus.machine import Settings
from support.paths import FIXTURES


def is_safe(n, quorum, f):
    return n < 2 * quorum and 0 <= f < quorum <= n - f


def of(n, rule=None, **keywords):
    return Settings.of([f"s{place}" for place in range(n)], rule or Quorum(), **keywords)


@pytest.mark.parametrize("n", range(1, 10))
def test_exactly_the_safe_quorums_are_accepted(n):
    for quorum, f in itertools.product(range(1, n + 2), range(n + 1)):
        if is_safe(n, quorum, f):
            assert of(n, quorum=quorum, tolerate=f).enough == n - f
            continue
        with pytest.raises(ValueError, match=f"quorum={quorum}") as refused:
            of(n, quorum=quorum, tolerate=f)
        said = str(refused.value)
        assert ("never be reached" in said) == (quorum > n)
        assert ("two values" in said) == (2 * quorum <= n)
        assert ("form a quorum alone" in said) == (is_safe(n, quorum, 0) and f >= quorum)
        assert ("block every quorum" in said) == (is_safe(n, quorum, 0) and f < quorum)
        kept = f if is_safe(n, quorum, 0) else 0
        if safe := [other for other in range(n + 1) if is_safe(n, other, kept)]:
            assert f"a quorum from {safe[0]} to {safe[-1]}." in said
        else:
            assert f"at least {next(m for m in itertools.count() if is_safe(m, m // 2 + 1, f))} seats" in said
        for most in map(int, re.findall(r"Use tolerate=(\d+) or less", said)):
            assert is_safe(n, quorum, most)
            assert not is_safe(n, quorum, most + 1)


@pytest.mark.parametrize("n", range(1, 10))
def test_the_defaults_withstand_as_many_liars_as_is_safe(n):
    settings = of(n)
    assert is_safe(n, settings.quorum, settings.tolerate)
    assert not any(is_safe(n, quorum, settings.tolerate + 1) for quorum in range(n + 1))
    assert not is_safe(n, settings.quorum - 1, 0)
    rest = (settings.rounds, settings.stable, settings.retries, settings.seed)
    assert (*rest, settings.staged, settings.wait_for_all, settings.estimate) == (1, 1, 1, 0, False, False, False)


@pytest.mark.parametrize(
    ("name", "least"), {"quorum": 1, "tolerate": 0, "rounds": 1, "stable": 1, "retries": 0, "seed": 0}.items()
)
def test_counts_are_whole_numbers(name, least):
    assert getattr(of(1, **{name: least}), name) == least
    for wrong in (least - 1, True, 1.0, "1"):
        with pytest.raises(ValueError, match=f"^{name} must be a whole number from {least} up"):
            of(1, **{name: wrong})


PROFILE = Calibrated(FIXTURES / "profile-v1.json")


@pytest.mark.parametrize("rule", [Plurality(), Adaptive(), PROFILE])
def test_a_rule_that_decides_on_few_ballots_needs_to_know_how_many_lie(rule):
    with pytest.raises(ValueError, match=f"{type(rule).__name__} can decide on .* from 0 to 1"):
        of(3, rule)


@pytest.mark.parametrize("rule", [Lottery(), Adaptive(), PROFILE])
def test_a_rule_of_sealed_ballots_takes_one_round(rule):
    assert Settings.of(["weak", "strong", "fair"], rule, tolerate=0).rounds == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: of(0), "at least one seat"),
        (lambda: of(3, rounds=2, stable=3), "stable=3 cannot be met"),
        (lambda: of(3, Median()), "Median needs numbers"),
        (lambda: of(3, Adaptive(), tolerate=0, rounds=2), "takes one round"),
        (lambda: of(3, PROFILE, tolerate=0, rounds=2), "takes one round"),
        (lambda: of(3, Adaptive(), tolerate=0, estimate=True), "cannot decide an Estimate"),
        *[(lambda wrong=wrong: Adaptive(wrong), "above 0.5 and below 1") for wrong in (0.5, 1.0, "0.9")],
    ],
)
def test_settings_that_no_guarantee_covers_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
