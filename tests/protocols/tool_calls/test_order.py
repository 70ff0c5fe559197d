"""The order of a turn's calls is voted on, unless the app has said that any will do."""

from itertools import permutations

import pytest

from consensus import AgentError, Council, Plurality, Text, Veto
from consensus.protocols.tools import Chat, ToolCall, summary
from support.cli import run
from support.seats import says

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("backup", "wipe", "restore")]
BACKUP, WIPE, RESTORE = (ToolCall(tool["function"]["name"], {}) for tool in TOOLS)
DOWN = AgentError("connection", "down")


def turn(*seats, chat={}, id=None, **settings):  # noqa: B006
    agents = {f"seat {place}": seat if callable(seat) else says(seat) for place, seat in enumerate(seats)}
    return Chat(Council(agents, **{"answer": Text()} | settings), **chat).decide_sync("Go.", tools=TOOLS, id=id)


def names(outcome):
    return [call.name for call in outcome.value.tool_calls]


@pytest.mark.parametrize("chat", [{}, {"review": "sql"}])
@pytest.mark.parametrize(
    "honest",
    [
        [BACKUP, WIPE],
        [BACKUP, WIPE, RESTORE],
        [ToolCall("backup", {"table": "b"}), ToolCall("backup", {"table": "a"})],
        [ToolCall("backup", {"note": "long " * 2000}), WIPE],
    ],
)
def test_with_a_seat_down_a_liar_who_reverses_the_calls_decides_nothing(honest, chat):
    for seats in permutations([honest, honest[::-1], DOWN]):
        outcome = turn(*seats, chat=chat)
        assert (outcome.decided, outcome.reason) == (False, "split")
        assert "same calls in another order" in outcome.explain()


def test_a_split_over_the_calls_themselves_is_not_blamed_on_their_order():
    outcome = turn([WIPE, BACKUP], [BACKUP, RESTORE])
    assert outcome.reason == "split" and "another order" not in outcome.explain()


@pytest.mark.parametrize("honest", [[BACKUP, WIPE], [WIPE, BACKUP]])
def test_only_those_who_wrote_the_order_back_it(honest):
    outcome = turn(honest[::-1], honest[::-1], honest, honest, honest, wait_for_all=True)
    assert (names(outcome), outcome.support, outcome.withstands) == ([call.name for call in honest], 3, 2)
    assert outcome.value.order_agreed


def test_liars_who_reply_first_do_not_choose_the_order_of_a_plurality():
    slow = [says([BACKUP, WIPE], after=0.01) for _ in range(2)]
    outcome = turn([WIPE, BACKUP], *slow, DOWN, DOWN, answer=bool, rule=Plurality(), tolerate=1)
    assert (names(outcome), outcome.support, outcome.withstands) == (["backup", "wipe"], 2, 1)


def test_a_veto_seat_consents_only_to_its_own_order():
    assert turn([WIPE, BACKUP], [WIPE, BACKUP], [BACKUP, WIPE], veto=Veto("seat 2")).reason == "vetoed"


def test_a_later_round_that_was_asked_for_may_mend_it():
    outcome = turn([BACKUP, WIPE], says([WIPE, BACKUP], [BACKUP, WIPE]), DOWN, rounds=2)
    assert (names(outcome), outcome.rounds) == (["backup", "wipe"], 2)


def test_in_any_order_an_order_that_too_few_wrote_is_marked(tmp_path):
    seats, journal = ([WIPE, BACKUP], [BACKUP, WIPE], DOWN), tmp_path / "j.db"
    outcome = turn(*seats, chat={"any_order": True}, journal=journal, id="free")
    assert (sorted(names(outcome)), outcome.value.order_agreed) == (["backup", "wipe"], False)
    assert summary(outcome)["not_agreed"] == [{"order": [call.id for call in outcome.value.tool_calls]}]
    assert turn(DOWN, DOWN, DOWN, chat={"any_order": True}, journal=journal, id="free").value == outcome.value
    assert not turn(*seats, journal=journal).decided
    assert "2 the same, 0 different" in run("replay", journal).stdout
