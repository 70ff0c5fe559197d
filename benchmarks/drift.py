"""How soon drift is flagged, and how often falsely, on recorded replies: python benchmarks/drift.py --data DIR

A staged, calibrated council decides each question once under each condition. A stream then draws those verdicts at
random, with replacement, and the change begins after 300 to 600 decisions.
"""

import argparse
import asyncio
import json
import random
from dataclasses import replace
from pathlib import Path
from statistics import median

from consensus import Calibrated, Council
from consensus.driver.drift import BASELINE_DECISIONS, DriftWatch
from consensus.experiments.recorded.recordings import files_in, read_recording, reciters
from consensus.experiments.recorded.surveyed import Surveyed, best_lie
from consensus.outcome import verdict_of

SETS = ("mmlu_pro", "gsm8k", "math_l5", "llmbar")
LENGTH = 2000
COPIERS = [f"copier {number}" for number in range(1, 6)]


async def verdicts(data, added, replies):
    """`replies` gives what takes the place of recorded ones, for a question and what was heard on it."""
    rule = Calibrated(data.profile(fold=-1, colluders=added, seen=False))
    seats = reciters([*data.recording.seats, *added])
    council = Council(seats, answer=data.recording.answer, rule=rule, tolerate=0, staged=True, retries=0)
    council.plan = replace(council.plan, drift=None)
    return [verdict_of(await council.decide(**one.arguments(replies(one, seen)))) for one, seen in data.heard]


def delay(seats, before, after, share, seed):
    """Decisions from the change to the alarm. It is negative for a false one, and infinite for none."""
    draw, watch = random.Random(seed), DriftWatch(seats)
    change = draw.randint(BASELINE_DECISIONS, 2 * BASELINE_DECISIONS) if share else LENGTH
    for number in range(change + LENGTH * bool(share)):
        watch.hear("", draw.choice(after if number >= change and draw.random() < share else before))
        if watch.alarm:
            return number + 1 - change if number >= change else -1
    return float("inf")


async def measure(name: str, path: Path, streams: int) -> None:
    data = await Surveyed.survey(read_recording(path), {})
    seats, best, worst = [*data.recording.seats, *COPIERS], data.ranked[0], data.ranked[-1]
    plain = await verdicts(data, [], lambda one, seen: {})
    swapped = await verdicts(data, [], lambda one, seen: {best: one.replies.get(worst, "")})
    copying = await verdicts(
        data, COPIERS, lambda one, seen: {c: one.replies.get(m, "") for c, m in zip(COPIERS, data.ranked, strict=False)}
    )
    # They keep the words of the model that they copy, so only the answer gives them away.
    reasons = await reasons_of(data)
    lying = await verdicts(
        data,
        COPIERS,
        lambda one, seen: {
            copier: json.dumps({"reason": reasons.get((one.id, copier), ""), "answer": best_lie(one, seen)})
            for copier in COPIERS
        },
    )
    false = [sum(delay(seats, same, same, 0, f"{name} {n}") < 0 for n in range(streams)) for same in (plain, copying)]
    changes = {"copiers turn": (copying, lying, 1), "one lie in ten": (copying, lying, 0.1)}
    changes["best seat swapped for the worst"] = (plain, swapped, 1)
    delays = {
        change: median(d for n in range(streams // 2) if (d := delay(seats, *how, f"{name} {n}")) > 0)
        for change, how in changes.items()
    }
    print(f"{name}: false alarms in {streams} streams, without and with copiers: {false}; median delays: {delays}")


async def reasons_of(data):
    council = Council(reciters(data.ranked[:5]), answer=data.recording.answer, rounds=1, retries=0, wait_for_all=True)
    council.plan = replace(council.plan, drift=None)
    copier_of = dict(zip(data.ranked, COPIERS, strict=False))
    outcomes = [await council.decide(**one.arguments()) for one, _ in data.heard]
    return {(outcome.id, copier_of[b.seat]): b.reason for outcome in outcomes for b in outcome.ballots}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--streams", type=int, default=400)
    given = parser.parse_args()
    for name, path in files_in(given.data).items():
        if name in SETS:
            asyncio.run(measure(name, path, given.streams))
