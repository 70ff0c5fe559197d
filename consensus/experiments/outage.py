"""A server that is down says nothing about a protocol, so it stops a run instead of becoming a row."""

from collections.abc import Collection

from consensus.driver.decide import Watcher
from consensus.machine.effects import Effect
from consensus.machine.events import Event, Failed
from consensus.machine.verdict import OWN_FAULTS


def stop_on_outage(seats: Collection[str], retries: int) -> Watcher:
    """A watcher that raises when one of `seats` has used its last attempt and could not be reached."""

    def watch(event: Event | Effect) -> None:
        if not isinstance(event, Failed) or event.call.seat not in seats or event.kind in OWN_FAULTS:
            return
        if event.permanent or event.call.attempt > retries:
            raise ValueError(
                f"Stopped, because seat {event.call.seat} failed ({event.kind}): {event.detail}\n"
                "The finished trials are kept, and the same command resumes."
            )

    return watch
