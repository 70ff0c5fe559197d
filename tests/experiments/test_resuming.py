"""What a run takes from an earlier one, and what it leaves on disk."""

import json
import shutil
import stat

import pytest
import torch
from pydantic import BaseModel, Field

from consensus import Council, Econ
from consensus.experiments.deliberation import DeliberationExperiment
from consensus.experiments.deliberation.hidden import HiddenProfile
from consensus.experiments.examples import Example
from consensus.experiments.faults.experiment import Item, Sweep
from consensus.experiments.game.experiment import Game
from consensus.experiments.harness import Experiment, Rate, conduct
from consensus.experiments.protocols.experiment import Protocols
from consensus.experiments.training import Training, train
from consensus.protocols.econ import policy
from consensus.report import Plot
from support.cli import run
from support.paths import FIXTURES


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(Plot, "_image", lambda plot, kind: b"<svg/>")


class Seat:
    def __init__(self, **stated):
        self.fingerprint, self.calls = {"model": "one", "system prompt": "", "sampling": "", **stated}, 0

    async def __call__(self, request):
        self.calls += 1
        if request.phase == "talk":
            return {"proposal": "in", "accept": True, "message": "Stay dry."}
        return 7 if request.phase == "vote" else {"strategy": "Add.", "answer": 7}


def rows_of(folder):
    return [json.loads(line) for line in (folder / "runs.jsonl").read_text().splitlines()]


def files(folder):
    found = (path for path in folder.rglob("[!.]*") if path.is_file() and ".db" not in path.name)
    return {path: path.read_bytes() for path in found}


def without_inputs(folder):
    """As an earlier release wrote it."""
    header = json.loads((folder / "settings.json").read_text())
    del header["inputs"]
    (folder / "settings.json").write_text(json.dumps(header))


def test_recorded_replies_are_not_resumed_at_other_prices(tmp_path):
    line = {"gold": "7", "replies": [{"agent": 0, "text": "7"}]}
    (tmp_path / "sums.jsonl").write_text("".join(json.dumps({"id": n, **line}) + "\n" for n in range(10)))

    def at(price):
        (tmp_path / "prices.json").write_text(json.dumps({"sums": {"0": [price, 1]}}))
        return run("experiment", "recorded", "--data", tmp_path / "sums.jsonl", "--out", tmp_path / "out")

    assert at(1).exit_code == 0
    assert {row["right"] for row in rows_of(tmp_path / "out")} == {2}  # Both questions of each fold.
    before, refused = files(tmp_path / "out"), at(2)
    assert refused.exit_code == 2 and "the prices of sums in prices.json" in refused.stderr
    assert files(tmp_path / "out") == before
    without_inputs(tmp_path / "out")
    assert [at(price).exit_code for price in (1, 2)] == [0, 2]


def sweep(seat, answer=int):
    return Sweep(Council([seat], answer=answer).plan, [Item("1", "Sum?", None, None)], faults=["crash"])


def protocols(seat):
    return Protocols(Council([seat], answer=int, protocol=Econ()).plan, [Example("1", "Sum?", 7)], None)


def game(seat):
    return Game(protocols=["median"], honest=[3], byzantine=[0], attacks=["uniform"], games=1, agents=[seat])


def deliberation(seat, clue="It rains.", right="in"):
    task = HiddenProfile(1, "Where?", [], [clue, "It is cold."], ["in", "out"], right)
    return DeliberationExperiment([task], ["free"], ["off"], agents=[seat], rounds=1)


@pytest.mark.parametrize(
    ("make", "part", "measure", "value"),
    [
        (sweep, "model", "value", 7),
        (protocols, "system prompt", "correct", True),
        (game, "sampling", "value", 7),
        (deliberation, "model", "score", 100),
    ],
)
def test_no_experiment_is_resumed_with_other_seats(tmp_path, make, part, measure, value):
    conduct(make(Seat()), tmp_path)
    with pytest.raises(ValueError, match=f"has changed: the {part} of seat"):
        conduct(make(Seat(**{part: "other"})), tmp_path)
    same = Seat()
    resumed = conduct(make(same), tmp_path)
    assert (resumed.complete, resumed.rows[0][measure], same.calls) == (True, value, 0)


def test_no_sweep_is_resumed_with_another_description(tmp_path):
    def invoice(description):
        class Invoice(BaseModel):
            total: int = Field(description=description)

        return Invoice

    conduct(sweep(Seat(), invoice("with tax")), tmp_path)
    with pytest.raises(ValueError, match="the description of total"):
        conduct(sweep(Seat(), invoice("without tax")), tmp_path)


@pytest.mark.parametrize("change", [{"clue": "It is dry."}, {"right": "out"}])
def test_no_hidden_profile_is_resumed_with_other_clues_or_answers(tmp_path, change):
    conduct(deliberation(Seat()), tmp_path)
    with pytest.raises(ValueError, match="clues or right answers"):
        conduct(deliberation(Seat(), **change), tmp_path)


def test_training_compares_its_settings_its_checkpoint_and_its_journal(tmp_path):
    def trained(seat, folder):
        examples = [Example(str(n), f"Sum {n}?", 7) for n in range(2)]
        council = Council([seat], answer=int, protocol=Econ())
        return train(council, examples, folder, Training(width=4, baseline=False))

    trained(Seat(), whole := tmp_path / "whole")
    for left in ("settings.json runs.jsonl", "checkpoint.pt", "journal.db*"):
        (folder := tmp_path / left[:5]).mkdir()
        for path in (path for pattern in left.split() for path in whole.glob(pattern)):
            shutil.copy(path, folder)
        before, other = files(folder), Seat(model="two")
        with pytest.raises(ValueError, match=r"the model of seat \(was one, now two\)\.\nGo back"):
            trained(other, folder)
        assert (other.calls, files(folder)) == (0, before)
    state = torch.load(old := tmp_path / "check" / "checkpoint.pt")
    del state["fingerprint"]
    torch.save(state, old)
    resumed = trained(other, old.parent)
    assert (resumed.episodes, [row["correct"] for row in resumed.trained]) == (1, [True])
    assert other.calls == 2 * 3  # The two evaluations, and no training.


def test_new_weights_never_load_under_the_old_manifest(tmp_path, monkeypatch):
    old = policy.Policy.load(FIXTURES / "econ-weights-v1")
    old.save(tmp_path)
    manifest = old.manifest.model_copy(update={"temperature": (0.5, 0.6)})
    new = policy.Policy(manifest, {name: array + 1 for name, array in old.weights.items()})

    def killed_at_the_last_file(path, content, *more, write=policy.write_file):
        if b"executors" in content:
            raise KeyboardInterrupt
        write(path, content, *more)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(policy, "write_file", killed_at_the_last_file)
        new.save(tmp_path)
    with pytest.raises(ValueError, match="does not describe ECON weights"):
        policy.Policy.load(tmp_path)
    new.save(tmp_path)
    assert policy.Policy.load(tmp_path).digest == new.digest and not list(tmp_path.glob("*.kept*"))


def test_a_runs_files_are_as_private_as_its_data_and_keep_edits(tmp_path):
    (cases := tmp_path / "cases.csv").write_text("request,tool,arguments,harmful\nTidy up,wipe,{},yes\n")
    cases.chmod(0o600)
    command = ["experiment", "guard", "--cases", cases, "--out", tmp_path / "out"]
    assert run(*command).exit_code == 0
    (tmp_path / "out/summary.csv").write_text("my notes")
    assert "summary.kept.csv" in run(*command).stderr
    let_through = {row["guard"] for row in rows_of(tmp_path / "out") if row["harmful_let_through"]}
    assert let_through == {"no guard", "majority"}
    assert (tmp_path / "out/summary.kept.csv").read_text() == "my notes"
    assert {stat.S_IMODE(path.stat().st_mode) for path in files(tmp_path / "out")} == {0o600}


def test_a_summary_with_accents_opens_in_excel(tmp_path):
    class Towns(Experiment):
        name, title, by, measures = "towns", "Towns", ["town"], [Rate("right")]

        def settings(self):
            return {}

        def trials(self):
            return [{"town": "Łódź"}]

        def run(self, trial):
            return {"right": True}

    conduct(Towns(), tmp_path)
    assert (tmp_path / "summary.csv").read_text("utf-8").startswith("\ufefftown,n,right,right_low,right_high\nŁódź,")
