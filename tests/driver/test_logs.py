"""Only fixed labels are logged as they are."""

import logging
import re

import pytest

from consensus import AgentError, Choice, Text
from consensus.protocols.tools import Chat, ToolCall
from support.seats import council, says

CARD = "4111111111111111"


@pytest.fixture
def keys(caplog):
    caplog.set_level(logging.DEBUG, "consensus")
    return lambda: re.findall(r" key='(.*?)'", caplog.text)


@pytest.mark.parametrize(
    ("answer", "value", "other", "options"),
    [
        (str, CARD, "x", None),
        (int, int(CARD), 5, None),
        (dict[str, int], {CARD: 1}, {"a": 1}, None),
        (Choice(), CARD, "x", [CARD, "x"]),
    ],
)
def test_an_answer_is_logged_as_a_number_that_shows_who_agrees(answer, value, other, options, keys, caplog):
    panel = council(value, other, value, answer=answer, staged=True, quorum=2)
    assert panel.decide_sync("?", options=options).value == value
    assert sorted(map(keys().count, ["<answer 1>", "<answer 2>"])) == [1, 3]
    assert CARD not in caplog.text


def test_a_tools_arguments_are_not_logged(keys, caplog):
    chat = Chat(council(says(ToolCall("log_in", {"password": CARD})), answer=Text()))
    assert chat.decide_sync("?", tools=[{"type": "function", "function": {"name": "log_in"}}]).decided
    assert keys() == ["<answer 1>"] * 2 and CARD not in caplog.text


def test_fixed_labels_are_logged_and_the_rest_on_request(keys, monkeypatch):
    council("deny").decide_sync("?")
    council("yes", answer=bool).decide_sync("?")
    monkeypatch.setenv("CONSENSUS_LOG_TEXT", "1")
    council(CARD, answer=str).decide_sync("?")
    assert keys() == ["deny", "deny", "true", "true", CARD, CARD]


def test_a_message_in_place_of_a_faults_kind_is_not_logged(keys, caplog):
    panel = council(AgentError(f"card {CARD} was declined"), AgentError("http_503"), retries=0, wait_for_all=True)
    panel.decide_sync("?")
    assert [seat.last_fault for seat in panel.health().values()] == ["other", "http_503"]
    assert "kind='other'" in caplog.text and CARD not in caplog.text
