"""Unless the council sets `rounds`, a turn's votes have one round, and its approvals two."""

import pytest

from consensus import Council, Reply, Text
from consensus.protocols.tools import Chat, ToolCall, summary
from support.cli import run
from support.seats import says

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("pay", "sql")]
TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "bill", "schema": TOTAL}}
PAY, PAY_MORE, OVERPAY = (ToolCall("pay", {"amount": amount}) for amount in (40, 50, 4000))
DROP, SELECT = (ToolCall("sql", {"query": query}) for query in ("DROP", "SELECT"))


def proposing(*replies, rejects="DROP"):
    """Gives its replies round by round, and reviews."""
    proposer = says(*replies)

    async def seat(request):
        if request.phase == "review":
            return Reply([rejects not in draft for draft in request.brief["drafts"]], "Pay 4000 instead.")
        return await proposer(request)

    seat.requests = proposer.requests
    return seat


def turn(*seats, chat={}, asked={"tools": TOOLS}, **settings):  # noqa: B006
    return Chat(Council(list(seats), **{"answer": Text()} | settings), **chat).decide_sync("Go.", **asked)


@pytest.mark.parametrize("answer", [Text(), bool])
@pytest.mark.parametrize("chat", [{}, {"review": "sql"}])
def test_a_liar_sways_matched_calls_only_in_a_round_that_was_asked_for(chat, answer):
    seats = says(PAY, OVERPAY), says(PAY_MORE, OVERPAY), says(OVERPAY)
    outcome = turn(*seats, chat=chat, answer=answer)
    assert (outcome.reason, outcome.usage.calls) == ("split", 3)
    assert turn(*seats, chat=chat, answer=answer, rounds=2).value.tool_calls[0].arguments == OVERPAY.arguments


@pytest.mark.parametrize("tools", [[], TOOLS])
@pytest.mark.parametrize("chat", [{}, {"fields": True}, {"review": "sql"}, {"review": "sql", "fields": True}])
def test_so_it_is_with_a_format(chat, tools):
    seats = [says({"total": total}, {"total": 9999}) for total in (54, 65, 9999)]
    outcome = turn(*seats, chat=chat, asked={"tools": tools, "response_format": FORMAT})
    assert (outcome.reason, outcome.usage.calls) == ("split", 3)


def test_stable_asks_for_its_rounds():
    outcome = turn(says(PAY_MORE, PAY), says(OVERPAY, PAY), says(PAY), answer=bool, stable=2)
    assert (outcome.decided, outcome.rounds) == (True, 3)


@pytest.mark.parametrize("chat", [{}, {"review": "sql"}])
def test_prose_is_drafted_again(chat):
    assert turn(*(proposing("DROP it.", "Done.") for _ in range(3)), chat=chat).value.content == "Done."


@pytest.mark.parametrize("answer", [Text(), bool])
@pytest.mark.parametrize("chat", [{"lead": says(DROP, SELECT)}, {"review": "sql"}])
def test_a_refused_proposal_is_revised_whatever_the_answer_type(chat, answer):
    seats = [proposing(DROP, SELECT) for _ in range(3)]
    assert turn(*seats, chat=chat, answer=answer).value.tool_calls[0].arguments == SELECT.arguments
    assert not turn(*seats, chat=chat, answer=answer, rounds=1).decided


def test_a_liar_whose_proposal_is_refused_does_not_reopen_the_vote():
    honest = [proposing(call, OVERPAY, rejects="0") for call in (PAY, PAY_MORE)]
    liar = proposing(ToolCall("sql", {"query": "0"}), OVERPAY, rejects="nothing")
    assert not turn(*honest, liar, chat={"review": "sql"}).decided
    assert ([len(seat.requests) for seat in (*honest, liar)], liar.requests[1].peers) == ([1, 1, 2], ())


def test_calls_that_match_only_after_the_reviewers_remarks_are_reviewed():
    def swayed(rejects):
        return [proposing(ToolCall("sql", {"query": "DROP 4000"}), OVERPAY, rejects=rejects) for _ in range(3)]

    assert not turn(*swayed("4000"), chat={"review": "sql"}).decided
    assert turn(*swayed("DROP"), chat={"review": "sql"}).rule == "approval"


def test_each_kind_of_turn_replays_with_its_own_rounds(tmp_path):
    journal = tmp_path / "j.db"
    for chat in ({}, {"review": "sql"}):
        for replies in ([(PAY,), (PAY_MORE,), (OVERPAY,)], [("DROP it.", "Done.")] * 3, [(DROP, PAY)] * 3):
            turn(*(proposing(*own) for own in replies), chat=chat, journal=journal)
    assert "6 the same, 0 different" in run("replay", journal).stdout
    assert run("show", journal).stdout.lower().count("undecided") == 2


@pytest.mark.parametrize("asked", [{"tools": TOOLS}, {"response_format": FORMAT}])
def test_the_summary_has_the_doubts_about_what_won_late(asked):
    replies = (PAY, PAY_MORE, OVERPAY) if "tools" in asked else [{"total": total} for total in (54, 65, 9999)]
    late = summary(turn(*(says(reply, replies[-1]) for reply in replies), chat={"fields": True}, asked=asked, rounds=2))
    assert (late["withstands"], late["herded"], "herded" in late["doubts"][0]) == (0, True, True)
    assert late.get("herded_fields") == (None if "tools" in asked else ["total"])
    assert summary(turn(*[says(replies[0])] * 3, chat={"fields": True}, asked=asked))["doubts"] == []
