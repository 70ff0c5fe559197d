"""Stands in for a person, who knows the answers in labelled.csv: python person.py fill|score FILE"""

import csv
import sys
from pathlib import Path


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


task, path = sys.argv[1], Path(sys.argv[2])
right = {row["text"]: row["label"] for row in rows_of(Path(__file__).with_name("labelled.csv"))}
rows = rows_of(path)
if task == "score":
    wrong = sum(row["value"] not in ("", right[row["text"]]) for row in rows)
    undecided = sum(not row["value"] for row in rows)
    print(f"{path.name}: {len(rows) - wrong - undecided} right, {wrong} wrong, {undecided} undecided")
elif rows:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"value": right[row["text"]]} for row in rows)
