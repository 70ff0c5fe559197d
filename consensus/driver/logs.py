"""structlog events. They hold nothing that was asked or answered, but fixed labels, unless CONSENSUS_LOG_TEXT=1."""

import logging
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from consensus.agent import kind_label
from consensus.answers.labels import LabelReader
from consensus.driver.case import Case
from consensus.driver.drift import Alarm
from consensus.forks import IMPORT_SECONDS, delaying_forks
from consensus.machine.cost import Cost
from consensus.machine.effects import Ask, Cancel, Effect, Finish
from consensus.machine.events import Event, Expired, Failed, RateLimited, Voted
from consensus.machine.verdict import Verdict, Winner

_STANDARD_LOGGER = logging.getLogger("consensus")


def log_watchers(case: Case) -> list[Callable[[Event | Effect], None]]:
    """Nothing, unless the app has configured structlog or let the standard "consensus" logger through."""
    logger = _app_logger()
    if logger is None and _STANDARD_LOGGER.isEnabledFor(logging.INFO):
        logger = _wrapped_standard_logger()
    if logger is None:
        return []
    return [_DecisionLog(logger, case).write]


def may_log_text() -> bool:
    return os.environ.get("CONSENSUS_LOG_TEXT") == "1"


def log_drift(alarm: Alarm) -> None:
    """Unlike the other events, this shows even where no logging is set up."""
    logger = _app_logger()
    if logger is not None:
        logger.warning("drift", id=alarm.id, seats=list(alarm.seats))
    else:
        _STANDARD_LOGGER.warning(
            "A drift alarm went off at the decision %r: the ballots of %s are no longer like those of the baseline. "
            "A model, a prompt or the traffic has changed. See docs/reference/learning.md.",
            alarm.id,
            " and ".join(alarm.seats),
        )


def _app_logger() -> Any:
    # Importing structlog imports rich, and an app that has not imported it cannot have configured it.
    if "structlog" not in sys.modules or not _structlog().is_configured():
        return None
    return _structlog().get_logger("consensus")


def _wrapped_standard_logger() -> Any:
    structlog = _structlog()
    renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
    return structlog.wrap_logger(_STANDARD_LOGGER, processors=[renderer], wrapper_class=structlog.stdlib.BoundLogger)


@cache
def _structlog() -> Any:
    """A real import, which waits if another thread is half way through it."""
    with delaying_forks(IMPORT_SECONDS):
        import structlog

    return structlog


class _DecisionLog:
    def __init__(self, logger: Any, case: Case) -> None:
        self._logger = logger.bind(id=case.id)
        self._case = case
        self._with_text = may_log_text()
        reader = case.council_plan.reader  # Not the question's own options, which are its data.
        self._labels = reader.keys if isinstance(reader, LabelReader) else frozenset()
        self._numbers: dict[str, int] = {}

    def write(self, happening: Event | Effect) -> None:
        logger = self._logger
        match happening:
            case Ask(call) if self._with_text:
                logger.debug("ask", **call._asdict(), prompt=self._case.request(happening).prompt)
            case Ask(call):
                logger.debug("ask", **call._asdict())
            case Voted(call, key, _, reason, usage):
                text = {"reason": reason} if self._with_text else {}
                logger.info("ballot", **call._asdict(), key=self._shown(key), tokens=usage.tokens, **text)
            case Failed(call, kind, detail) if self._with_text:
                logger.warning("fault", **call._asdict(), kind=kind, detail=detail)
            case Failed(call, kind):
                logger.warning("fault", **call._asdict(), kind=kind_label(kind))
            case Expired(call) if call is not None:
                logger.warning("fault", **call._asdict(), kind="timeout")
            case Cancel(call, kind) if kind:
                logger.warning("fault", **call._asdict(), kind=kind)
            case RateLimited(call, times, waiting=True):
                logger.debug("refused", **call._asdict(), times=times)
            case Finish(verdict):
                self._write_outcome(verdict)

    def _write_outcome(self, verdict: Verdict) -> None:
        won = verdict.result
        if isinstance(won, Winner):
            result = {"decided": True, "key": self._shown(won.key), "rule": won.rule, "support": won.support}
        else:
            result = {"decided": False, "reason": won}
        self._logger.info(
            "outcome",
            **result,
            rounds=verdict.rounds,
            calls=verdict.usage.calls,
            tokens=verdict.usage.tokens,
            **Cost.of(verdict).to_dict(),
        )

    def _shown(self, key: str) -> str:
        """A key that is text gets a number, which shows who agrees. A hash would give away any that can be guessed."""
        if self._with_text or key in self._labels:
            return key[:80]
        number = self._numbers.setdefault(key, len(self._numbers) + 1)
        return f"<answer {number}>"
