"""A server that is down says nothing about a protocol, so it stops a run instead of becoming a row."""

from collections.abc import Collection
from typing import Any

from consensus.driver.decide import Watcher
from consensus.machine.effects import Effect
from consensus.machine.events import Event, Failed
from consensus.machine.verdict import OWN_FAULTS
from consensus.outcome import Outcome


def stop_on_outage(seats: Collection[str], retries: int) -> Watcher:
    """A watcher that raises when one of `seats` has used its last attempt and could not be reached."""

    def watch(event: Event | Effect) -> None:
        if not isinstance(event, Failed) or event.call.seat not in seats or event.kind in OWN_FAULTS:
            return
        if event.permanent or event.call.attempt > retries:
            raise _stopped(event.call.seat, event.kind, event.detail)

    return watch


def check_reached(outcome: Outcome[Any]) -> None:
    """For a decision that cannot be watched: raise if a seat with no ballot could not be reached."""
    heard = {ballot.seat for ballot in outcome.ballots}
    for fault in outcome.faults:
        if fault.seat not in heard and fault.kind not in OWN_FAULTS:
            raise _stopped(fault.seat, fault.kind, fault.detail)


def _stopped(seat: str, kind: str, detail: str) -> ValueError:
    return ValueError(
        f"Stopped, because seat {seat} failed ({kind}): {detail}\n"
        "The finished trials are kept, and the same command resumes."
    )
