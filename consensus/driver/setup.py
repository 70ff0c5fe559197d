"""What is stored of a question and its council. All of it must match for a decision to be resumed."""

from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from hashlib import sha256
from typing import Any, cast

from consensus.answers.canonical import storable
from consensus.answers.reader import Reader
from consensus.charter import Charter
from consensus.keywords import SETTINGS
from consensus.machine.plugin import Plugin
from consensus.plugins.records import record
from consensus.setting import Kept
from consensus.stored_setup import StoredSetup

KEPT = {name: setting for name, setting in SETTINGS.items() if setting.kept is not Kept.NEVER}


def setup_of(charter: Charter, reader: Reader[Any], question: Any, private: Mapping[str, str]) -> StoredSetup:
    """`reader` is the question's, which knows its options."""
    setup: dict[str, Any] = {
        "question": question,
        "private": {seat: sha256(storable(text).encode()).hexdigest() for seat, text in private.items()},
        "answer": reader.describe(),
        "seats": charter.settings.seats,
        "estimate": charter.settings.estimate,
    }
    in_force = _in_force(charter, reader)
    for name, setting in KEPT.items():
        value = in_force[name]
        if setting.kept is Kept.ALWAYS or value != setting.default:
            setup[name] = as_stored(value)
    return cast(StoredSetup, setup)


def _in_force(charter: Charter, reader: Reader[Any]) -> dict[str, Any]:
    """The keywords as they were given, under what was worked out from them or changed to suit the question."""
    worked_out = {field.name: getattr(charter.settings, field.name) for field in fields(charter.settings)}
    return {**charter.keywords, **worked_out, "agree_on": reader.agree_on, "protocol": charter.protocol}


def as_stored(value: Any) -> Any:
    if isinstance(value, Plugin):
        return record(value)
    if callable(value):
        return "a function"
    if is_dataclass(value):
        return asdict(cast(Any, value))
    return value
