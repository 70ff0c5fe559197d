"""The two example plug-ins, through every front end. tests/adapters/temporal runs them on Temporal."""

import json
import re

import pytest

from consensus import Choice, Council
from consensus.faults import check
from consensus.plugins.registry import load
from support.cli import run
from support.paths import EXAMPLES
from support.server import ModelServer

LEAD, RING = EXAMPLES / "lead_by_k.py", EXAMPLES / "ring_debate.py"
(LeadByK,), (RingDebate,) = load(str(LEAD)), load(str(RING))
CHOSEN = {
    "lead_by_k": ["--plugin", LEAD, "--rule", "lead_by_k", "--k", 3],
    "ring_debate": ["--plugin", RING, "--protocol", "ring_debate", "--neighbours", 2],
}
each_plugin = pytest.mark.parametrize("name", CHOSEN)


@pytest.fixture
def seats():
    def respond(body):
        wanted = body["response_format"]["json_schema"]["schema"]["properties"].get("answer", {})
        return json.dumps({"answer": min(wanted.get("enum", [7]))})

    with ModelServer(respond) as server:
        yield ["--base-url", server.url, "--model", "m", "--seats", 5]


def council(labels, **keywords):
    return Council([lambda request, label=label: label for label in labels], answer=Choice(list("abcde")), **keywords)


@each_plugin
def test_it_runs_from_ask_and_batch_and_replays(name, seats, tmp_path):
    flags, journal = [*CHOSEN[name], *seats, "--options", "a,b"], tmp_path / "j.db"
    asked = run("ask", "Which?", "--json", "--journal", journal, *flags)
    assert json.loads(asked.stdout)["rule"] == {"lead_by_k": "lead_by_k", "ring_debate": "quorum"}[name]
    (tmp_path / "in.csv").write_text("question\nOne?\nTwo?\n")
    assert run("batch", tmp_path / "in.csv", "--out", tmp_path / "out.csv", "--journal", journal, *flags).exit_code == 0
    assert "3 the same, 0 different." in run("replay", journal, *CHOSEN[name][:2]).stdout


@each_plugin
def test_it_is_simulated_with_its_options(name):
    simulated = run("simulate", "--runs", 100, *CHOSEN[name])
    assert simulated.exit_code == 0
    assert name in simulated.stdout


def test_both_join_the_simulators_mix():
    printed = run("simulate", "--runs", 200, "--plugin", LEAD, "--plugin", RING).stdout
    assert [name for name in CHOSEN if name not in printed] == []
    assert re.search(r"^rule: .*\blead_by_k \d+", printed, re.MULTILINE)


def test_both_pass_check():
    led = check(council("aaaaa", rule=LeadByK(), staged=True), runs=100, prompts=True)
    assert led.tested["S2"] > 20
    assert "gives_up" in led.untested["L2"]
    assert check(council("aaaaa", protocol=RingDebate()), runs=100, guarantees=["S2", "S4", "S5", "L2"]).untested == {}


def test_both_get_a_row_in_the_comparison(seats, tmp_path):
    flags = ["--plugin", LEAD, "--plugin", RING, "--limit", 2, "--out", tmp_path, *seats]
    assert run("experiment", "protocols", *flags, "--k", 3).exit_code == 0
    rows = [json.loads(line) for line in (tmp_path / "runs.jsonl").read_text().splitlines()]
    assert {row["protocol"] for row in rows} == {
        "single",
        "vote",
        "debate",
        "econ",
        "econ, commitment decides",
        *CHOSEN,
    }
    assert {row["key"] for row in rows} == {"7"}
    assert run("experiment", "protocols", *flags, "--k", 4).exit_code == 2


@pytest.mark.parametrize(
    ("labels", "result", "calls"), [("aaabb", "a", 3), ("ababa", "low_confidence", 5), ("baaaa", "a", 5)]
)
def test_a_lead_of_three_is_not_overridden_by_a_quorum(labels, result, calls):
    outcome = council(labels, rule=LeadByK(3), staged=True).decide_sync("Which?")
    assert (outcome.value if outcome.decided else outcome.reason, outcome.usage.calls) == (result, calls)


def test_on_the_ring_a_seat_reads_only_its_neighbours():
    shown = {}

    def seat(request):
        shown[request.seat] = "".join(sorted(peer.value for peer in request.peers))
        return request.seat

    Council(dict.fromkeys("abcde", seat), answer=Choice(list("abcde")), protocol=RingDebate()).decide_sync("Which?")
    assert shown == {"a": "abe", "b": "abc", "c": "bcd", "d": "cde", "e": "ade"}
