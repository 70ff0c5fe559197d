import csv
import json

from consensus.experiments.recorded.objects import facts
from support.cli import run


def test_a_fact_is_a_path_and_a_rough_value():
    assert facts({"a": [{"b": "Hi, you!"}, {"b": "hi you"}], "c": None, "d": "", "e": 0.0}) == {
        (".a.*.b", "hi you"): 2,
        (".e", "0"): 1,
    }


def test_objects_and_pairs_are_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("consensus.experiments.recorded.pairs.DRAWS", 1)
    monkeypatch.setattr("consensus.experiments.recorded.rates.DRAWS_IN_A_FOLD", 2)
    gold = dict.fromkeys("abcde", "right")
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in gold}}
    replies = [{"agent": name, "text": json.dumps(gold | {name: "wrong"})} for name in gold]
    # Each judge names the output that it read first.
    judges = [
        {"agent": name + "/swapped" * swapped, "text": "Output (a) is better.", "swapped": swapped}
        for name in "xyz"
        for swapped in (False, True)
    ]
    sets = {"pages": {"schema": schema, "gold": gold, "replies": replies}, "pairs": {"gold": "1", "replies": judges}}
    for name, line in sets.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps({"id": n, **line}) + "\n" for n in range(10)))
    result = run("experiment", "recorded", "--data", tmp_path, "--out", tmp_path / "out", "--colluders", 0)
    assert result.exit_code == 0
    lines = {line["method"]: line for line in csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines())}
    scores = {method: (line["precision"], line["recall"]) for method, line in lines.items()}
    assert (scores["alone: a"], scores["whole objects"], scores["fields"]) == (("0.8", "0.8"), ("", "0"), ("1", "1"))
    assert scores["fields, liars copy"] == ("0.8", "0.8")
    assert (lines["ranking"]["coverage"], lines["ranking, both ways"]["coverage"]) == ("1", "0")
    printed = " ".join(result.stdout.split())
    assert "pairs larger preference 0.0% [0.0, 27.8] 50.0%" in printed
    assert "the first is better 100.0% corrected 10 100.0%" in printed and "judges' own 10 0.0%" in printed


def test_a_schema_that_cannot_be_used_is_a_miss(tmp_path):
    line = {"gold": {"a": 1}, "replies": [{"agent": "x", "text": '{"a": 1}'}]}
    lines = [{"id": n, "schema": {"type": "object" if n else "thing"}, **line} for n in range(10)]
    (tmp_path / "pages.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert "90.0%" in run("experiment", "recorded", "--data", tmp_path / "pages.jsonl", "--out", tmp_path / "o").stdout
    lines = {line["method"]: line for line in csv.DictReader((tmp_path / "o/summary.csv").read_text().splitlines())}
    assert {(line["accuracy"], line["recall"]) for line in lines.values()} == {("0.9", "0.9")}
    assert lines.keys() == {"alone: x", "whole objects", "fields"}
    assert "count as a miss for every method: 1." in (tmp_path / "o/report.html").read_text()
