"""The configs that a report prints run as they stand, and cost what it says."""

import json
import random
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

from consensus import Budget, Choice, Council, Reply
from consensus.adapters.config import load_council
from consensus.adapters.config.notes import seat_note
from consensus.adapters.config.seats import SeatConfig
from consensus.adapters.models import OpenAIAgent
from consensus.journal.edits import Edit, add_edits
from consensus.journal.store import Journal
from consensus.learning.advice.toml import assignments, comment
from consensus.tasks import run_sync
from support.cli import run
from support.journals import TOPICS, decide_tickets, truth
from support.server import ModelServer, completion

TICKETS = 20
# Skill, dollars for a million tokens, tokens written, and max_tokens. By ceiling, "wordy" is the cheapest to ask,
# and by what it really costs, the dearest.
MODELS = {
    "terse": (0.95, 10, 50, 2000),
    "wordy": (0.7, 2, 1500, 2000),
    "plain": (0.75, 4, 100, 1500),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def respond(body):
    skill, _, written, _ = MODELS[body["model"]]
    number = str(body["messages"]).partition("Ticket ")[2][:2]
    draw = random.Random(f"{body['model']} {number}")
    answer = truth(number) if draw.random() < skill else draw.choice(TOPICS)
    return completion(json.dumps({"reason": "", "answer": answer}), usage=(300, written))


def seats_text(url, **caps):
    return "".join(
        f'[[seats]]\nmodel = "{model}"\nbase_url = "{url}"\nmax_tokens = {caps.get(model, cap)}\n'
        f"input_price = {price / 4}\noutput_price = {price}\n"
        for model, (_, price, _, cap) in MODELS.items()
    )


def batch(name, *flags, rows=TICKETS):
    Path("t.csv").write_text("id,text\n" + "".join(f"{10 + row},Ticket {10 + row}\n" for row in range(rows)))
    files = ("--journal", f"{name}.db", "--out", f"{name}.csv")
    result = run("batch", "t.csv", "--column", "text", "--id-column", "id", *files, *flags)
    assert "rows decided" in result.stdout + result.stderr or "row decided" in result.stdout + result.stderr, (
        result.stderr
    )


def report(*flags, journal="j.db"):
    result = run("report", journal, "--json", *flags)
    assert result.exit_code == 0, result.stderr
    found = json.loads(result.stdout)
    return {row["name"]: row for row in (*found["what_if"], *found["choices"]) if "config" in row}


def saved(row, name="printed.toml"):
    Path(name).write_text(row["config"], "utf-8")
    return name


async def cost_of_running(row):
    outcomes = load_council(saved(row)).decide_many(f"Ticket {10 + number}" for number in range(TICKETS))
    return sum([outcome.usage.dollars async for outcome in outcomes]) / TICKETS


def test_every_printed_config_runs_and_costs_what_was_promised():
    with ModelServer(respond) as server:
        Path("c.toml").write_text(f"options = {TOPICS}\nwait_for_all = true\n{seats_text(server.url)}")
        batch("j", "--config", "c.toml")
        ids = [decision.id for decision in Journal("j.db").decisions()]
        add_edits(Journal("j.db"), [Edit(id, 0, 1, "random", "", 0, label=json.dumps(truth(id))) for id in ids])
        # Here a higher cap makes "wordy" the last to be asked, and "plain" has another price.
        own = seats_text(server.url, wordy=30_000).replace("output_price = 4", "output_price = 1")
        Path("own.toml").write_text(f"staged = true\n{own}")
        rows = report("--what-if", "own.toml")
        assert {"own.toml", "plurality", "chosen ladder", "calibrated, tolerate=1"} <= rows.keys()
        assert rows["own.toml"]["dollars"] < 0.7 * rows["quorum 2 of 3"]["dollars"]

        async def costs_by_config():
            distinct = {row["config"]: row for row in rows.values()}
            return {config: await cost_of_running(row) for config, row in distinct.items()}

        costs = run_sync(costs_by_config())
        for name, row in rows.items():
            assert costs[row["config"]] == pytest.approx(row["on_labels"]["dollars"], rel=0.1), name
            assert row["fill_in"] == []
        batch("more", "--config", saved(rows["calibrated, tolerate=1"]), rows=2)


def test_seats_from_flags_are_noted_once_and_a_system_prompt_must_be_given_again(monkeypatch):
    monkeypatch.setenv("OUR_KEY", "4711-key-4711")
    with ModelServer(respond) as server:
        seats = ("--model", "terse", "--seats", 2, "--base-url", server.url, "--api-key-env", "OUR_KEY")
        flags = (*seats, "--temperature", 0.3, "--system", 'Be "brief".\n4711', "--options", ",".join(TOPICS))
        batch("j", *flags, rows=2)
        row = report()["quorum 2 of 2"]
        assert row["fill_in"] == ["terse#1: system", "terse#2: system"]
        with pytest.raises(ValueError, match="terse#1 lacks its system"):
            load_council(saved(row))
        assert report("--system", "Another")["quorum 2 of 2"] == row
        council = load_council(saved(report("--system", 'Be "brief".\n4711')["quorum 2 of 2"]))
        assert council.plan.fingerprint == next(Journal("j.db").decisions()).setup["fingerprint"]
        assert council.decide_sync("Ticket 10").decided and server.headers[-1]["authorization"].endswith("4711")

        calls = len(server.bodies)
        batch("j", *flags, "--max-tokens", 99, rows=2)
        assert len(server.bodies) == calls
    with closing(sqlite3.connect("j.db")) as db:
        assert db.execute("SELECT count(*) FROM notes").fetchone() == (1,)
        assert "4711-key" not in (dump := "".join(db.iterdump())) and "brief" not in dump


def test_a_config_file_supplies_the_seats_that_python_built_if_they_are_the_same():
    with ModelServer(respond) as server:
        seats = {model: OpenAIAgent(model, base_url=server.url) for model in MODELS}
        decide_tickets(Council(seats, answer=Choice(TOPICS), journal="j.db"), [10])
    assert report()["only terse"]["fill_in"] == ["terse: model"]
    Path("c.toml").write_text(seats_text(server.url) + "temperature = 1\n")
    rows = report("--config", "c.toml")
    assert rows["quorum 2 of 3"]["fill_in"] == ["plain: model"]
    assert load_council(saved(rows["only terse"])).plan.agents["terse"].base_url == server.url


def test_seats_that_python_built_are_priced_as_the_config_file_prices_them():
    with ModelServer(respond) as server:
        seats = {model: OpenAIAgent(model, base_url=server.url, input_price=1, output_price=1) for model in MODELS}
        decide_tickets(Council(seats, answer=Choice(TOPICS), journal="j.db", wait_for_all=True), [10])
    Path("c.toml").write_text(seats_text(server.url))
    assert report("--config", "c.toml")["only terse"]["dollars"] == pytest.approx((300 * 2.5 + 50 * 10) / 1e6)
    assert worth_giving() == ["--config"]
    Path("other.toml").write_text('[[seats]]\nmodel = "other"')
    assert worth_giving("--config", "other.toml") == []


def worth_giving(*flags):
    return json.loads(run("report", "j.db", "--json", *flags).stdout)["councils"][0]["worth_giving"]


def test_a_printed_config_keeps_its_roster_and_any_other_gives_way():
    with ModelServer(respond) as server:
        Path("c.toml").write_text(f"options = {TOPICS}\n{seats_text(server.url)}")
        load_council("c.toml", journal="j.db").decide_sync("Ticket 10")
    agents = dict.fromkeys(["other", *reversed(MODELS)], lambda request: TOPICS[0])
    assert load_council(saved(report()["majority without wordy"]), agents=agents).seats == ("terse", "plain")
    assert load_council("c.toml", agents=agents).seats == tuple(agents)


def test_unreadable_attempts_are_in_the_promised_cost():
    async def seat(request):
        is_unreadable = (request.seat, request.attempt) == ("ann", 1)
        return Reply("um", dollars=0.25) if is_unreadable else Reply(True, dollars=1)

    seat.ceiling = Budget(dollars=1)
    seats = dict.fromkeys(("ann", "bob", "cy"), seat)
    Council(seats, answer=bool, journal="j.db", wait_for_all=True).decide_sync("?")
    rows = report()
    assert rows["only ann"]["dollars"] == 1.25 and worth_giving() == []
    for name, row in rows.items():
        used = load_council(saved(row), agents=seats).decide_sync("?").usage
        assert (row["calls"], row["dollars"], row["most_dollars"]) == (used.calls, used.dollars, used.dollars), name


def test_a_server_that_the_environment_chose_is_in_the_config(monkeypatch):
    Path("c.toml").write_text(f'options = {TOPICS}\njournal = "j.db"\n[[seats]]\nmodel = "terse"\ncount = 2')
    monkeypatch.setenv("OPENAI_API_KEY", "4711-key-4711")
    with ModelServer(respond) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        load_council("c.toml").decide_sync("Ticket 10")
    monkeypatch.delenv("OPENAI_BASE_URL")
    seat = tomllib.loads(report()["quorum 2 of 2"]["config"])["seats"][0]
    assert (seat["base_url"], seat["api_key_env"]) == (server.url, "OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://s3cret.gateway.example/v1")
    assert SeatConfig(model="m").described()[0]["withheld"] == ["base_url"]


@pytest.mark.parametrize("host", ["localhost:80", "10.0.0.7", "[::1]", "api.openai.com", "openrouter.ai"])
def test_a_host_that_can_hold_no_token_is_noted(host):
    assert seat_note({"base_url": f"https://{host}/v1"})["withheld"] == []


@pytest.mark.parametrize(
    "secret",
    [
        {"base_url": "https://localhost/s3cret/v1"},
        {"base_url": "https://me:s3cret@localhost/v1"},
        {"base_url": "https://s3cret.gateway.example/v1"},
        {"extra_body": {"account_id": 4711}},
        {"api_key_env": "s3cret"},
        {"header_env": {"x-key": "s3cret"}},
        {"extra_headers": {"x-team": "s3cret"}},
        {"extra_query": {"team": "s3cret"}},
        {"extra_body": {"metadata": {"team": "s3cret"}}},
        {"settings": {"pin": 1234}},
        {"system": "s3cret"},
    ],
)
def test_what_may_be_secret_is_withheld(secret):
    plain = {"model": "m", "extra_body": {"reasoning": {"effort": "low", "max_tokens": 5}}, "api_key_env": "MY_KEY"}
    kept = {key: value for key, value in plain.items() if key not in secret}
    assert seat_note(plain | secret) == {"settings": kept, "withheld": list(secret)}


class Refund(BaseModel):
    amount: int
    why: str


NULLABLE = {"type": "object", "properties": {"amount": {"type": "integer"}, "why": {"enum": ["it's", None]}}}


@pytest.mark.parametrize(
    ("answer", "reply", "agree_on"),
    [
        (bool, "yes", None),
        (int, "3", None),
        (float, "3.5", None),
        (str, "Paris", None),
        (Literal[1, 2], "2", None),
        (Choice(['a "b"', "c\\d 😀"]), 'a "b"', None),
        (NULLABLE, '{"amount": 1, "why": null}', ["amount"]),
        (Refund, '{"amount": 1, "why": ""}', ["amount"]),
    ],
)
def test_a_config_has_its_answer_type(answer, reply, agree_on):
    seats = {"ann": lambda request: reply}
    seats["bob"] = seats["ann"]
    first = Council(seats, answer=answer, agree_on=agree_on, journal="j.db", timeout=300).decide_sync("?")
    council = load_council(saved(report()["quorum 2 of 2"]), agents=seats, journal="again.db")
    again = council.decide_sync("?")
    before, after = (next(Journal(name).decisions()) for name in ("j.db", "again.db"))
    assert again.decided and repr(again.value) == repr(first.value) and after.limits.timeout == 300
    assert all(before.setup[key] == after.setup[key] for key in ("answer", "agree_on", "fingerprint"))


def test_rows_bring_their_own_options_again():
    seats = dict.fromkeys(("ann", "bob"), lambda request: "b")
    council = Council(seats, answer=Choice(), journal="j.db")
    for options in ("ab", "bc"):
        council.decide_sync("?", options=list(options))
    row = report()["only ann"]
    assert row["replayed"] == 2
    assert load_council(saved(row), agents=seats).decide_sync("?", options=["b", "z"]).value == "b"


def test_a_class_or_a_function_that_no_file_can_name_must_be_given():
    class Local(BaseModel):
        amount: int

    seats = dict.fromkeys(("ann", "bob"), lambda request: '{"amount": 1}')
    given = {"answer": Local, "agree_on": lambda value: value.amount}
    Council(seats, journal="j.db", **given).decide_sync("?")
    path = saved(report()["only ann"])
    with pytest.raises(ValueError, match="lacks its answer type"):
        load_council(path, agents=seats)
    with pytest.raises(ValueError, match="lacks its function for agree_on"):
        load_council(path, agents=seats, answer=Local)
    assert load_council(path, agents=seats, **given).seats == ("ann",)


def test_text_stays_text():
    text = "a\"'\\\n[[seats]]\x1b\x7f\u2028\U000e0001 é"
    table = {text: text, "list": ['"', 1.5e-07, True], "table": {text: 1}}
    assert tomllib.loads("\n".join([comment(text), *assignments(table)])) == table
