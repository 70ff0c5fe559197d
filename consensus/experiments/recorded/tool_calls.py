"""`Chat` on the tool calls that real models proposed. Recorded seats cannot review, so this measures matching."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.agent import Request
from consensus.council.council import Council
from consensus.experiments.recorded.recordings import ALONE, Recorded, Recording
from consensus.experiments.summary import Pooled, Row, grouped
from consensus.outcome import Decided
from consensus.protocols.text import Text
from consensus.protocols.tools import Chat, ParameterError, ToolCall
from consensus.report import Block, Heading, Plot, Series, Table

QUORUM = "quorum of all"
ANY_ORDER = "quorum of all, in any order"

INTRODUCTION = (
    "Tool calls are matched by Chat, from each model's recorded calls, in one round with no retry. Recorded seats "
    "cannot review, so once a quorum calls no tool, its prose is taken as approved, though that step counts as calls. "
    "The quorum must write the calls in one order, except where the method says any order. A turn is right if it makes "
    "exactly the wanted calls, in any order, each with accepted arguments; strings compare without case, spaces or "
    "the marks ,./-_*^. A single model is undecided where its reply does not fit the tool."
)


def conditions(recording: Recording) -> list[tuple[int, str]]:
    methods = [*(ALONE + seat for seat in recording.seats), ANY_ORDER, QUORUM]
    return [(0, method) for method in methods]


async def _recite(request: Request) -> Any:
    if "drafts" in request.brief:
        return [True] * len(request.brief["drafts"])
    return request.context.get(request.seat, "")


async def run(recording: Recording, questions: Sequence[Recorded], method: str) -> Row:
    seats = [method.removeprefix(ALONE)] if method.startswith(ALONE) else recording.seats
    council = Council(dict.fromkeys(seats, _recite), answer=Text(), rounds=1, retries=0)
    chat = Chat(council, any_order=method == ANY_ORDER)
    counts = Counter[str]()
    for question in questions:
        try:
            outcome = await chat.decide(question.question, tools=question.tools, context=question.replies)
        except ParameterError:
            continue  # A tool that cannot be used leaves every method undecided.
        counts["calls"] += outcome.usage.calls
        if isinstance(outcome, Decided):
            is_right = are_wanted(outcome.value.tool_calls, json.loads(question.gold))
            counts.update(["decided", "right" if is_right else "wrong"])
    undecided = len(questions) - counts["decided"]
    return {**counts, "undecided": undecided, "questions": len(questions), "calls": counts["calls"] / len(questions)}


def are_wanted(calls: Sequence[ToolCall], gold: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the calls pair off with the wanted ones. A call may suit several, so this is a matching."""
    taken: dict[int, ToolCall] = {}

    def place(call: ToolCall, tried: set[int]) -> bool:
        for at, wanted in enumerate(gold):
            if at not in tried and call.name == wanted["name"] and _fits(call.arguments, wanted["allowed"]):
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = call
                    return True
        return False

    return len(calls) == len(gold) and all(place(call, set()) for call in calls)


def _fits(given: Mapping[str, Any], allowed: Mapping[str, Any]) -> bool:
    options = {name: values if isinstance(values, list) else [values] for name, values in allowed.items()}
    return given.keys() <= options.keys() and all(
        any(_is(given[name], value) for value in values) if name in given else "" in values
        for name, values in options.items()
    )


def _is(given: Any, wanted: Any) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return _fits(given, wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_is, given, wanted))
    if isinstance(given, str) and isinstance(wanted, str):
        return _plain(given) == _plain(wanted)
    return bool(given == wanted)


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower()


def findings(rows: Sequence[Row]) -> list[Block | str]:
    blocks: list[Block | str] = []
    shares = [Pooled(end, end) for end in ("right", "wrong", "undecided")]
    for (name,), own in grouped(rows, ["set"]).items():
        scores = {m: [share.of(folds) for share in shares] for (m,), folds in grouped(own, ["method"]).items()}
        best = max((method for method in scores if method.startswith(ALONE)), key=lambda m: scores[m][0].value)
        shown = {"best single" if m == best else m: it for m, it in scores.items() if m in (best, QUORUM, ANY_ORDER)}
        series = [
            Series(share.field, [(method, score[at]) for method, score in shown.items()], "bar")
            for at, share in enumerate(shares)
        ]
        blocks += [Heading(f"Tool calls: {name}"), f"The best single model, with hindsight, is {best[len(ALONE) :]}."]
        blocks.append(Table(["method", *(share.field for share in shares)], [[m, *it] for m, it in shown.items()]))
        blocks.append(Plot(f"How requests end: {name}", series, y="share of requests", percent=True))
    return blocks
