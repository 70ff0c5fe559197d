"""A panel's seats as its configs will have them, and what its stored rounds would cost with those."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from consensus.fingerprint import SeatFingerprint
from consensus.learning.advice.asked import Asked, FileSeat
from consensus.learning.advice.panels import AsRun, Panel
from consensus.learning.sealed import SealedRound
from consensus.machine.budget import Ceiling, Usage
from consensus.stored_setup import SeatNote

_PRICES = ("input_price", "output_price")


class KnownSeat(NamedTuple):
    note: SeatNote | None  # None if its settings are unknown.
    fingerprint: SeatFingerprint


Seats = Mapping[str, KnownSeat]


def latest_seats(panel: Panel, asked: Asked) -> dict[str, KnownSeat]:
    seats = {}
    for name in panel.seats:
        stored = panel.fingerprint["seats"].get(name, {}) if panel.fingerprint else {}
        note = panel.seat_notes.get(name)
        given = asked.seats.get(name)
        # An older release stored no fingerprint, so there the operator's word must do.
        if note is None and given and given.fingerprint and (panel.fingerprint is None or given.is_as(stored)):
            note, stored = given.note, given.fingerprint
        seats[name] = KnownSeat(note and asked.with_prompt(note, stored), stored)
    return seats


def with_file_seats(seats: Seats, own: Mapping[str, FileSeat], asked: Asked) -> dict[str, KnownSeat]:
    """A file's seat takes the place of the journal's where it is the same model, or a new one."""
    found = dict(seats)
    for name, seat in own.items():
        if name not in seats or seat.is_as(seats[name].fingerprint):
            found[name] = KnownSeat(asked.with_prompt(seat.note, seat.fingerprint), seat.fingerprint)
    return found


def flags_worth_giving(panel: Panel, seats: Seats, asked: Asked) -> list[str]:
    """Those of `report` that were not given, and that could supply something that the configs lack."""
    lacks_a_prompt = lacks_a_model = False
    for seat in seats.values():
        if seat.note is None:
            # No file can describe a function, which states nothing.
            lacks_a_model = lacks_a_model or panel.fingerprint is None or "sampling" in seat.fingerprint
        elif "system" in seat.note["withheld"] and seat.fingerprint.get("system prompt"):
            lacks_a_prompt = True
    flags = []
    if (lacks_a_model or lacks_a_prompt) and not asked.has_config:
        flags.append("--config")
    if lacks_a_prompt and not asked.has_system:
        flags.append("--system")
    return flags


def priced_for(seats: Seats, as_run: AsRun) -> SealedRound:
    """With the ceilings and the prices that `seats` have, where those were others when the round was stored."""
    sealed = as_run.sealed
    notes = {name: seat.note for name, seat in seats.items() if seat.note is not None}
    changed = {name: now for name, now in notes.items() if now != as_run.seat_notes.get(name)}
    if not changed:
        return sealed
    # Where no seat was noted, the size is right if the files' max_tokens are those of the time.
    prompt_bytes = _prompt_bytes(as_run, as_run.seat_notes or notes)
    for name, now in changed.items():
        then = as_run.seat_notes.get(name)
        ceiling = _ceiling(now, prompt_bytes)
        if then is None and _is_close(ceiling, sealed.ceilings.get(name)):
            continue  # Its prices were the same, and what it reported allows for cached tokens.
        if "ceiling" in now and (then is None or now["ceiling"] != then.get("ceiling")):
            sealed = _with_ceiling(sealed, name, ceiling)
        if None not in _prices(now) and (then is None or _prices(now) != _prices(then)):
            sealed = _with_prices(sealed, name, now, as_run)
    return sealed


def _prompt_bytes(as_run: AsRun, notes: Mapping[str, SeatNote]) -> int:
    """As its ceilings counted them: a token for each, over the seat's ceiling for no prompt."""
    sizes = []
    for seat, ceiling in as_run.ceilings.items():
        if ceiling.tokens is not None and seat in notes and "ceiling" in notes[seat]:
            sizes.append(ceiling.tokens - notes[seat]["ceiling"]["tokens"])
    return max(0, min(sizes, default=0))


def _prices(note: SeatNote) -> list[Any]:
    return [note["settings"].get(key) for key in _PRICES]


def _ceiling(note: SeatNote, prompt_bytes: int) -> float | None:
    ceiling = Ceiling(**note.get("ceiling", {}))
    return None if ceiling.dollars is None else ceiling.dollars + ceiling.dollars_per_byte * prompt_bytes


def _is_close(one: float | None, other: float | None) -> bool:
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-6)


def _with_ceiling(sealed: SealedRound, name: str, dollars: float | None) -> SealedRound:
    ceilings = {seat: most for seat, most in sealed.ceilings.items() if seat != name}
    if dollars is not None:
        ceilings[name] = dollars
    return replace(sealed, ceilings=ceilings)


def _with_prices(sealed: SealedRound, name: str, note: SeatNote, as_run: AsRun) -> SealedRound:
    input_price, output_price = _prices(note)

    def dollars(used: Usage, before: float | None) -> float | None:
        if not used.tokens:
            return before
        return float(used.input_tokens * input_price + used.output_tokens * output_price) / 1e6

    if name in as_run.usage and name in sealed.ballots:
        ballot = sealed.ballots[name]
        ballot = ballot._replace(dollars=dollars(as_run.usage[name], ballot.dollars))
        sealed = replace(sealed, ballots={**sealed.ballots, name: ballot})
    if name in sealed.failures:
        paired = zip(sealed.failures[name], as_run.failed_usage[name], strict=True)
        failures = [failure._replace(dollars=dollars(used, failure.dollars)) for failure, used in paired]
        sealed = replace(sealed, failures={**sealed.failures, name: failures})
    return sealed
