"""Turning whatever an agent returned into an event for the machine."""

from collections.abc import Sequence
from typing import Any

from consensus.agent import Reply
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.consent import may_refuse, words_of
from consensus.answers.quotations import in_reply_to
from consensus.answers.reader import MAX_REASON_CHARS, Reader, Reading, shortened
from consensus.driver.case import Case
from consensus.driver.typed_values import QUICK_CHARS
from consensus.machine.budget import NO_USAGE
from consensus.machine.effects import Ask
from consensus.machine.events import Failed, Voted
from consensus.machine.verdict import REFUSAL
from consensus.replies import described, extra_input_of, redacted, usage_of

QUICK_ITEMS = 100
QUICK_ITEM_CHARS = 200


def is_small(answer: object) -> bool:
    """Whether a quick reader is sure to be brief with it."""
    if type(answer) is str:
        return len(answer) <= QUICK_CHARS
    if type(answer) is list:
        return len(answer) <= QUICK_ITEMS and all(map(_is_small_item, answer))
    return type(answer) in (bool, int, float)


def _is_small_item(item: object) -> bool:
    if type(item) is str:
        return len(item) <= QUICK_ITEM_CHARS
    return type(item) is bool


def hear(case: Case, ask: Ask, reply: object) -> tuple[Voted | Failed, str | None]:
    """The event for the reply to `ask`, and its raw text if it was text."""
    if isinstance(reply, Reply):
        answer, reason, usage = reply.answer, _reason_of(reply), usage_of(reply)
        extra = extra_input_of(reply)
    else:
        answer, reason, usage = reply, "", NO_USAGE
        extra = 0
    raw = answer if type(answer) is str else None
    protocol = case.plan.protocol
    reader = protocol.reader(ask, case.reader)
    reading = None
    try:
        with in_reply_to(lambda: case.request(ask).prompt):
            reading = reader.read(answer)
        protocol.check_reading(ask, reading)
        if ask.has_veto and case.is_consent(ask, reading):
            reader.check_consent(answer, reading)
    except Exception as error:  # The app's validators and `agree_on` run on what a model wrote.
        if ask.has_veto and may_refuse(answer, _words_of_consent(case, reader, reading)):
            return Failed(ask.call, REFUSAL, redacted(reason or words_of(answer)), usage), raw
        cause = redacted(error) if isinstance(error, Unreadable) else described(error)
        return Failed(ask.call, "unreadable", cause, usage), raw
    if not reader.is_quick and reader is case.reader and ask.call.phase == "vote":
        case.values.load_early(reading.value)
    key = shortened(reading.key)
    return Voted(ask.call, key, reading.value, reason or reading.reason, usage, reading.unit, extra), raw


def _reason_of(reply: Reply) -> str:
    return storable(reply.reason[:MAX_REASON_CHARS]) if isinstance(reply.reason, str) else ""


def _words_of_consent(case: Case, reader: Reader[Any], reading: Reading | None) -> Sequence[str]:
    if reading is not None:
        return [reading.value, reading.unit]
    if reader.words_of_consent:
        return reader.words_of_consent
    veto = case.plan.settings.veto
    if veto is None or veto.keys is None:
        return ()
    return veto.keys
