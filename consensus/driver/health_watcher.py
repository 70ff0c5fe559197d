"""What one decision's events and effects tell of its seats' health."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from consensus.driver.health import Health, SeatLog
from consensus.machine.budget import NO_USAGE, Usage
from consensus.machine.effects import Ask, Cancel, Effect
from consensus.machine.events import Call, Event, Expired, Failed, RateLimited, Started, Voted


class HealthWatcher:
    """Follows one decision's calls as they end, so that others learn of a hung seat before this one is over."""

    def __init__(self, health: Health) -> None:
        self._logs = health.logs
        self._ceilings: dict[Call, float] = {}  # Of the open calls, whose cost is not yet counted.
        self._began: dict[Call, float] = {}
        self._refusals: dict[Call, int] = {}

    def see(self, happenings: Iterable[Event | Effect]) -> None:
        for happening in happenings:
            if type(happening) in _NOTES:
                _NOTES[type(happening)](self, happening)

    def close(self) -> None:
        """The calls that are open when a decision's caller goes away may be billed too."""
        for call, ceiling in self._ceilings.items():
            self._logs[call.seat].most_dollars += ceiling

    def asked(self, ask: Ask) -> None:
        if ask.call.seat in self._logs:
            self._ceilings[ask.call] = math.inf if ask.ceiling is None else ask.ceiling

    def started(self, start: Started) -> None:
        self._began[start.call] = time.monotonic()

    def voted(self, ballot: Voted) -> None:
        if log := self._end(ballot.call, ballot.usage):
            log.answered(self._began.get(ballot.call))

    def failed(self, failure: Failed) -> None:
        if log := self._end(failure.call, failure.usage, billed=failure.billed):
            log.failed(failure.kind)

    def expired(self, expiry: Expired) -> None:
        if expiry.call is None:  # It is the deadline.
            return
        if log := self._end(expiry.call):
            log.failed("timeout")

    def cancelled(self, cancel: Cancel) -> None:
        log = self._end(cancel.call, billed=cancel.fault != "rate_limit")
        if log is None:
            return
        if cancel.fault:
            log.failed(cancel.fault)
        else:
            log.outrun()

    def refused(self, refusal: RateLimited) -> None:
        call = refusal.call
        new_refusals = refusal.times - self._refusals.get(call, 0)
        if call not in self._ceilings or not new_refusals:
            return
        self._refusals[call] = refusal.times
        log = self._logs[call.seat]
        log.refusals += new_refusals
        if refusal.times > 1:  # One refusal is only a server setting the pace.
            log.missed(is_outage=True)

    def _end(self, call: Call, usage: Usage = NO_USAGE, *, billed: bool = True) -> SeatLog | None:
        """Count a call's cost, and return its seat's log. `None` if the call was not open."""
        ceiling = self._ceilings.pop(call, None)
        if ceiling is None:
            return None
        log = self._logs[call.seat]
        log.tokens += usage.tokens
        if usage.dollars:
            log.dollars += usage.dollars
            log.most_dollars += usage.dollars
        elif billed:
            log.most_dollars += ceiling
        return log


_NOTES: dict[type, Callable[[HealthWatcher, Any], None]] = {
    Ask: HealthWatcher.asked,
    Started: HealthWatcher.started,
    Voted: HealthWatcher.voted,
    Failed: HealthWatcher.failed,
    Expired: HealthWatcher.expired,
    Cancel: HealthWatcher.cancelled,
    RateLimited: HealthWatcher.refused,
}
