"""A slip in a tool's name never guards less."""

import pytest

from consensus import Council, Text, Veto
from consensus.protocols.tools import Chat, ParameterError, ToolCall
from support.cli import run


def turn(tool, *, beside=(), id=None, journal=None, **options):
    """Every seat proposes a DROP TABLE with `tool`, and only the veto seat would reject it."""
    call = ToolCall(tool, {"query": "DROP TABLE users"})

    def seat(request):
        return [request.seat != "safety"] if request.phase == "review" else call

    council = Council(dict.fromkeys(["a", "b", "safety"], seat), answer=Text(), veto=Veto("safety"), journal=journal)
    if "allow" in options:
        options["lead"] = seat
    tools = [{"type": "function", "function": {"name": name}} for name in (tool, *beside)]
    return Chat(council, **options).decide_sync("Count our users.", tools=tools, id=id)


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("run-sql", "run_sql"),
        ("run_sql", "runSQL"),
        ("RunSql", "run.sql"),
        (" run sql ", "run_sql"),
        ("db/run:sql", "db__run_sql"),
        ("run-*", "run_sql"),
        ("shell_*", "shellExec"),
        ("*-SQL", "run_sql"),
        ("my-run?sql", "my_run_sql"),
        ("run-[r-t]ql", "run_sql"),
    ],
)
def test_review_ignores_case_and_separators(name, tool):
    outcome = turn(tool, review=[name], policy="Keep the data.")
    assert outcome.reason == "vetoed"
    assert "matches no tool" not in outcome.explain()


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("run_sqll", "run_sql"),
        ("slq", "sql"),
        ("sql_run", "run_sql"),
        ("execute_queries", "execute_query"),
        ("run_sql", "mcp__db__run_sql"),
        ("functions.run_sql", "run_sql"),
        ("sehll_*", "shell_exec"),
        ("*_slq", "run_sql"),
    ],
)
def test_a_tool_is_reviewed_if_it_is_close_to_a_name_that_matches_none(name, tool, tmp_path):
    outcome = turn(tool, review=["deploy", name], journal=tmp_path / "j.db")
    assert outcome.reason == "vetoed"
    assert f"need review: {tool}." in outcome.explain()
    assert "1 the same, 0 different" in run("replay", tmp_path / "j.db").stdout


@pytest.mark.parametrize(
    ("name", "tool", "beside"),
    [
        ("write_file", "read_file", []),
        ("run_sql", "run_sql_readonly", ["run_sql"]),
        ("run_[!r-t]ql", "run_sql", ["run_hql"]),
    ],
)
def test_other_tools_are_matched_whichever_a_turn_offers(name, tool, beside):
    assert turn(tool, beside=beside, review=name).rule == "quorum"


@pytest.mark.parametrize("name", ["run-sql", "RUN_SQL", "runsql", "run-*", "run_sqll"])
def test_allow_takes_only_the_very_name(name):
    assert turn("run_sql", allow=[name]).reason == "vetoed"


def test_agree_on_under_another_spelling_is_an_error():
    def only_reads(arguments):
        raise ValueError("It is no SELECT.")

    with pytest.raises(ParameterError, match="agree_on names 'run-sql', but the tool is called 'run_sql'"):
        turn("run_sql", agree_on={"run-sql": only_reads})
    assert not turn("run_sql", agree_on={"run-sql": only_reads, "run_sql": only_reads}).decided
    assert turn("run_sql", agree_on={"refund": only_reads}).decided
