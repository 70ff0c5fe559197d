import asyncio
import itertools
import json
import random
from collections import Counter
from statistics import fmean

import pytest

from consensus import Council, Deliberation, Fact
from consensus.experiments.deliberation import DeliberationExperiment, Flaws, Task, load_tasks, suite
from consensus.experiments.deliberation.allocation import Allocation, Member
from consensus.experiments.deliberation.conditions import CONDITIONS
from consensus.experiments.deliberation.diagnostics import STAGES
from consensus.experiments.deliberation.suite import fingerprint
from consensus.faults.injectors.deliberation import misreport
from support.cli import run
from support.paths import FIXTURES
from support.server import ModelServer, closed_port_url

SAMPLE = FIXTURES / "deliberation_tasks.json"


def rows_of(tasks, conditions, tools="off", **settings):
    experiment = DeliberationExperiment(tasks, conditions, [tools], **settings)

    async def run_all():
        return [{**trial, **await experiment.run(trial)} for trial in experiment.trials()]

    return asyncio.run(run_all())


def test_the_suite_is_frozen():
    tasks = suite()
    assert list(Counter((task.setting, task.tier) for task in tasks).values()) == [30] * 6
    assert fingerprint(tasks) == "b3116fa7ee8b4900"


@pytest.mark.parametrize("seed", range(25))
def test_the_solver_matches_plain_enumeration(seed):
    rng = random.Random(seed)

    def amounts(names, low, high):
        return {name: rng.randint(low, high) for name in names}

    own, shared = ({task: amounts(names, 0, 3) for task in "abcde"} for names in ("xy", "z"))
    members = [Member(amounts("xy", -1, 7), amounts("z", 0, 4), amounts("abcde", -2, 9)) for _ in range(2)]
    task = Allocation("t", own, shared, members)
    plans = (
        {seat: [name for name, taker in zip("abcde", takers, strict=True) if taker == seat] for seat in task.views}
        for takers in itertools.product([None, *task.views], repeat=5)
    )
    assert task.earned(task.solve(task.truth)) == max(map(task.earned, plans))


def test_a_broken_plan_scores_nothing():
    picnic = load_tasks(SAMPLE)[0]
    plans = [["toast", "omelette"], ["toast"], ["toast", "toast"], ["cake"], ["toast", "sandwich"], None]
    assert [round(picnic.score(plan)) for plan in plans] == [100, 33, 0, 0, 0, 0]


@pytest.mark.parametrize("tools", ["on", "off"])
def test_faithful_seats_reach_the_optimum_unless_they_are_alone(tools):
    for row in rows_of(suite(3), CONDITIONS, tools):
        assert (row["score"] <= 75) if row["condition"] == "solo" else (row["score"] == 100)
        assert not row["faults"]


@pytest.mark.parametrize("condition", ["free", "phases"])
@pytest.mark.parametrize(
    ("flaws", "stage"),
    [(Flaws(forget=0.9), "exchange"), (Flaws(double_count=0.6), "integration"), (Flaws(slip=1), "reasoning")],
)
def test_a_planted_loss_is_put_in_its_stage(condition, flaws, stage):
    rows = rows_of(suite(9), [condition], flaws=flaws, rounds=3)
    losses = {name: fmean(row[name] for row in rows) for name in STAGES}
    assert sum(losses.values()) == pytest.approx(100 - fmean(row["score"] for row in rows))
    assert losses[stage] > 15
    assert all(abs(loss) < losses[stage] / 3 for name, loss in losses.items() if name != stage)
    assert max(row["score"] for row in rows) > 0


def test_three_witnesses_and_the_median_name_the_liar_and_keep_the_optimum():
    for task in suite(6):

        async def witness(request, task=task):
            return request.brief["proposals"][0]["id"] if request.phase == "vote" else task.truth

        facts = dict.fromkeys(task.facts, Fact("median", int))
        protocol = Deliberation(facts, check=task.violations, solve=task.best)
        seats = {"a": witness, "b": misreport(witness), "c": witness}
        outcome = Council(seats, answer=task.schema, protocol=protocol).decide_sync(task.question)
        assert (task.score(outcome.value), list(outcome.details["ledger"]["outvoted"])) == (100, ["b"])


class Budget(Task):
    id = setting = "budget"
    question = "Spend as much as the two purses hold together."

    def __init__(self):
        self.facts, self.schema = {"coins": Fact("sum", int)}, {"type": "integer"}
        self.views = {"a": {"coins": 3}, "b": {"coins": 1}}

    def violations(self, state, plan):
        return ["overspent"] * (plan > state.get("coins", 0))

    def reward(self, state, plan):
        return plan

    def solve(self, state):
        return state.get("coins", 0)


def test_a_domain_is_one_small_class():
    scores = {row["condition"]: row["score"] for row in rows_of([Budget()], CONDITIONS)}
    assert scores == {**dict.fromkeys(CONDITIONS, 100), "solo": 75}


def test_the_command_reads_all_three_formats(tmp_path):
    result = run("experiment", "deliberation", "--tasks", SAMPLE, "--condition", "free,protocol", "--out", tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "runs.jsonl").read_text().splitlines()]
    assert (result.exit_code, len(rows)) == (0, 12)
    rewards = {(row["task"], row["reward"], row["optimum"]) for row in rows}
    assert rewards == {("picnic", 4.5, 4.5), ("move", 5.5, 5.5), (3, 1, 1)}
    assert "What each step adds" in (tmp_path / "report.html").read_text()


def test_real_seats_are_metered_and_never_see_the_rationale(tmp_path):
    command = ("experiment", "deliberation", "--tasks", SAMPLE, "--tools", "on", "--rounds", 1, "--model", "m")
    with ModelServer(lambda body: "No idea.") as server:
        assert run(*command, "--base-url", server.url, "--out", tmp_path / "a").exit_code == 0
    rows = [json.loads(line) for line in (tmp_path / "a" / "runs.jsonl").read_text().splitlines()]
    assert all(row["no_decision"] and row["tokens"] == 15 * row["calls"] for row in rows)
    assert sum(row["calls"] for row in rows) == len(server.bodies)
    assert "Never shown" not in json.dumps(server.bodies)
    down = run(*command, "--base-url", closed_port_url(), "--out", tmp_path / "b")
    assert (down.exit_code, "Start the server" in down.stderr) == (2, True)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda tasks: {"tasks": tasks}, "one JSON list"),
        (lambda tasks: [tasks[0], tasks[0]], "task 2: another task has the id"),
        (lambda tasks: [{"id": 1}], "one of the keys"),
        (lambda tasks: [{**tasks[0], "stock_fragments": [{}]}], "stock_fragments"),
        (lambda tasks: [{**tasks[0], "stock_fragments": [{}, {}]}], "no plan earns"),
        (lambda tasks: [{**tasks[0], "guest_values_x100": [{}, {}]}], "same things"),
        (lambda tasks: [{**tasks[0], "ingredients": ["bread"]}], "same things"),
        (lambda tasks: [{**tasks[2], "correct_answer": "air"}], "possible answers"),
    ],
)
def test_a_wrong_file_names_its_cause(tmp_path, edit, cause):
    (path := tmp_path / "tasks.json").write_text(json.dumps(edit(json.loads(SAMPLE.read_text()))))
    with pytest.raises(ValueError, match=cause):
        load_tasks(path)
