"""F5: a value that is not in the source needs one more backer, and evidence points at its value."""

from typing import Any

from consensus.faults.features.fields.data import Parts, agreed_parts, dotted, leaves, merges, steps, suggested
from consensus.faults.features.fields.lookup import backers_if_unfound, is_just, is_looked_up, is_unfound
from consensus.faults.features.fields.writers import writers_of
from consensus.faults.simulator.history import History
from consensus.protocols.fields.script import FILL, SETTLE

_PAGE_BREAK = "\f"


def unfound_values_have_a_further_backer(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None:
        return None
    history.notes.append("claim F5")
    for path, value in leaves(parts["partial"]):
        if not is_unfound(history, path, value):
            continue
        backers = min(writers_of(history, path, value), parts["field_support"].get(dotted(path), 0))
        if backers < backers_if_unfound(history):
            return f"{value!r} is not in the source, and was agreed for {dotted(path)} with {backers} backers"
    return None


def _is_in_doubt(history: History, path: str, rival: dict[str, Any]) -> bool:
    return "fits" not in rival and any(is_unfound(history, *leaf) for leaf in leaves(rival["value"], steps(path)))


def no_other_value_needs_one(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None:
        return None
    for path in parts["unsupported"]:
        # A bare number backs one in any unit, so the seats are counted by value.
        rivals = [rival for rival in parts["disputed"][path] if _is_in_doubt(history, path, rival)]
        if sum(len(rival["seats"]) for rival in rivals) < history.settings.quorum:
            return f"{path} is said to lack a backer, but no quorum wrote a value for it that is not in the source"
        if any(len(rival["seats"]) >= backers_if_unfound(history) for rival in rivals):
            return f"{path} is said to lack a backer, and has it"
    return None


def _one_backer_short(history: History, parts: Parts) -> list[str]:
    return [
        path
        for path, rivals in parts["disputed"].items()
        if len(rivals[0]["seats"]) == history.settings.quorum and _is_in_doubt(history, path, rivals[0])
    ]


def the_round_waits_for_that_backer(history: History) -> str | None:
    if history.limited or history.hurried:
        return None
    disputes = 0
    for number, parts in merges(history).items():
        phase = SETTLE if number in history.rounds(SETTLE) else FILL
        asked_all = phase == FILL or len(history.hearing(number, phase).brief["disputed"]) == disputes
        if asked_all and not history.complete(number, phase) and (paths := _one_backer_short(history, parts)):
            return f"round {number} closed with seats unheard, while {paths[0]} lacked one backer"
        disputes = len(parts["disputed"])
    return None


def evidence_holds_its_value(history: History) -> str | None:
    parts, source = agreed_parts(history), history.scenario.source
    if parts is None or source is None:
        return None
    values = {dotted(path): value for path, value in leaves(suggested(parts)) if is_looked_up(path)}
    if strays := parts["evidence"].keys() ^ {*values, *parts["unsupported"]}:
        return f"the paths with evidence and those that are looked up differ in {sorted(strays)}"
    for path, value in values.items():
        span = parts["evidence"][path]
        if (span is None) != is_unfound(history, steps(path), value):
            return f"the evidence for {value!r} at {path} is {span}"
        if span is None:
            continue
        quoted = source.text[span["start"] : span["end"]]
        page = 1 + source.text[: span["start"]].count(_PAGE_BREAK)
        if page != span["page"] or not is_just(quoted, value):
            return f"the evidence for {value!r} at {path} is {span}, which is {quoted!r} on page {page}"
    return None
