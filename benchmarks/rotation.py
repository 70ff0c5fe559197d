"""What each seat's own order of the labels changes, on real models.

python benchmarks/rotation.py intents.csv MODEL MODEL MODEL    # a table with the columns text and gold

Each model answers every question once from each place in the roster, in a process of its own, at temperature 0.
The first place shows the labels as they were written. Councils then count those ballots, under every roster.
"""

import argparse
import asyncio
import csv
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from multiprocessing import get_context

from consensus import Choice, Council
from consensus.adapters.models import LocalAgent

SYSTEM = "You sort the messages of a bank's customers."
QUESTION = "A customer writes: {text}\nWhat is the message about?"


def answers_of(model, texts, labels, seats):
    """For each place, the model's answer to each text."""
    agent = LocalAgent(model, system=SYSTEM, temperature=0)
    roster = dict.fromkeys(map(str, range(seats)), agent)
    council = Council(roster, answer=Choice(labels), rounds=1, wait_for_all=True, timeout=3600)

    async def heard():
        outcomes = council.decide_many([QUESTION.format(text=text) for text in texts], concurrency=5)
        return [{ballot.seat: ballot.value for ballot in outcome.ballots} async for outcome in outcomes]

    answers = asyncio.run(heard())
    return [[by_seat.get(seat) for by_seat in answers] for seat in roster]


def counted(columns, golds, labels):
    """`columns` holds each seat's answers."""
    seats = [lambda request, column=column: column[int(request.id)] for column in columns]
    council, counts = Council(seats, answer=Choice(labels), retries=0), Counter()
    for number, gold in enumerate(golds):
        outcome = council.decide_sync("?", id=number)
        result = "undecided" if not outcome.decided else "right" if outcome.value == gold else "wrong"
        counts.update([result, *(["first"] if result == "wrong" and outcome.value == labels[0] else [])])
    return "{right} right, {wrong} wrong ({first} the first label), {undecided} undecided".format_map(counts)


def main(table, models):
    with open(table, newline="", encoding="utf-8") as file:
        texts, golds = zip(*((row["text"], row["gold"]) for row in csv.DictReader(file)), strict=True)
    labels, heard = sorted(set(golds)), {}
    for model in models:
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:
            heard[model] = apart.submit(answers_of, model, texts, labels, len(models)).result()
        for place, column in enumerate(heard[model], 1):
            print(f"{model} alone, in place {place}: {counted([column], golds, labels)}", flush=True)
    print(f"One order for all: {counted([heard[model][0] for model in models], golds, labels)}")
    for roster in permutations(models):
        columns = [heard[model][place] for place, model in enumerate(roster)]
        print(f"Rotated, {', '.join(roster)}: {counted(columns, golds, labels)}")
    for model in models:
        print(f"{model} in every seat, rotated: {counted(heard[model], golds, labels)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    main(arguments.table, arguments.models)
