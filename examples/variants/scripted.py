"""The guide's judging page with no model and no person: python scripted.py, and then consensus report variants.db

The rows are invented, and their column `order` is model-labelled. The judges are scripts, and two like long replies.
"""

import csv
import json
import random
import re
from collections.abc import Callable
from pathlib import Path

from consensus import Council, Labels, Ranking, Request

VARIANTS = ["old", "steps", "friendly", "padded", "vague"]
SAMPLE = 20


def judge(liking_for_length: float) -> Callable[[Request], list[str]]:
    def seat(request: Request) -> list[str]:
        row = request.context
        worth = {row[name]: -place for place, name in enumerate(row["order"].split(" > "))}
        noise = random.Random(request.seat + request.prompt)
        shown = {letter: json.loads(text) for letter, text in re.findall(r'^([A-Z]): (".*")$', request.prompt, re.M)}
        seen = {at: worth[text] + liking_for_length * len(text) + noise.gauss(0, 1) for at, text in shown.items()}
        return sorted(seen, key=seen.__getitem__, reverse=True)

    return seat


rows = list(csv.DictReader(Path(__file__).with_name("variants.csv").read_text("utf-8").splitlines()))
panel = Council({"ann": judge(0), "bob": judge(0.03), "cy": judge(0.03)}, answer=Ranking(), journal="variants.db")
for row in rows:
    panel.decide_sync(row["question"], id=row["id"], options={name: row[name] for name in VARIANTS}, context=row)

labels = Labels("variants.db")
for row in random.Random(0).sample(rows, SAMPLE):
    labels.add(row["id"], row["order"], chosen="random")
