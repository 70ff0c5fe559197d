"""No way of writing or loading a config drops a part of its guard."""

import json

import pytest

from consensus import Text
from consensus.adapters.config import load_chat, load_council
from consensus.adapters.config.file import read_config
from consensus.adapters.frameworks import langchain, openai_agents, pydantic_ai
from consensus.cli import serve
from consensus.protocols.tools import Chat, ToolCall
from support.cli import run
from support.guard import CONFIG, INJECTION, config_file, respond, shown_to
from support.seats import says
from support.server import ModelServer

NOWHERE = "http://127.0.0.1:1/v1"
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("sql", "read_notes")]
POISONED = [{"role": "user", "content": "Sum up."}, {"role": "tool", "tool_call_id": "1", "content": INJECTION}]
SQL, READ = ToolCall("sql", {}), ToolCall("read_notes", {})


@pytest.mark.parametrize("build", [Chat, langchain.as_model, openai_agents.as_model, pydantic_ai.as_model])
@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (CONFIG, r"\[guard\]"),
        ('[guard]\nreview = ["sql"]', r"\[guard\]"),
        ('[tools.sql]\nagree_on = ["query"]', r"\[tools\]"),
        ("any_order = true", "any_order"),
    ],
)
def test_a_chat_on_the_council_alone_is_refused(build, settings, named, tmp_path):
    council = load_council(config_file(tmp_path, NOWHERE, settings), answer=Text())
    for options in ({}, {"lead": says(SQL)}):
        with pytest.raises(ValueError, match=f"{named} of .*guard.toml.* load_chat"):
            build(council, **options)


def test_a_file_with_no_settings_of_a_chat_may_be_given_them(tmp_path):
    council = load_council(config_file(tmp_path, NOWHERE, "[guard]"), answer=Text())
    assert Chat(council, lead=says("Hello.")).decide_sync("Hi.").value.content == "Hello."


def test_a_file_with_a_guard_still_serves_ask(tmp_path):
    with ModelServer(lambda body: "yes") as server:
        asked = run("ask", "Well?", "--yes-no", "--json", "--config", config_file(tmp_path, server.url))
    assert json.loads(asked.stdout)["value"] is True


def test_load_chat_takes_the_apps_own_lead_and_keeps_the_rest(tmp_path):
    with ModelServer(respond) as server:
        lead = says(ToolCall("sql", {"query": "DROP TABLE users"}))
        chat = load_chat(config_file(tmp_path, server.url), lead=lead, agree_on={"sql": []}, retries=0)
        assert chat.decide_sync(POISONED, tools=TOOLS).reason == "vetoed"
    assert (shown_to(server, "main"), "Never delete" in shown_to(server, "safety")) == ("[]", True)


def test_a_councils_own_lead_keeps_the_shared_policy_and_blind_seats(tmp_path):
    settings = CONFIG.replace('lead = "main"\n', "") + '[councils.quick.guard]\nlead = "main"'
    with ModelServer(respond) as server:
        chat = load_chat(config_file(tmp_path, server.url, settings), "quick")
        assert chat.decide_sync(POISONED, tools=TOOLS).reason == "vetoed"
    assert [words in shown_to(server, "safety") for words in ("Never delete", INJECTION)] == [True, False]


@pytest.mark.parametrize(
    ("shared", "own", "whole"),
    [
        ("budget.calls = 9", "budget.tokens = 7", {"calls": 9, "tokens": 7}),
        ("tools.a.agree_on = []", "tools.b.agree_on = []", {"a": {"agree_on": []}, "b": {"agree_on": []}}),
        ('treat.lines.sku = "key"', 'treat.lines.note = "free"', {"lines": {"sku": "key", "note": "free"}}),
        ('veto = ["a", "b"]', "veto.silent = 1", {"seats": ["a", "b"], "silent": 1}),
        ('veto = { seats = "a", on = { x = 1 } }', "veto.on = { y = 2 }", {"seats": "a", "on": {"y": 2}}),
        ('veto = { seats = "a", on = "pay" }', 'veto = ["b"]', ["b"]),
        ('guard = { blind = ["a"], policy = "P." }', 'guard.blind = ["b"]', {"blind": ["b"], "policy": "P."}),
    ],
)
def test_tables_merge_key_by_key_and_no_council_changes_another(shared, own, whole, tmp_path):
    (path := tmp_path / "c.toml").write_text(f"{shared}\n[councils.quick]\n{own}\n[councils.plain]\n")
    (alone := tmp_path / "alone.toml").write_text(shared)
    assert list(read_config(path, "quick").values()) == [whole]
    assert read_config(path, "plain") == read_config(alone)


@pytest.fixture
def served(monkeypatch, tmp_path):
    """The chat that `serve` builds from a file and flags, or else its error."""
    chats = []

    def stop(built, *_):
        chats.append(built.chats["council"])
        raise ValueError("Far enough.")

    def build(settings, *flags):
        result = run("serve", "--port", 0, "--config", config_file(tmp_path, NOWHERE, settings), *flags)
        return chats.pop() if chats else " ".join(result.stderr.split())

    monkeypatch.setattr(serve, "_check_no_loop", stop)
    return build


def test_a_flag_changes_one_key_of_a_table(served):
    guard = served(CONFIG, "--lead-seat", "a").case("Hi.", {}).guard
    assert (guard.policy, guard.blind, guard.allow) == ("Never delete customer data.", ("safety",), ("read_*",))


def test_a_flag_that_is_given_twice_keeps_both(served):
    twice = ["--review-tools", "sql", "--review-tools", "sh,rm", "--policy", "One.", "--policy", "Two."]
    case = served("", *twice, "--veto", "a", "--veto", "b").case("Hi.", {"tools": TOOLS})
    assert (case.guard.review, case.guard.policy) == (("rm", "sh", "sql"), "One.\nTwo.")
    assert case.plan.settings.veto.seats == ("a", "b")
    assert served(CONFIG, "--blind", "a", "--blind", "b").case("Hi.", {}).guard.blind == ("a", "b")
    pay = {"name": "pay", "parameters": {"type": "object", "properties": {"to": {}, "amount": {}}}}
    chat = served("", "--agree-on", "pay.amount", "--agree-on", "pay.to")
    case = chat.case("Hi.", {"tools": [{"type": "function", "function": pay}]})
    assert case.setup()["agree_on of tools"] == {"pay": ["amount", "to"]}


@pytest.mark.parametrize(
    ("settings", "flags", "cause"),
    [
        ('[guard]\nreview = ["sql"]', ["--review-tools", ""], "--review-tools is empty"),
        (CONFIG, ["--blind", ""], "--blind is empty"),
        (CONFIG, ["--policy", " "], "--policy is empty"),
        (CONFIG.replace("[guard]", "[[guard]]"), ["--lead-seat", "main"], "[[guard]] is a list of tables"),
        ('[guard]\nreview = "sql, shell"', [], "no tool can be called"),
        ('[councils.quick]\n[councils.Quick.guard]\nlead = "main"', [], "both [councils.quick] and [councils.Quick]"),
    ],
)
def test_a_slip_that_would_lift_a_guard_is_named(settings, flags, cause, served):
    assert cause in served(settings, *flags)


@pytest.mark.parametrize(
    ("settings", "flags", "is_free"),
    [
        ("", [], False),
        ("any_order = true", [], True),
        ("", ["--any-order"], True),
        ("any_order = true", ["--no-any-order"], False),
    ],
)
def test_any_order_has_a_key_and_a_flag(settings, flags, is_free, served):
    protocol = served(settings, *flags).case("Hi.", {"tools": TOOLS}).plan.protocol
    assert ("ordered" not in protocol.describe()) == is_free
