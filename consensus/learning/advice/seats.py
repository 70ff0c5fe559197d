"""A panel's seats as its configs will have them, and what its stored rounds would cost with those."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from consensus.fingerprint import SeatFingerprint
from consensus.learning.advice.asked import Asked, FileSeat
from consensus.learning.advice.panels import AsRun, Panel
from consensus.learning.sealed import SealedRound
from consensus.machine.budget import Ceiling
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


def priced_for(seats: Seats, as_run: AsRun) -> SealedRound:
    """With the ceilings and the prices that `seats` have, where those were others when the round was stored."""
    sealed = as_run.sealed
    for name, then in as_run.seat_notes.items():
        now = seats[name].note if name in seats else None
        if now is None:
            continue
        if now.get("ceiling") != then.get("ceiling"):
            sealed = _with_ceiling(sealed, name, now, as_run.prompt_bytes)
        prices = [now["settings"].get(key) for key in _PRICES]
        if None not in prices and prices != [then["settings"].get(key) for key in _PRICES]:
            sealed = _with_prices(sealed, name, now, as_run)
    return sealed


def _with_ceiling(sealed: SealedRound, name: str, note: SeatNote, prompt_bytes: int) -> SealedRound:
    if "ceiling" not in note:
        return sealed
    ceiling = Ceiling(**note["ceiling"])
    ceilings = {seat: dollars for seat, dollars in sealed.ceilings.items() if seat != name}
    if ceiling.dollars is not None:
        ceilings[name] = ceiling.dollars + ceiling.dollars_per_byte * prompt_bytes
    return replace(sealed, ceilings=ceilings)


def _with_prices(sealed: SealedRound, name: str, note: SeatNote, as_run: AsRun) -> SealedRound:
    used = as_run.usage.get(name)
    if used is None or not used.tokens:
        return sealed
    input_price, output_price = (note["settings"][key] for key in _PRICES)
    dollars = (used.input_tokens * input_price + used.output_tokens * output_price) / 1e6
    ballot = sealed.ballots[name]._replace(dollars=dollars)
    return replace(sealed, ballots={**sealed.ballots, name: ballot})
