import asyncio
import csv
import gzip
import json
import random
from collections import Counter

import pytest

from consensus.experiments.recorded import sourced
from consensus.experiments.recorded.confidence import ScoredFact, calibration, corrected
from consensus.experiments.recorded.experiment import RecordedReplies
from consensus.experiments.recorded.facts import Extraction, FactAt, facts
from consensus.experiments.recorded.recordings import files_in, read_recording
from support.cli import run

PAGE = "Sold by Acme to Bolt in Oslo, as was agreed over a long lunch last spring."
GOLD = {"seller": "Acme", "buyer": "Bolt", "city": "Oslo"}
SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in GOLD}}
# A bare quorum makes up the city, and only two seats find the buyer.
WRITTEN = {
    "a": GOLD | {"city": "Rome"},
    "b": GOLD | {"city": "Rome"},
    "c": GOLD | {"city": "Rome", "buyer": "Nut"},
    "d": GOLD | {"buyer": "Screw"},
    "e": GOLD | {"buyer": "Nail"},
}


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    content = "".join(json.dumps(line) + "\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def write_recording(path, seats="abcde"):
    replies = [{"agent": seat, "text": json.dumps(WRITTEN[seat])} for seat in seats]
    return write(path, [{"id": id, "schema": SCHEMA, "gold": GOLD, "replies": replies} for id in range(10)])


def write_pages(path, text=PAGE, ids=range(10)):
    return write(path, [{"id": id, "text": text} for id in ids])


def experiment(data, pages=None):
    return RecordedReplies(files_in(str(data), pages), colluders=[0], max_errors=[], most=None, pages=pages)


def test_the_command_finds_the_pages_and_reports_on_them(tmp_path):
    write_recording(tmp_path / "objects/sales.jsonl", seats="a")
    write(tmp_path / "documents/pages.jsonl.gz", [{"id": id, "text": PAGE if id else " "} for id in range(9)])
    result = run("experiment", "recorded", "--data", tmp_path / "objects", "--out", tmp_path / "out")
    assert result.exit_code == 0
    lines = {line["method"]: line for line in csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines())}
    assert float(lines["alone, in the source: a"]["precision"]) == pytest.approx(20 / 22)
    for text in (result.stdout, (tmp_path / "out/report.html").read_text()):
        assert "ran without a source: 2 of 10." in text
        assert "Brier score" in text

    write_pages(tmp_path / "documents/pages.jsonl.gz", "Another text.")
    refused = run("experiment", "recorded", "--data", tmp_path / "objects", "--out", tmp_path / "out")
    assert refused.exit_code == 2
    assert "the pages of sales" in refused.stderr


@pytest.mark.parametrize(
    ("method", "right", "kept"),
    [
        ("alone, in the source: a", 2, 2),
        ("partial", 1, 1),
        ("suggested", 3, 3),
        ("suggested, 3 seats", 2, 3),
        ("partial, liars quote", 1, 1),
    ],
)
def test_each_method_keeps_its_own_facts(tmp_path, method, right, kept):
    recording = read_recording(write_recording(tmp_path / "sales.jsonl"))
    question = recording.questions[0]
    assert method in [name for _, name in sourced.conditions(recording)]
    row = asyncio.run(sourced.run(recording, [question], method, {question.id: PAGE}))
    assert (row["right_facts"], row["facts"], row["invented"]) == (right, kept, 0)


def test_pages_beside_the_recording_come_first_and_are_no_recording(tmp_path):
    write_recording(tmp_path / "objects/sales.jsonl")
    write_pages(tmp_path / "objects/scans.jsonl")
    write_pages(tmp_path / "documents/pages.jsonl")
    beside = write_pages(tmp_path / "objects/pages.jsonl")
    assert list(files_in(str(tmp_path / "objects"))) == ["sales"]
    assert experiment(tmp_path / "objects").pages["sales"].file == beside
    named = write_pages(tmp_path / "other.jsonl")
    assert experiment(tmp_path / "objects/sales.jsonl", named).pages["sales"].file == named


def test_another_sets_pages_add_no_method_and_having_none_is_an_input(tmp_path):
    write_recording(tmp_path / "sales.jsonl")
    write_pages(tmp_path / "pages.jsonl", ids=["other"])
    without = experiment(tmp_path)
    assert not any(sourced.uses_pages(trial["method"]) for trial in without.trials())
    write_pages(tmp_path / "pages.jsonl")
    assert without.inputs().changes_since(experiment(tmp_path).inputs()) == ["the pages of sales"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is not a file"),
        ("", "has no text for any id"),
        ('{"id": "other", "text": "Hello"}', "has no text for any id"),
        ('{"id": 1}', "line 1: text: Field required"),
        ("Hello", "is not whole JSON Lines"),
    ],
)
def test_bad_pages_are_refused_before_anything_is_written(tmp_path, content, message):
    write_recording(tmp_path / "sales.jsonl")
    pages = tmp_path / "scans.jsonl"
    if content is not None:
        pages.write_text(content)
    result = run("experiment", "recorded", "--data", tmp_path, "--pages", pages, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert message in " ".join(result.stderr.split())
    assert not (tmp_path / "out").exists()


def test_liars_quote_the_page():
    lie = sourced.misquoted({"rows": [{"name": "x y", "price": 2.5, "paid": True}]}, "Pay 17", random.Random(0))
    assert lie == {"rows": [{"name": "Pay 17", "price": 17, "paid": True}]}


def test_a_person_corrects_only_the_least_confident_cells():
    wrong = [
        ScoredFact(FactAt(f".{name}", "no"), score, False) for name, score in zip("abc", (0.5, 0.6, 0.9), strict=True)
    ]
    right = [ScoredFact(FactAt(".d.*", "yes"), 0.7, True)] * 7
    gold = facts({"a": "yes", "c": "yes", "d": ["yes"] * 7, "e": "omitted"})
    cells = wrong + right
    [after] = corrected([Extraction(gold, Counter(cell.fact for cell in cells))], [cells])
    assert after.found == facts({"a": "yes", "c": "no", "d": ["yes"] * 7})


def test_calibration_compares_each_bin_with_its_share_of_right_cells():
    table, _ = calibration("sales", [(0.5, True), (0.5, False), (1, True), (1, False)])
    assert [(*line[:3], line[3].value) for line in table.rows] == [
        ("0.5 to 0.6", 2, "50.0%", 0.5),
        ("0.95 to 1", 2, "100.0%", 0.5),
    ]
    assert "error: 0.250. Brier score: 0.375, against 0.250" in table.caption
    assert calibration("sales", []) == []
