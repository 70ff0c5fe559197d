"""Whether `max_error` keeps its promise. Usage: python benchmarks/calibration.py [--data DIR]

Scripted seats have known error rates, so the true error of each calibrated rule is summed exactly over every
combination of ballots. With --data, it also calibrates on each whole file of recorded replies.
"""

import argparse
import asyncio
import itertools
import math
import random
import sys

from scipy.stats import binom

from consensus import Calibrated, Choice, Council
from consensus.experiments.recorded.recordings import files_in, read_recording, reciters
from consensus.rules.calibrated.bound import RISK, certified

LABELS = ["a", "b", "c"]
SEATS = ["ann", "bob", "cy", "dee"]
# Each seat's accuracy on easy and on hard questions. The hard ones make the seats err together.
ACCURACY = {"easy": (0.97, 0.9, 0.85, 0.7), "hard": (0.6, 0.55, 0.4, 0.35)}
SHARE = {"easy": 0.7, "hard": 0.3}
BOUNDS = (0.05, 0.08, 0.1, 0.125)  # Deciding everything errs on about 13%, so the last is a near miss.


def chance(ballots):
    """Of these ballots, when "a" is right."""
    return sum(
        share * math.prod(p if key == "a" else (1 - p) / 2 for p, key in zip(ACCURACY[kind], ballots, strict=True))
        for kind, share in SHARE.items()
    )


COMBINATIONS = [dict(zip(SEATS, ballots, strict=True)) for ballots in itertools.product(LABELS, repeat=len(SEATS))]
CHANCES = [chance(ballots.values()) for ballots in COMBINATIONS]


async def true_rates(rule, tolerate):
    council = Council(reciters(SEATS), answer=Choice(LABELS), rule=rule, tolerate=tolerate, staged=True)
    decided = wrong = 0.0
    for ballots, weight in zip(COMBINATIONS, CHANCES, strict=True):
        outcome = await council.decide("?", context=ballots)
        decided += weight * outcome.decided
        wrong += weight * (outcome.decided and outcome.value != "a")
    return decided, wrong / decided


async def scripted(calibrations, examples):
    council = Council(reciters(SEATS), answer=Choice(LABELS))
    results = {(bound, tolerate): [] for bound in BOUNDS for tolerate in (0, 1)}
    for seed in range(calibrations):
        drawn = random.Random(seed).choices(COMBINATIONS, CHANCES, k=examples)
        profile = await council.calibrate((f"{seed}/{n}", "a", {"context": each}) for n, each in enumerate(drawn))
        for (bound, tolerate), rates in results.items():
            if certified(profile.certificate.trials[tolerate], bound):
                rates.append(await true_rates(Calibrated(profile, max_error=bound), tolerate))
    print(f"{calibrations} calibrations of {len(SEATS)} scripted seats, on {examples} examples each")
    for (bound, tolerate), rates in results.items():
        over = sum(error > bound for _, error in rates)
        coverage = sum(decided for decided, _ in rates) / max(1, len(rates))
        print(f"max_error={bound} tolerate={tolerate}: {len(rates)} certified, {over} over, {coverage:.1%} decided")
    most = max(sum(error > bound for _, error in rates) for (bound, _), rates in results.items())
    return most <= binom.ppf(0.99, calibrations, RISK)


async def recorded(folder):
    for name, path in files_in(folder).items():
        recording = read_recording(path)
        if not recording.samples:
            council = Council(reciters(recording.seats), answer=recording.answer, retries=0)
            certificate = (await council.calibrate((q.arguments(), q.gold) for q in recording.questions)).certificate
            for bound in (0.05, 0.1, 0.15):
                trials = [certified(certificate.trials[tolerate], bound) for tolerate in (0, 1)]
                shares = [f"{t.decided / certificate.examples:.1%}" if t else "nothing" for t in trials]
                print(f"{name}, max_error={bound}: decides {shares[0]}, and {shares[1]} with tolerate=1")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibrations", type=int, default=200)
    parser.add_argument("--examples", type=int, default=400)
    parser.add_argument("--data", help="A folder of recorded replies.")
    arguments = parser.parse_args()
    if arguments.data:
        asyncio.run(recorded(arguments.data))
    sys.exit(0 if asyncio.run(scripted(arguments.calibrations, arguments.examples)) else 1)
