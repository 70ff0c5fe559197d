"""`Chat` on the tool calls that real models proposed. Recorded seats cannot review, so this measures matching."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.agent import Request
from consensus.council.council import Council
from consensus.experiments.recorded.recordings import ALONE, Recorded, Recording
from consensus.experiments.summary import Pooled, Row, grouped_by
from consensus.outcome import Decided
from consensus.protocols.text import Text
from consensus.protocols.tools import Chat, ParameterError, ToolCall
from consensus.report import Block, Heading, Interval, Plot, Series, Table

QUORUM = "quorum of all"
ANY_ORDER = "quorum of all, in any order"

_ENDS = ("right", "wrong", "undecided")
_MAY_BE_LEFT_OUT = ""  # Among an argument's allowed values.
_IGNORED_MARK = re.compile(r"[ ,./\-_*^]")  # So "New York, NY" is "new-york ny".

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
    if not given.keys() <= options.keys():
        return False
    for name, values in options.items():
        if name not in given:
            if _MAY_BE_LEFT_OUT not in values:
                return False
        elif not any(_is(given[name], value) for value in values):
            return False
    return True


def _is(given: Any, wanted: Any) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return _fits(given, wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_is, given, wanted))
    if isinstance(given, str) and isinstance(wanted, str):
        return _plain(given) == _plain(wanted)
    return bool(given == wanted)


def _plain(text: str) -> str:
    return _IGNORED_MARK.sub("", text).lower()


def findings(rows: Sequence[Row]) -> list[Block | str]:
    blocks: list[Block | str] = []
    for name, own in grouped_by(rows, "set").items():
        blocks += _findings_of(name, own)
    return blocks


def _findings_of(name: str, rows: Sequence[Row]) -> list[Block | str]:
    scores = {method: _shares(folds) for method, folds in grouped_by(rows, "method").items()}
    singles = [method for method in scores if method.startswith(ALONE)]
    best = max(singles, key=lambda method: scores[method]["right"].value)
    labels = {best: "best single", QUORUM: QUORUM, ANY_ORDER: ANY_ORDER}
    shown = {labels[method]: shares for method, shares in scores.items() if method in labels}
    series = [Series(end, [(method, shares[end]) for method, shares in shown.items()], "bar") for end in _ENDS]
    return [
        Heading(f"Tool calls: {name}"),
        f"The best single model, with hindsight, is {best.removeprefix(ALONE)}.",
        Table(["method", *_ENDS], [[method, *shares.values()] for method, shares in shown.items()]),
        Plot(f"How requests end: {name}", series, y="share of requests", percent=True),
    ]


def _shares(folds: Sequence[Row]) -> dict[str, Interval]:
    return {end: Pooled(end, end).of(folds) for end in _ENDS}
