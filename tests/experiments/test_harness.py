import csv
import json
import math
import shutil

import numpy
import pytest

from consensus.experiments.harness import Experiment, Mean, Rate, Summary, conduct
from consensus.report import Plot
from support.paths import FIXTURES


class Squares(Experiment):
    name, title, by, measures = "squares", "Squares", ("sign",), (Rate("even"), Mean("square"))

    def __init__(self, size=3, stop_at=None, error=KeyboardInterrupt):
        self.size, self.stop_at, self.error, self.ran = size, stop_at, error, []

    def settings(self):
        return {"size": self.size}

    def trials(self):
        return ({"sign": sign, "number": number} for number in range(self.size) for sign in (1, -1))

    def run(self, trial):
        if len(self.ran) == self.stop_at:
            raise self.error("stop")
        self.ran.append(trial)
        number = trial["number"]
        return {"even": number % 2 == 0, "square": number**2, "transcript": f"<b>{number}</b>"}


class AsyncSquares(Squares):
    concurrency = 3

    async def run(self, trial):
        return super().run(trial)


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.glob("[!.]*"))}


@pytest.mark.parametrize("kind", [Squares, AsyncSquares])
def test_a_run_writes_rows_a_summary_and_a_page(tmp_path, kind):
    seen = []
    results = conduct(kind(), tmp_path, lambda *progress: seen.append(progress))
    assert seen == [(done, 6) for done in range(7)]
    assert [json.loads(line) for line in (tmp_path / "runs.jsonl").read_text().splitlines()] == results.rows
    first, _ = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    assert (first["n"], first["even"], first["even_low"], first["square"]) == ("3", "0.666667", "0.20766", "1.66667")
    assert "<pre>&lt;b&gt;0&lt;/b&gt;</pre>" in (tmp_path / "report.html").read_text("utf-8")


def test_an_interrupted_run_reports_what_it_has_and_resumes_to_the_same_files(tmp_path):
    conduct(Squares(), tmp_path / "whole")
    assert not conduct(Squares(stop_at=4), tmp_path / "cut").complete
    assert "4 of 6 trials" in (tmp_path / "cut" / "report.html").read_text("utf-8")
    conduct(resumed := Squares(), tmp_path / "cut")
    assert len(resumed.ran) == 2
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")


def test_a_kill_at_any_byte_loses_only_the_torn_row(tmp_path):
    conduct(Squares(1), tmp_path)
    runs = tmp_path / "runs.jsonl"
    whole = runs.read_bytes()
    for size in range(len(whole) + 1):
        runs.write_bytes(whole[:size])
        conduct(resumed := Squares(1), tmp_path)
        assert runs.read_bytes() == whole
        assert len(resumed.ran) == 2 - whole[:size].count(b"\n")


@pytest.mark.parametrize("kind", [Squares, AsyncSquares])
def test_an_error_stops_the_run_and_keeps_its_rows(tmp_path, kind):
    with pytest.raises(ValueError, match="stop"):
        conduct(kind(stop_at=2, error=ValueError), tmp_path)
    conduct(resumed := kind(), tmp_path)
    assert len(resumed.ran) == 4


def test_other_settings_are_refused_and_nothing_is_touched(tmp_path):
    conduct(Squares(3), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="size was 3, and is now 4"):
        conduct(Squares(4), tmp_path)
    assert contents(tmp_path) == before


def test_a_run_that_stored_nothing_does_not_bind_the_folder(tmp_path):
    with pytest.raises(ValueError, match="stop"):
        conduct(Squares(3, stop_at=0, error=ValueError), tmp_path)
    assert conduct(Squares(4), tmp_path).complete


def test_one_folder_has_one_writer(tmp_path):
    with pytest.raises(ValueError, match="Another run is writing"):
        conduct(Squares(), tmp_path, lambda *_: conduct(Squares(), tmp_path))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("settings.json", '"version": 1', '"version": 2', "has version 2"),
        ("settings.json", "{", "[", "not part of a readable run"),
        ("settings.json", "squares", "game", 'experiment was "game"'),
        ("runs.jsonl", '{"sign": -1', "oops", "Line 2 of"),
    ],
)
def test_a_folder_that_cannot_be_resumed_says_why(tmp_path, name, old, new, message):
    folder = shutil.copytree(FIXTURES / "experiment-v1", tmp_path / "run")
    (folder / name).write_text((folder / name).read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        conduct(Squares(), folder)


@pytest.mark.parametrize("name", ["settings.json", "runs.jsonl", "summary.csv", "report.html"])
def test_a_file_that_no_run_wrote_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(ValueError, match=f"{name} is in the way"):
        conduct(Squares(), tmp_path)
    assert (tmp_path / name).read_text() == '{"mine": true}'


def test_version_1_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "experiment-v1", tmp_path / "run")
    assert conduct(resumed := Squares(), folder).complete
    assert len(resumed.ran) == 4


def test_numpy_values_and_nan_become_json(tmp_path):
    experiment = Squares(1)
    experiment.run = lambda trial: {"even": numpy.True_, "square": math.nan, "curve": numpy.arange(2)}
    rows = conduct(experiment, tmp_path).rows
    assert rows[0] == {"sign": 1, "number": 0, "even": True, "square": None, "curve": [0, 1]}


def test_a_label_cannot_become_a_formula(tmp_path):
    experiment = Squares()
    experiment.trials = lambda: [{"sign": "=1+1", "number": 1}]
    conduct(experiment, tmp_path)
    assert (tmp_path / "summary.csv").read_text().splitlines()[1].startswith("'=1+1,")


def test_repeats_of_a_task_do_not_narrow_its_interval():
    rows = [{"task": task, "score": task} for task in range(10)]
    once, repeated = (Summary(given, [], [Mean("score", over="task")]).lines[0] for given in (rows, rows * 20))
    assert once["score"] == repeated["score"]


def test_a_run_writes_its_plots_unless_a_file_has_their_folders_name(tmp_path):
    class Drawn(Squares):
        def findings(self, rows, summary):
            return [Plot("Even", summary.series("sign", "even"))]

    conduct(Drawn(), tmp_path / "a")
    assert contents(tmp_path / "a" / "plots").keys() == {"even.svg", "even.pdf"}
    (tmp_path / "plots").write_text("mine")
    with pytest.raises(ValueError, match="in the way"):
        conduct(Drawn(), tmp_path)
