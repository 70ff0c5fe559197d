"""`Fields` in the simulator. The real reader and merge run, and `recount` checks their result from the ballots."""

import json
import random
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from consensus.faults.features.fields_recount import FIELDS, OF_THE_SIMULATED_TYPE
from consensus.faults.injectors.answers import changed
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Invariant
from consensus.faults.simulator.record_invariants import RECORD, thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.effects import Compute
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.machine.seeds import mix
from consensus.protocols.fields.job import merged
from consensus.protocols.fields.protocol import Fields, FieldsProtocol
from consensus.protocols.fields.readers import FieldsReader, unpacked
from consensus.protocols.fields.script import FILL, SETTLE


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_SCHEMA = _object(
    name=_TEXT,
    total=_NUMBER,
    score=_NUMBER,
    power=_TEXT,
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
_LOOK_ALIKES = [{"item": item, "unit": "box", "price": price} for price, item in enumerate(("nut", "bolt", "pin"))]


@cache
def _reader() -> FieldsReader:
    return Fields(_SCHEMA, {"score": "median", "note": "free", "stock.*.sku": "key"}).reader()


@lru_cache(maxsize=4096)
def _value(written: str) -> Value:
    return Value(*_reader().read(written)[:2])


def _slip(data: dict[str, Any], rng: random.Random) -> None:
    """One mistake, or one lie."""
    name = rng.choice(sorted(data))
    rows = data[name]
    if not isinstance(rows, list) or not rows:
        data[name] = rng.choice((changed(rows), changed(rows), None, "ACME.", 100, "<é>" * 100))
        return
    at = rng.randrange(len(rows))
    row, other = rows[at], rows[at - 1]
    field = rng.choice(sorted(row)) if isinstance(row, dict) else None
    edited = [row | {field: changed(row[field])}, row | {field: other[field]}] if field else [row.upper()]
    rows[at : at + 1] = rng.choice(([], [row, row], [row, changed(row)], *([one] for one in edited), [row, edited[0]]))
    if chance(rng, 20):
        rows.reverse()


class FieldsSubject(Subject):
    """Each value is the truth with a few slips. In a later round, a seat gives its whole object or answers by path."""

    name, protocol = "fields", FieldsProtocol
    expected = ("rule fields", "claim F1", "claim F2", "claim F3", "claim F4")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        values = []
        for slips in (0, *(rng.randint(1, 4) for _ in range(rng.randint(1, 5)))):
            data = json.loads(json.dumps(_TRUTH))
            for _ in range(slips):
                _slip(data, rng)
            values.append(data)
        if chance(rng, 25):  # Values that differ only in their units, or in the case of those.
            for data in values:
                data |= {"total": rng.choice((7, "7 mg", "7 g", "7 g")), "power": rng.choice(("5 mW", "5 MW"))}
        if chance(rng, 20):
            values[-1]["note"] = None
        if chance(rng, 25):
            values[-1] = values[0] | {"tags": values[0]["tags"][::-1], "stock": values[0]["stock"][::-1]}
        if chance(rng, 40):
            values[-1]["score"] = rng.choice((-100, 100))
        if chance(rng, 20):  # Too few scores for a median.
            for data in values[1:-1]:
                data["score"] = None
        if chance(rng, 25):  # Rows that look alike, of which each seat has only some.
            held = ([0], [1], [0, 1], [1, 2], [2, 0], [1])
            values = [
                values[at % len(values)] | {"lines": [_LOOK_ALIKES[n] for n in own]} for at, own in enumerate(held)
            ]
        settings = draw_settings(rng, seats, Quorum(), rounds=rng.randint(1, 3), stable=1)
        return Setup(FieldsProtocol(), settings, [_value(json.dumps(data)) for data in values], reader=_reader())

    def ballot(self, turn: SeatCall) -> Value:
        if turn.ask.call.phase == FILL:
            return turn.value()
        rng, reply = turn.rng(), unpacked(turn.value().json)[0]
        if turn.seat.conduct not in ("stubborn", "lie"):
            reply = {one["path"]: _answer(turn, rng, one["rivals"]) for one in turn.ask.brief["disputed"]}
        return Value(*turn.scenario.protocol.reader(turn.ask, _reader()).read(reply)[:2])

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        if mix(scenario.seed, job.call.round) % 50 == 0:
            return None
        return json.dumps(merged(_reader(), scenario.settings, json.loads(job.argument)))

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == FILL and call.round == 1

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        quorum = scenario.settings.quorum
        return (*self.portable_invariants(scenario), *OF_THE_SIMULATED_TYPE, *RECORD, thrift(quorum, quorum))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *FIELDS, *waiting(FILL, SETTLE))

    def most_calls(self, scenario: Scenario) -> int:
        return calls_per_poll(scenario) * scenario.settings.rounds


def _answer(turn: SeatCall, rng: random.Random, rivals: list[dict[str, Any]]) -> Any:
    values = [rival["value"] for rival in rivals] or [None]
    if turn.seat.lies:
        return rng.choice((values[-1], changed(values[0]), None))
    return values[0] if turn.healed or turn.seat.conduct == "follow_majority" else rng.choice(values)
