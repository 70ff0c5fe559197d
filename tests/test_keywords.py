"""A setting is declared once, and a council refuses what it could not honour."""

import json
import shutil
import subprocess
import sys

import pytest
from pydantic import BaseModel

from consensus import (
    Adaptive,
    Choice,
    Council,
    Deliberation,
    Econ,
    Estimate,
    Fact,
    Fields,
    Ladder,
    Median,
    Plurality,
    Quorum,
    Ranking,
    Text,
    Veto,
)
from consensus.adapters.config import load_council
from consensus.cli.flags import CouncilFlags
from consensus.machine.support import Feature, Support, Unsupported
from consensus.protocols.tools import Chat
from support.paths import ROOT


class Order(BaseModel):
    amount: int


class OwnQuorum(Quorum):
    def decide(self, tally, settings, draw):
        return "low_confidence"


SEATS = dict.fromkeys("abcde", lambda request: "x")
LABELS = Choice(["x", "y"])
RANKING = Ranking(["x", "y"])


@pytest.mark.parametrize(
    ("job", "setting", "said"),
    [
        ({"answer": RANKING}, {"rounds": 3}, "takes one round. Leave out rounds"),
        ({"answer": Ranking()}, {"rounds": 3}, "takes one round. Leave out rounds"),
        ({"answer": RANKING}, {"stable": 2}, "leave out stable"),
        ({"answer": RANKING, "tolerate": 1}, {"rule": Plurality()}, "leave out rule"),
        ({"answer": RANKING}, {"veto": Veto("a")}, "none can veto it"),
        ({"answer": Fields(Order)}, {"rule": OwnQuorum()}, "leave out rule"),
        ({"answer": Text()}, {"rule": OwnQuorum()}, "leave out rule"),
        ({"answer": Text()}, {"agree_on": str.lower}, "leave out agree_on"),
        ({"answer": Text()}, {"veto": Veto("a", on="x")}, "Leave out on"),
        ({"answer": Text(), "protocol": Deliberation()}, {"veto": Veto("a", on="x")}, "Leave out on"),
        ({"answer": Text()}, {"protocol": Econ()}, "Leave out protocol"),
        ({"answer": LABELS, "protocol": Econ()}, {"staged": True}, "Leave out staged"),
        ({"answer": LABELS, "rule": Ladder(), "tolerate": 1}, {"rounds": 2}, "Leave out rounds"),
        ({"answer": Estimate(0, 9), "tolerate": 1}, {"rule": Adaptive()}, "cannot decide an Estimate"),
        ({"answer": Estimate(0, 9)}, {"agree_on": round}, "leave out agree_on"),
        ({"answer": LABELS}, {"rule": Median()}, "needs numbers"),
        ({"answer": LABELS}, {"staged": "false"}, "staged is True or False"),
        ({"answer": Order}, {"agree_on": 5}, "agree_on is a list of fields"),
        ({"answer": LABELS}, {"journal": 3}, "journal is the path of a file"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(job, setting, said):
    assert Council(SEATS, **job).seats == tuple(SEATS)
    with pytest.raises(ValueError, match=said):
        Council(SEATS, **job, **setting)


def test_a_setting_at_its_default_asks_for_nothing():
    ranking = Council(dict.fromkeys("abc", lambda request: ["y", "x"]), answer=RANKING, rounds=1, stable=1)
    assert ranking.decide_sync("Which?").value == ["y", "x"]
    assert Council(SEATS, answer=LABELS, protocol=Econ(), staged=False).decide_sync("Which?").value == "x"


def test_an_option_that_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="Give the weights too"):
        Econ(embedder=lambda text: [1.0])
    with pytest.raises(ValueError, match="either facts or sentences"):
        Deliberation({"stock": Fact("sum", int)}, sentences=3)
    with pytest.raises(ValueError, match="Leave out any_order"):
        Chat(Council(SEATS, answer=Text()), lead=str, any_order=True)


def test_a_command_names_the_flags_that_it_has_no_use_for(capsys):
    CouncilFlags(rounds=2, veto=["a"], staged=False).warn_of_unused(
        "It surveys", ["rounds", "staged", "stable", "veto"]
    )
    assert capsys.readouterr().err == "It surveys, so it goes without --rounds, --veto.\n"


@pytest.mark.parametrize("feature", list(Feature))
def test_every_feature_has_a_refusal_that_names_a_setting(feature):
    with pytest.raises(Unsupported, match=r"^It counts, so ") as refusal:
        Support("It counts", ~feature).require(feature, seats=3)
    assert refusal.value.setting in Council.__init__.__signature__.parameters


def test_a_misspelled_keyword_is_named():
    with pytest.raises(TypeError, match=r"no setting 'round'\. Did you mean rounds\?"):
        Council(SEATS, answer=LABELS, round=2)


def test_a_refused_council_leaves_no_journal(tmp_path):
    with pytest.raises(ValueError, match="rounds"):
        Council(SEATS, answer=RANKING, rounds=2, journal=tmp_path / "decisions.db")
    assert list(tmp_path.iterdir()) == []


SHARED = """
options = ["x", "y"]
rounds = 3
staged = true
quorum = 4
tolerate = 1

[councils.vote]

[councils.ranked]
rank = true

[councils.econ]
protocol = "econ"

[councils.sampled]
rule = "adaptive"

[councils.mistaken]
rank = true
rounds = 3
"""


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "council.toml").write_text(SHARED)
    return str(tmp_path / "council.toml")


def counted_by(council):
    return council.plan.settings.rounds, council.plan.settings.staged, council.quorum


@pytest.mark.parametrize(
    ("name", "flags", "settings", "left_out"),
    [
        ("vote", {}, (3, True, 4), []),
        ("ranked", {}, (1, True, 4), ["rounds"]),
        ("econ", {}, (3, False, 4), ["staged"]),
        ("sampled", {}, (1, True, 4), ["rounds"]),
        ("vote", {"rank": True}, (1, True, 4), ["rounds"]),
        ("vote", {"protocol": "econ"}, (3, False, 4), ["staged"]),
    ],
)
def test_a_shared_file_serves_each_job_and_says_what_it_leaves_out(shared, caplog, name, flags, settings, left_out):
    assert counted_by(CouncilFlags(config=shared, council_name=name, **flags).council(agents=SEATS)) == settings
    assert sorted(record.args[1] for record in caplog.records) == left_out


def test_a_program_may_choose_the_job_of_a_shared_file(shared):
    assert counted_by(load_council(shared, "vote", agents=SEATS, answer=RANKING)) == (1, True, 4)


def test_a_setting_that_was_written_for_the_job_is_still_refused(shared):
    for build in (
        lambda: load_council(shared, "mistaken", agents=SEATS),
        lambda: CouncilFlags(config=shared, council_name="mistaken", options="p,q").council(agents=SEATS),
        lambda: load_council(shared, "ranked", agents=SEATS, rounds=3),
        lambda: CouncilFlags(config=shared, council_name="ranked", rounds=2).council(agents=SEATS),
        lambda: CouncilFlags(config=shared, council_name="ranked", rounds=3).council(agents=SEATS),
    ):
        with pytest.raises(ValueError, match="Leave out rounds"):
            build()


@pytest.mark.parametrize("safeguard", ['veto = ["a"]', "stable = 2"])
def test_a_shared_safeguard_is_never_left_out(tmp_path, safeguard):
    (tmp_path / "council.toml").write_text(safeguard)
    with pytest.raises(ValueError, match=safeguard.split()[0]):
        load_council(tmp_path / "council.toml", agents=SEATS, answer=RANKING)


NEW_SETTING = """class Keywords(TypedDict, total=False):
    haste: Annotated[
        int,
        Setting(default=2, check=whole(least=1), kept=Kept.IF_CHANGED, flag=PlainFlag("Limits", "Hurry."), meaning=""),
    ]
"""
USE_IT = """
import json, pathlib, typer
from consensus import Council
from consensus.adapters.config import load_council
from consensus.cli.flags import CouncilFlags
from consensus.cli.main import app
from consensus.driver.case import Case

pathlib.Path("council.toml").write_text("haste = 4")
given = {"agents": [bool], "answer": bool}
councils = [Council(**given), Council(**given, haste=3), load_council("council.toml", **given)]
councils.append(CouncilFlags(config="council.toml", haste=5).council(**given))
ask = typer.main.get_command(app).get_command(None, "ask")
print(json.dumps({
    "read": [council.plan.keywords["haste"] for council in councils],
    "stored": [Case(council.plan, "?").setup().get("haste") for council in councils],
    "help": [flag.help for flag in ask.params if "--haste" in flag.opts],
}))
"""


def test_a_new_setting_needs_only_its_declaration(tmp_path):
    shutil.copytree(ROOT / "consensus", tmp_path / "consensus")
    declarations = tmp_path / "consensus/keywords.py"
    declarations.write_text(declarations.read_text().replace(NEW_SETTING.splitlines(keepends=True)[0], NEW_SETTING))
    done = subprocess.run([sys.executable, "-c", USE_IT], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {"read": [2, 3, 4, 5], "stored": [None, 3, 4, 5], "help": ["Hurry."]}
