"""A running council's watch for drift. Its baseline is kept in the journal, so that a restart does not forget it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from consensus.driver.case import Case
from consensus.driver.drift import Baseline, council_key
from consensus.driver.entry import GRACE_SECONDS
from consensus.driver.logs import log_drift
from consensus.errors import JournalError
from consensus.journal import connections
from consensus.journal.additions import store_baseline, stored_baseline
from consensus.machine.verdict import Verdict

_is_watched: ContextVar[bool] = ContextVar("is_watched", default=True)


@contextmanager
def unwatched() -> Iterator[None]:
    """Decisions made inside join no baseline and raise no alarm. Those of other threads and tasks still do."""
    token = _is_watched.set(False)
    try:
        yield
    finally:
        _is_watched.reset(token)


async def watch_for_drift(case: Case, verdict: Verdict) -> None:
    """Call it with each new verdict. The decision is made, so trouble with the journal must not lose it here."""
    watch = case.plan.drift
    journal = case.plan.journal
    if watch is None or watch.alarm is not None or not _is_watched.get():
        return
    if journal and not watch.decisions and watch.baseline is None:
        with suppress(JournalError):
            await connections.until_free()
            if stored := stored_baseline(journal, council_key(case.setup())):
                watch.begin_from(Baseline.load(stored))
    had_baseline = watch.baseline is not None
    had_alarm = watch.alarm is not None
    watch.hear(case.id, verdict)
    if watch.alarm is not None and not had_alarm:
        log_drift(watch.alarm)
    if journal and watch.baseline is not None and not had_baseline:
        with suppress(JournalError):
            await store_baseline(journal, council_key(case.setup()), watch.baseline.dump(), GRACE_SECONDS)
