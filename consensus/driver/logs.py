"""structlog events. They hold nothing that was asked or answered, but fixed labels, unless CONSENSUS_LOG_TEXT=1."""

import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from consensus.agent import kind_label
from consensus.answers.labels import LabelReader
from consensus.driver.case import Case
from consensus.driver.drift import Alarm
from consensus.machine.cost import Cost
from consensus.machine.effects import Ask, Cancel, Effect, Finish
from consensus.machine.events import Event, Expired, Failed, Refused, Voted
from consensus.machine.verdict import Winner

_STANDARD_LOGGER = logging.getLogger("consensus")


def log_watchers(case: Case) -> list[Callable[[Event | Effect], None]]:
    """Nothing, unless the app has configured structlog or let the standard "consensus" logger through."""
    if (logger := _app_logger()) is None:
        if not _STANDARD_LOGGER.isEnabledFor(logging.INFO):
            return []
        from structlog import processors, stdlib, wrap_logger

        renderer = processors.KeyValueRenderer(key_order=["event"])
        logger = wrap_logger(_STANDARD_LOGGER, processors=[renderer], wrapper_class=stdlib.BoundLogger)
    with_text = may_log_text()
    return [partial(_log, logger.bind(id=case.id), case, with_text, str if with_text else _Aliases(case))]


def may_log_text() -> bool:
    return os.environ.get("CONSENSUS_LOG_TEXT") == "1"


class _Aliases:
    """Numbers one decision's keys, which shows who agrees. A hash would give away any key that can be guessed."""

    def __init__(self, case: Case) -> None:
        reader = case.council_plan.reader  # Not the question's own options, which are its data.
        self._labels = reader.keys if isinstance(reader, LabelReader) else frozenset()
        self._numbers: dict[str, int] = {}

    def __call__(self, key: str) -> str:
        if key in self._labels:
            return key
        return f"<answer {self._numbers.setdefault(key, len(self._numbers) + 1)}>"


def log_drift(alarm: Alarm) -> None:
    """Unlike the other events, this shows even where no logging is set up."""
    if (logger := _app_logger()) is not None:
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
    structlog = sys.modules.get("structlog")
    return structlog.get_logger("consensus") if structlog is not None and structlog.is_configured() else None


def _log(logger: Any, case: Case, with_text: bool, shown: Callable[[str], str], happening: Event | Effect) -> None:
    def text(**fields: str) -> dict[str, str]:
        return fields if with_text else {}

    match happening:
        case Ask(call):
            prompt = case.request(happening).prompt if with_text else ""
            logger.debug("ask", **call._asdict(), **text(prompt=prompt))
        case Voted(call, key, _, reason, usage):
            logger.info("ballot", **call._asdict(), key=shown(key)[:80], tokens=usage.tokens, **text(reason=reason))
        case Failed(call, kind, detail):
            label = kind if with_text else kind_label(kind)
            logger.warning("fault", **call._asdict(), kind=label, **text(detail=detail))
        case Expired(call) if call is not None:
            logger.warning("fault", **call._asdict(), kind="timeout")
        case Cancel(call, kind) if kind:
            logger.warning("fault", **call._asdict(), kind=kind)
        case Refused(call, times, waiting=True):
            logger.debug("refused", **call._asdict(), times=times)
        case Finish(verdict):
            won, usage = verdict.result, verdict.usage
            result = (
                {"decided": True, "key": shown(won.key)[:80], "rule": won.rule, "support": won.support}
                if isinstance(won, Winner)
                else {"decided": False, "reason": won}
            )
            logger.info(
                "outcome",
                **result,
                rounds=verdict.rounds,
                calls=usage.calls,
                tokens=usage.tokens,
                **Cost.of(verdict).to_dict(),
            )
