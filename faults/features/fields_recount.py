"""F1 to F4, checked from the ballots' data. Nothing here matches rows or makes keys in the way that the merge does."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, cast

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, result_of
from consensus.machine.verdict import PARTS
from consensus.protocols.fields.job import merged
from consensus.protocols.fields.readers import FieldsReader, unpacked
from consensus.protocols.fields.script import FILL, INCOMPLETE, SETTLE, packed, unpacked_text

Path = tuple[str, ...]
Leaf = tuple[Path, Any]


def _leaves(data: Any, path: Path = ()) -> Iterator[Leaf]:
    if isinstance(data, dict | list):
        for step, item in sorted(data.items()) if isinstance(data, dict) else enumerate(data):
            yield from _leaves(item, (*path, str(step)))
    elif data is not None and str(data).strip():
        yield path, data


def _general(path: Path) -> Path:
    return tuple("*" if step.isdecimal() else step for step in path)


def _steps(path: str) -> Path:
    return tuple(step.replace("\\", "") for step in re.split(r"(?<!\\)\.", path))


def _under(path: Path, starts: list[Path]) -> bool:
    return any(path[: len(start)] == start for start in starts)


def _rough(value: Any) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))


def _parts(history: History) -> dict[str, Any] | None:
    parts = history.verdict.details[PARTS] if history.verdict else None
    return parts if parts and parts["partial"] is not None else None


def _not_agreed(parts: dict[str, Any], why: str) -> list[Path]:
    return [_steps(path) for path, found in parts["not_agreed"].items() if found == why]


def _filled(history: History) -> dict[str, Any]:
    """Each seat's latest whole object."""
    hearings = [hearing for (_, phase), hearing in history.hearings.items() if phase == FILL]
    return {seat: unpacked(ballot.value)[0] for hearing in hearings for seat, ballot in hearing.ballots.items()}


def _honest_leaves(history: History) -> Iterator[Leaf]:
    for number, phase in history.hearings:
        for ballot in history.honest_ballots(number, phase):
            data, _, is_by_path = unpacked(ballot.value)
            for path, item in data.items() if is_by_path else [("", data)]:
                yield from ((_general(at), leaf) for at, leaf in _leaves(item, _steps(path) if path else ()))


def honest_seats_wrote_it(history: History) -> str | None:
    scenario, parts = history.scenario, _parts(history)
    if parts is None or len(scenario.liars) > scenario.settings.tolerate:
        return None
    history.notes.append("claim F1")
    treatments = cast(FieldsReader, scenario.reader).describe()["treatments"].values()
    free, respelled, written = _not_agreed(parts, "free"), _not_agreed(parts, "spelling"), list(_honest_leaves(history))
    for path, value in _leaves(parts["partial"]):
        honest = [leaf for at, leaf in written if at == _general(path)]
        if value in honest or _under(path, free):
            continue
        if _under(path, respelled) and ("a function" in treatments or _rough(value) in map(_rough, honest)):
            continue
        numbers = [float(leaf) for leaf in (value, *honest) if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", str(leaf), re.I)]
        if not ("median" in treatments and numbers[1:] and min(numbers[1:]) <= numbers[0] <= max(numbers[1:])):
            return f"no honest seat wrote {value!r} for {'.'.join(path)}"
    return None


def _lists(history: History) -> Iterator[tuple[str, list[Any], list[Any], list[list[Any]]]]:
    """After one merge, each outermost list that all could read: its rows, its disputed rivals, and each seat's rows."""
    parts, filled = _parts(history), _filled(history)
    if parts is None or sum(result is not None for _, result in history.jobs) > 1:
        return
    partial = parts["partial"] if isinstance(parts["partial"], dict) else {"": parts["partial"]}
    objects = [data if isinstance(data, dict) else {"": data} for data in filled.values()]
    for name in sorted({name for data in objects for name, rows in data.items() if isinstance(rows, list)}):
        written = [data.get(name) or [] for data in objects]
        is_voted = name not in parts["disputed"] and parts["not_agreed"].get(name, "order") == "order"
        if is_voted and all(isinstance(rows, list) for rows in written):
            history.notes.append("claim F2")
            disputed = [found for path, found in parts["disputed"].items() if _steps(path)[:-1] in ((name,), ())]
            yield name, partial.get(name) or [], disputed, written


def rows_are_counted(history: History) -> str | None:
    quorum = history.scenario.settings.quorum
    for name, rows, disputed, written in _lists(history):
        if len(rows) * quorum > sum(map(len, written)):
            return f"{name} has {len(rows)} rows, and no quorum can have written each"
        for row in (row for own in written for row in own if any(_leaves(row))):
            if sum(row not in own for own in written) < quorum and not rows and not disputed:
                return f"{row} has vanished from {name}, although no quorum left it out"
    return None


def _named(row: Any) -> str:
    return _rough(row.get("sku") if isinstance(row, dict) else row)


def each_row_is_counted(history: History) -> str | None:
    """Tags and rows with a key can be followed one by one. For the rest, each leaf must have a quorum of its own."""
    quorum = history.scenario.settings.quorum
    for name, rows, disputed, written in _lists(history):
        rivals = [[rival["value"] for rival in found if rival["value"]] for found in disputed]
        if name == "lines":
            for row in (row for own in written for row in own):
                is_kept = any(row.items() & other.items() for other in rows) or any(row in found for found in rivals)
                has_open_fields = any(len(other) < len(row) for other in rows)
                if sum(row in own for own in written) >= quorum:
                    is_kept = any(_rough(row) == _rough(other) for found in (rows, *rivals) for other in found)
                if sum(row not in own for own in written) < quorum and not is_kept and not has_open_fields:
                    return f"{row} has vanished from {name}, although no quorum left it out"
            continue
        kept, open_rows = Counter(map(_named, rows)), Counter(_named(found[0]) for found in rivals if found)
        for label in {*kept, *(_named(row) for own in written for row in own)}:
            counts = sorted(list(map(_named, own)).count(label) for own in written)
            if kept[label] > counts[-quorum]:
                return f"{label} stands {kept[label]} times in {name}, and a quorum wrote it {counts[-quorum]} times"
            if kept[label] + open_rows[label] < counts[quorum - 1]:
                return f"{label} has vanished from {name}, although no quorum left it out"
    return None


def honest_quorums_stand(history: History) -> str | None:
    parts, scenario = _parts(history), history.scenario
    for number in (number for number, phase in history.hearings if phase == FILL):
        honest = Counter(b.value for b in history.honest_ballots(number, FILL) if not b.key.endswith(INCOMPLETE))
        for value in (value for value, seats in honest.items() if seats >= scenario.settings.quorum and parts):
            assert parts is not None
            history.notes.append("claim F3")
            free = list(map(_general, _not_agreed(parts, "free")))
            wrote, got = (
                [(_general(path), leaf) for path, leaf in _leaves(data) if not _under(_general(path), free)]
                for data in (unpacked(value)[0], parts["partial"])
            )
            if wrote != got or parts["disputed"]:
                return f"a quorum of honest seats wrote {value}, yet it ended with {parts}"
    return None


def _turned(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _turned(item) for name, item in reversed(data.items())}
    return [_turned(item) for item in data] if isinstance(data, list) else data


def order_decides_nothing(history: History) -> str | None:
    """The last merge again, with the seats' names exchanged and the fields of each reply reversed."""
    scenario, done = history.scenario, [(job, result) for job, result in history.jobs if result is not None]
    if not done:
        return None
    history.notes.append("claim F4")
    seats = sorted(scenario.settings.seats)
    names = dict(zip(seats, reversed(seats), strict=True))

    def turned(key: str, value: str) -> list[str]:
        notes, data = unpacked_text(value)
        return [key, packed(notes, json.dumps(_turned(json.loads(data))))]

    rounds = json.loads(done[-1][0].argument)
    rounds = [{names[seat]: turned(*ballots[seat]) for seat in reversed(ballots)} for ballots in rounds]
    first = json.loads(done[-1][1])["parts"]
    second = merged(cast(FieldsReader, scenario.reader), scenario.settings, rounds)["parts"]
    if (first["partial"], first["disputed"].keys()) != (second["partial"], second["disputed"].keys()):
        return f"another order of seats and fields turns {first} into {second}"
    return None


def agreed_fields_stand(history: History) -> str | None:
    """And a later round shows only disputed paths, with few rivals, cut short, and with no seat's name."""
    merges = [json.loads(result)["parts"] for _, result in history.jobs if result is not None]
    for before, after in pairwise(merges):
        old, new = (
            Counter((_general(path), str(leaf)) for path, leaf in _leaves(parts["partial"]) if not _under(path, free))
            for parts in (before, after)
            for free in [_not_agreed(parts, "free")]
        )
        if lost := old - new:
            return f"{next(iter(lost))} was agreed, and a later round undid that"
    briefs = [next(iter(h.asks.values())).brief for (_, phase), h in history.hearings.items() if phase == SETTLE]
    for question in (question for brief in briefs for question in brief["disputed"]):
        if not any(question["path"] in parts["disputed"] for parts in merges):
            return f"seats were asked about {question['path']}, which was not disputed"
        if any(len(str(rival["value"])) > 250 or "seats" in rival for rival in question["rivals"]):
            return f"a rival for {question['path']} is shown at full length, or with its writers"
    return None


def what_is_agreed_is_decided(history: History) -> str | None:
    parts, winner, verdict = _parts(history), history.winner, history.verdict
    if verdict is None or history.limited or any(result is None for _, result in history.jobs):
        return None
    history.notes.append("claim L2")
    if parts is None:
        has_enough = len(_filled(history)) >= history.scenario.settings.quorum
        return "a quorum answered, yet there is no partial result" if has_enough else None
    due = "split" if parts["disputed"] else "decided" if {"total", "note"} <= parts["partial"].keys() else "invalid"
    if due != ("decided" if winner else verdict.result) or (winner and json.loads(winner.value) != parts["partial"]):
        return f"it ended {result_of(history)} with {parts}"
    return None


def order_is_honest_or_named(history: History) -> str | None:
    """Each row follows the last in some honest seat's list. Tags and rows with a key can be followed."""
    scenario, parts = history.scenario, _parts(history)
    if parts is None or len(scenario.liars) > scenario.settings.tolerate:
        return None
    honest = [data for seat, data in _filled(history).items() if seat not in scenario.liars]
    for name, rows, _, _ in _lists(history):
        if name == "lines" or name in parts["not_agreed"]:
            continue
        lists = [list(map(_named, data.get(name) or [])) for data in honest]
        for first, second in pairwise(map(_named, rows)):
            if first != second and not any(first in own and second in own[own.index(first) :] for own in lists):
                return f"no honest seat put {first} before {second} in {name}, and the outcome does not say so"
    return None


def a_required_free_field_is_kept(history: History) -> str | None:
    parts = _parts(history)
    if parts is None or "note" in parts["partial"] or any(result is None for _, result in history.jobs):
        return None
    if any(data.get("note") for data in _filled(history).values()):
        return "a seat wrote the required note, and it is missing because another left it out"
    return None


def _unit_of_total(ballot: str) -> str:
    mark = (unpacked(ballot)[1] or {}).get("total")
    return mark[1] if isinstance(mark, list) else ""


def _sealed_holders(history: History, name: str, value: Any) -> int:
    """The most seats whose first ballots hold `value` in one unit. Only in the name is case of no account."""
    hearings = [hearing for (_, phase), hearing in history.hearings.items() if phase == FILL]
    ballots = {seat: ballot.value for hearing in hearings for seat, ballot in hearing.ballots.items()}
    spelled: Callable[[Any], str] = _rough if name == "name" else str
    held = [one for one in ballots.values() if spelled(unpacked(one)[0].get(name)) == spelled(value)]
    units = Counter(_unit_of_total(ballot) if name == "total" else "" for ballot in held)
    return units.pop("", 0) + max(units.values(), default=0)


def claims_rest_on_sealed_ballots(history: History) -> str | None:
    parts, winner, settings = _parts(history), history.winner, history.scenario.settings
    if parts is None:
        return None
    was_asked_again = any(phase == SETTLE for _, phase in history.hearings)
    for name in sorted({"name", "total", "power"} & parts["field_support"].keys()):
        holders = _sealed_holders(history, name, value := parts["partial"].get(name))
        if not was_asked_again and holders < settings.quorum:
            return f"{value!r} was agreed for {name}, which only {holders} seats wrote in one unit"
        if holders <= settings.tolerate and (name not in parts["herded"] or (winner and not winner.herded)):
            return f"only {holders} sealed ballots held {value!r} for {name}, and it is not marked as herded"
        if winner and winner.withstands > max(0, holders - 1):
            return f"it claims to withstand {winner.withstands}, but {holders} sealed ballots held {value!r} for {name}"
    return None


FIELDS = (
    Conditional("F1", honest_seats_wrote_it),
    Conditional("F2", rows_are_counted),
    Conditional("F3", honest_quorums_stand),
    Conditional("F4", order_decides_nothing),
    Conditional("S4", agreed_fields_stand),
)
OF_THE_SIMULATED_TYPE = (
    Conditional("F1", claims_rest_on_sealed_ballots),
    Conditional("F2", each_row_is_counted),
    Conditional("F2", order_is_honest_or_named),
    Conditional("F2", a_required_free_field_is_kept),
    Conditional("L2", what_is_agreed_is_decided),
)
