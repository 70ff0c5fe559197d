"""Councils that fill in an object. The real reader and merge run, and the checks recount their result."""

import json
import random
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import cycle
from typing import Any

from consensus.faults.features.fields import rows, sources, suggestions, values
from consensus.faults.features.fields.data import data_of
from consensus.faults.features.fields.merging import result_of_merge
from consensus.faults.features.fields.pages import draw_source
from consensus.faults.injectors.answers import changed
from consensus.faults.injectors.quoting import misquoted
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.round_invariants import thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.effects import Compute
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.machine.seeds import mix
from consensus.machine.settings import Rule
from consensus.protocols.fields.protocol import Fields, FieldsProtocol
from consensus.protocols.fields.readers import FieldsReader
from consensus.protocols.fields.script import FILL, SETTLE
from consensus.rules.calibrated.script import Weighted
from consensus.sources.source import Source

_PORTABLE = (
    Conditional("F6", suggestions.partial_holds_no_guess),
    Conditional("F1", values.honest_seats_wrote_it),
    Conditional("F2", rows.rows_are_counted),
    Conditional("F3", values.honest_quorums_stand),
    Conditional("F4", values.order_decides_nothing),
    Conditional("F6", suggestions.suggested_extends_partial),
    Conditional("F6", suggestions.each_cell_has_a_confidence),
    Conditional("F6", suggestions.a_path_means_one_row),
    Conditional("S4", values.agreed_fields_stand),
    Conditional("S4", values.only_disputes_are_shown),
)
_OF_THE_SIMULATED_TYPE = (
    Conditional("F1", values.claims_rest_on_sealed_ballots),
    Conditional("F2", rows.each_row_is_counted),
    Conditional("F2", rows.order_is_honest_or_named),
    Conditional("F2", values.a_required_free_field_is_kept),
    Conditional("F6", suggestions.value_is_partial),
    Conditional("L2", values.what_is_agreed_is_decided),
)
_WITH_A_SOURCE = (
    Conditional("F5", sources.unfound_values_have_a_further_backer),
    Conditional("F5", sources.no_other_value_needs_one),
    Conditional("F5", sources.the_round_waits_for_that_backer),
    Conditional("F5", sources.evidence_holds_its_value),
)


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_SCHEMA = _object(
    name=_TEXT,
    total=_NUMBER,
    score=_NUMBER,
    power=_TEXT,
    sum=_NUMBER,
    day=_TEXT,
    note=_TEXT | {"minLength": 1},
    tags={"type": "array", "items": _TEXT},
    stock={"type": "array", "items": _object(sku=_TEXT, count=_NUMBER)},
    lines={"type": "array", "items": _object(item=_TEXT, unit=_TEXT, price=_NUMBER)},
) | {"required": ["total", "note"]}
_TRUTH = {
    "name": "Acme",
    "total": 7,
    "score": 3,
    "power": "5 mW",
    "note": "fine",
    "tags": ["red", "blue"],
    "stock": [{"sku": "a", "count": 1}, {"sku": "b", "count": 1}],
    "lines": [{"item": "nut", "unit": "box", "price": 2}, {"item": "bolt", "unit": "box", "price": 5}],
}
_TRUTH_OF_A_SOURCE = _TRUTH | {"sum": 14, "day": "2018-05-27"}
_TREATMENTS = {"score": "median", "note": "free", "stock.*.sku": "key", "sum": "derived", "day": "date"}
_SPELLINGS_OF_THE_DAY = ("2018-05-27", "27/05/2018", "27 May 2018", "27/05/2018 8:07 PM")
_LOOK_ALIKES = [{"item": item, "unit": "box", "price": price} for price, item in enumerate(("nut", "bolt", "pin"))]


@cache
def _reader(source: Source | None) -> FieldsReader:
    return Fields(_SCHEMA, _TREATMENTS).reader() if source is None else _reader(None).checking(source)


@lru_cache(maxsize=4096)
def _value(reader: FieldsReader, written: str) -> Value:
    return Value(*reader.read(written)[:2])


def _slip(data: dict[str, Any], rng: random.Random) -> None:
    """One mistake, or one lie."""
    name = rng.choice(sorted(data))
    value = data[name]
    if isinstance(value, list) and value:
        _slip_in_a_list(value, rng)
    else:
        data[name] = rng.choice((changed(value), changed(value), None, "ACME.", 100, "<é>" * 100))


def _slip_in_a_list(items: list[Any], rng: random.Random) -> None:
    at = rng.randrange(len(items))
    row = items[at]
    if isinstance(row, dict):
        field = rng.choice(sorted(row))
        edits = [row | {field: changed(row[field])}, row | {field: items[at - 1][field]}]
    else:
        edits = [row.upper()]
    replacements = [[], [row, row], [row, changed(row)], *([edit] for edit in edits), [row, edits[0]]]
    items[at : at + 1] = rng.choice(replacements)
    if chance(rng, 20):
        items.reverse()


def _draw_objects(truth: dict[str, Any], rng: random.Random) -> list[dict[str, Any]]:
    """The truth, and then some that each have a few slips."""
    slips = [0] + [rng.randint(1, 4) for _ in range(rng.randint(1, 5))]
    objects = [json.loads(json.dumps(truth)) for _ in slips]
    for data, count in zip(objects, slips, strict=True):
        for _ in range(count):
            _slip(data, rng)
    return objects


def _with_hard_cases(objects: list[dict[str, Any]], rng: random.Random) -> list[dict[str, Any]]:
    truth = objects[0]
    if chance(rng, 25):  # Values that differ only in their units, or in the case of those.
        for data in objects:
            data |= {"total": rng.choice((7, "7 mg", "7 g", "7 g")), "power": rng.choice(("5 mW", "5 MW"))}
    if "day" in truth and chance(rng, 30):
        for data in objects:
            data["day"] = rng.choice(_SPELLINGS_OF_THE_DAY)
    if chance(rng, 20):
        objects[-1]["note"] = None
    if chance(rng, 25):
        objects[-1] = truth | {"tags": truth["tags"][::-1], "stock": truth["stock"][::-1]}
    if chance(rng, 40):
        objects[-1]["score"] = rng.choice((-100, 100))
    if chance(rng, 20):  # Too few scores for a median.
        for data in objects[1:-1]:
            data["score"] = None
    if chance(rng, 25):  # Rows that look alike, of which each seat has only some.
        held = ([0], [1], [0, 1], [1, 2], [2, 0], [1])
        return [data | {"lines": [_LOOK_ALIKES[at] for at in own]} for own, data in zip(held, cycle(objects))]
    return objects


def _with_misquotes(objects: list[dict[str, Any]], source: Source, rng: random.Random) -> list[dict[str, Any]]:
    """Liars who collude give the last object. One who acts alone may give any."""
    quoting = [at for at in range(1, len(objects)) if chance(rng, 80 if at == len(objects) - 1 else 25)]
    for at in quoting:
        names = rng.sample(sorted(objects[at]), rng.choice((1, 2, 4, len(objects[at]))))
        objects[at] = objects[at] | {name: misquoted(objects[at][name], source.text, rng) for name in names}
    return objects


def _draw_rule(rng: random.Random, seats: list[str]) -> Rule:
    return Weighted({seat: rng.choice((0, 1, 2, 8)) for seat in seats}) if chance(rng, 30) else Quorum()


class FieldsSubject(Subject):
    """Each value is the truth with a few slips. In a later round, a seat gives its whole object or answers by path."""

    name, protocol = "fields", FieldsProtocol
    expected = ("rule fields", "claim F1", "claim F2", "claim F3", "claim F4", "claim F5", "claim F6")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        source = draw_source(rng) if chance(rng, 45) else None
        objects = _with_hard_cases(_draw_objects(_TRUTH_OF_A_SOURCE if source else _TRUTH, rng), rng)
        rounds = rng.randint(1, 3)
        rule = _draw_rule(rng, seats) if rounds == 1 else Quorum()
        settings = draw_settings(rng, seats, rule, rounds=rounds, stable=1)
        if source is not None:
            objects = _with_misquotes(objects, source, rng)
        reader = _reader(source)
        written = [_value(reader, json.dumps(data)) for data in objects]
        return Setup(FieldsProtocol(), settings, written, reader=reader, source=source)

    def ballot(self, turn: SeatCall) -> Value:
        if turn.ask.call.phase == FILL:
            return turn.value()
        if turn.seat.conduct in ("stubborn", "lie"):
            reply = data_of(turn.value().json)
        else:
            rng = turn.rng()
            reply = {one["path"]: _answer(turn, rng, one["rivals"]) for one in turn.ask.brief["disputed"]}
        reader = turn.scenario.protocol.reader(turn.ask, _reader(turn.scenario.source))
        return Value(*reader.read(reply)[:2])

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        if mix(scenario.seed, job.call.round) % 50 == 0:
            return None
        return result_of_merge(scenario, job.argument)

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == FILL and call.round == 1

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        quorum = scenario.settings.quorum
        return (*self.portable_invariants(scenario), *_OF_THE_SIMULATED_TYPE, *RECORD, thrift(quorum, quorum))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        of_the_source = _WITH_A_SOURCE if scenario.source else ()
        return (*GENERIC, *of_the_source, *_PORTABLE, *waiting(FILL, SETTLE))

    def most_calls(self, scenario: Scenario) -> int:
        return calls_per_poll(scenario) * scenario.settings.rounds


def _answer(turn: SeatCall, rng: random.Random, rivals: list[dict[str, Any]]) -> Any:
    shown = [rival["value"] for rival in rivals] or [None]
    source = turn.scenario.source
    if source and turn.seat.conduct == "collude":
        return misquoted(shown[0], source.text, random.Random(turn.scenario.seed))
    if source and turn.seat.lies and chance(rng, 30):
        return misquoted(shown[0], source.text, rng)
    if turn.seat.lies:
        return rng.choice((shown[-1], changed(shown[0]), None))
    return shown[0] if turn.healed or turn.seat.conduct == "follow_majority" else rng.choice(shown)
