"""F1, F3 and F4: where each agreed value comes from, and that what is agreed stands and is decided."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

from consensus.faults.features.fields.data import (
    Leaf,
    Parts,
    Path,
    agreed_parts,
    data_of,
    dotted,
    in_any_row,
    is_under,
    leaves,
    merges,
    not_agreed,
    objects,
    parts_of,
    rough,
    steps,
    whole_ballots,
)
from consensus.faults.features.fields.lookup import backers_if_unfound, day_of, is_unfound
from consensus.faults.features.fields.merging import result_of_merge
from consensus.faults.features.fields.writers import honest_values
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import result_of
from consensus.faults.simulator.scenario import Scenario
from consensus.protocols.fields.readers import FieldsReader, unpacked
from consensus.protocols.fields.script import FILL, INCOMPLETE, SETTLE, packed, unpacked_text
from consensus.rules.calibrated.script import Weighted

_MANTISSA = r"-?[\d.]+"
_EXPONENT = r"e[+-]?\d+"
_NUMBER = re.compile(f"{_MANTISSA}({_EXPONENT})?", re.IGNORECASE)  # -1.5e-07
_LONGEST_RIVAL = 250


def _reader(history: History) -> FieldsReader:
    return cast(FieldsReader, history.scenario.reader)


def _may_be_one_day(value: Any, other: Any) -> bool:
    """An app may use spellings that the naive reader does not know. Those are taken on trust, if they have digits."""
    day, other_day = day_of(str(value)), day_of(str(other))
    if day and other_day:
        return day == other_day
    return all(isinstance(text, str) and any(map(str.isdecimal, text)) for text in (value, other))


def _is_respelled(value: Any, honest: list[Any], treatments: Collection[str]) -> bool:
    if "a function" in treatments or rough(value) in map(rough, honest):
        return True
    return "date" in treatments and any(_may_be_one_day(value, other) for other in honest)


def _is_in_range(value: Any, honest: list[Any]) -> bool:
    numbers = [float(written) for written in (value, *honest) if _NUMBER.fullmatch(str(written))]
    if len(numbers) < 2:
        return False
    number, *others = numbers
    return min(others) <= number <= max(others)


def honest_seats_wrote_it(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None or len(history.scenario.liars) > history.settings.tolerate:
        return None
    history.notes.append("claim F1")
    treatments = _reader(history).describe()["treatments"].values()
    free = not_agreed(parts, "free")
    respelled = not_agreed(parts, "spelling")
    written = honest_values(history)
    for path, value in leaves(parts["partial"]):
        honest = written.get(in_any_row(path), [])
        if value in honest or is_under(path, free):
            continue
        if is_under(path, respelled) and _is_respelled(value, honest, treatments):
            continue
        if "median" in treatments and _is_in_range(value, honest):
            continue
        return f"no honest seat wrote {value!r} for {dotted(path)}"
    return None


def _written_by_an_honest_quorum(history: History) -> Iterator[str]:
    for number in history.rounds(FILL):
        honest = history.honest_ballots(number, FILL)
        writers = Counter(ballot.value for ballot in honest if not ballot.key.endswith(INCOMPLETE))
        yield from (value for value in writers if writers[value] >= history.settings.quorum)


def _leaves_outside(free: list[Path], data: Any) -> list[Leaf]:
    found = [(in_any_row(path), value) for path, value in leaves(data)]
    return [(path, value) for path, value in found if not is_under(path, free)]


def _short_of_a_backer(history: History, ballot: str) -> list[Leaf]:
    """Its values that are not in the source, unless a further seat wrote the same ballot."""
    if list(whole_ballots(history).values()).count(ballot) >= backers_if_unfound(history):
        return []
    return [leaf for leaf in _leaves_outside([], data_of(ballot)) if is_unfound(history, *leaf)]


def _lies_within(some: list[Leaf], others: list[Leaf]) -> bool:
    """In the same order."""
    rest = iter(others)
    return all(leaf in rest for leaf in some)


def _stands_apart_from(excused: list[Leaf], written: list[Leaf], outweighed: list[Path], history: History) -> bool:
    """The first merge may dispute the `excused` values and do nothing else. A later one may replace them."""
    all_parts = list(merges(history).values())
    first, last = all_parts[0], all_parts[-1]
    due = [leaf for leaf in written if leaf not in excused]
    at_first, at_last = (_leaves_outside(_free(parts) + outweighed, parts["partial"]) for parts in (first, last))
    if len(first["disputed"]) != len(written) - len(at_first) or not _lies_within(at_first, written):
        return False
    return _lies_within(due, at_first) and _lies_within(due, at_last) and len(at_last) <= len(written)


def _free(parts: Parts) -> list[Path]:
    return [in_any_row(path) for path in not_agreed(parts, "free")]


def _outweighed_medians(history: History, ballot: str) -> list[Path]:
    """Under weights, the median fields are sure to be a quorum's only if it has most of the weight."""
    rule = history.settings.rule
    if not isinstance(rule, Weighted):
        return []
    writers = [seat for seat, written in whole_ballots(history).items() if written == ballot]
    total = sum(rule.weights.values())
    if not total or 2 * sum(rule.weights[seat] for seat in writers) > total:
        return []
    return [steps(path) for path, how in _reader(history).describe()["treatments"].items() if how == "median"]


def honest_quorums_stand(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None:
        return None
    for ballot in _written_by_an_honest_quorum(history):
        history.notes.append("claim F3")
        outweighed = _outweighed_medians(history, ballot)
        unbound = _free(parts) + outweighed
        written = _leaves_outside(unbound, data_of(ballot))
        if excused := _short_of_a_backer(history, ballot):
            stands = _stands_apart_from(excused, written, outweighed, history)
        else:
            stands = not parts["disputed"] and written == _leaves_outside(unbound, parts["partial"])
        if not stands:
            return f"a quorum of honest seats wrote {ballot}, yet it ended with {parts}"
    return None


def _with_fields_reversed(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _with_fields_reversed(item) for name, item in reversed(data.items())}
    if isinstance(data, list):
        return [_with_fields_reversed(item) for item in data]
    return data


def _turned_round(ballots: dict[str, list[str]], seats: list[str]) -> dict[str, list[str]]:
    """One round of a merge's argument, with the seats' names exchanged and the fields of each reply reversed."""
    other_name = dict(zip(seats, reversed(seats), strict=True))
    turned = {}
    for seat, (key, ballot) in reversed(ballots.items()):
        notes, text = unpacked_text(ballot)
        data = _with_fields_reversed(json.loads(text))
        turned[other_name[seat]] = [key, packed(notes, json.dumps(data))]
    return turned


def _with_weights_exchanged(scenario: Scenario) -> Scenario:
    """As the names are, since a weight goes with its seat."""
    rule = scenario.settings.rule
    if not isinstance(rule, Weighted):
        return scenario
    seats = sorted(rule.weights)
    weights = dict(zip(reversed(seats), map(rule.weights.__getitem__, seats), strict=True))
    return replace(scenario, settings=replace(scenario.settings, rule=Weighted(weights)))


def order_decides_nothing(history: History) -> str | None:
    """The last merge is run again, in another order."""
    done = [(job.argument, result) for job, result in history.jobs if result is not None]
    if not done:
        return None
    history.notes.append("claim F4")
    argument, result = done[-1]
    rounds = [_turned_round(ballots, sorted(history.settings.seats)) for ballots in json.loads(argument)]
    first = parts_of(result)
    second = parts_of(result_of_merge(_with_weights_exchanged(history.scenario), json.dumps(rounds)))
    for name in ("partial", "suggested", "confidence", "evidence"):
        if first.get(name) != second.get(name):
            return f"another order of seats and fields turns {name} from {first.get(name)} into {second.get(name)}"
    if first["disputed"].keys() != second["disputed"].keys():
        return f"another order of seats and fields turns the disputes {first['disputed']} into {second['disputed']}"
    return None


def _agreed_values(parts: Parts) -> Counter[tuple[Path, str]]:
    free = not_agreed(parts, "free")
    agreed = [(path, value) for path, value in leaves(parts["partial"]) if not is_under(path, free)]
    return Counter((in_any_row(path), str(value)) for path, value in agreed)


def agreed_fields_stand(history: History) -> str | None:
    for before, after in pairwise(merges(history).values()):
        if lost := list(_agreed_values(before) - _agreed_values(after)):
            return f"{lost[0]} was agreed, and a later round undid that"
    return None


def only_disputes_are_shown(history: History) -> str | None:
    """Their rivals are cut short, and bear no seat's name."""
    disputed = {path for parts in merges(history).values() for path in parts["disputed"]}
    for hearing in history.rounds(SETTLE).values():
        for question in hearing.brief["disputed"]:
            if question["path"] not in disputed:
                return f"seats were asked about {question['path']}, which was not disputed"
            if any(len(str(rival["value"])) > _LONGEST_RIVAL or "seats" in rival for rival in question["rivals"]):
                return f"a rival for {question['path']} is shown at full length, or with its writers"
    return None


# The rest know the simulated type.


def what_is_agreed_is_decided(history: History) -> str | None:
    if history.limited or history.has_failed_job:
        return None
    history.notes.append("claim L2")
    parts = agreed_parts(history)
    if parts is None:
        has_enough = len(whole_ballots(history)) >= history.settings.quorum
        return "a quorum answered, yet there is no partial result" if has_enough else None
    if parts["disputed"]:
        is_right = history.outcome.result == "split"
    elif not {"total", "note"} <= parts["partial"].keys():
        is_right = history.outcome.result == "invalid"
    else:
        is_right = history.winner is not None and json.loads(history.winner.value) == parts["partial"]
    return None if is_right else f"it ended {result_of(history)} with {parts}"


def a_required_free_field_is_kept(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None or "note" in parts["partial"] or history.has_failed_job:
        return None
    if any(data.get("note") for data in objects(history).values()):
        return "a seat wrote the required note, and it is missing because another left it out"
    return None


def _unit_of_total(ballot: str) -> str:
    _, marks, _ = unpacked(ballot)
    mark = (marks or {}).get("total")
    return mark[1] if isinstance(mark, list) else ""


def _sealed_holders(history: History, name: str, value: Any) -> int:
    """The most seats whose first ballots hold `value` in one unit. Only in the name is case of no account."""
    spelled = rough if name == "name" else str
    ballots = whole_ballots(history).values()
    holders = [ballot for ballot in ballots if spelled(data_of(ballot).get(name)) == spelled(value)]
    if name != "total":
        return len(holders)
    units = Counter(map(_unit_of_total, holders))
    bare = units.pop("", 0)
    return bare + max(units.values(), default=0)


def claims_rest_on_sealed_ballots(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    parts = agreed_parts(history)
    if parts is None:
        return None
    for name in sorted({"name", "total", "power"} & parts["field_support"].keys()):
        value = parts["partial"].get(name)
        holders = _sealed_holders(history, name, value)
        if holders < settings.quorum and not history.rounds(SETTLE):
            return f"{value!r} was agreed for {name}, which only {holders} seats wrote in one unit"
        is_marked = name in parts["herded"] and (winner is None or winner.herded)
        if holders <= settings.tolerate and not is_marked:
            return f"only {holders} sealed ballots held {value!r} for {name}, and it is not marked as herded"
        if winner and winner.withstands > max(0, holders - 1):
            return f"it claims to withstand {winner.withstands}, but {holders} sealed ballots held {value!r} for {name}"
    return None
