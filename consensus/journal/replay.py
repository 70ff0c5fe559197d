"""Re-running a stored decision with no model."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from consensus.explain import commentary_on, explain, printable
from consensus.journal.codec import decode, encode
from consensus.journal.store import Journal, Stored
from consensus.machine.budget import Limits
from consensus.machine.machine import Machine
from consensus.machine.plugin import Plugin
from consensus.machine.settings import Consent, Settings
from consensus.machine.verdict import Verdict
from consensus.plugins.records import NotRestorable, restore, restore_to_read
from consensus.protocol import script_of
from consensus.stored_setup import StoredSetup


def restore_settings(setup: StoredSetup) -> Settings:
    fields = {field.name for field in dataclasses.fields(Settings)}
    stored: dict[str, Any] = {name: value for name, value in setup.items() if name in fields}
    stored.update(seats=tuple(setup["seats"]), rule=restore("rule", setup["rule"]))
    if veto := setup.get("veto"):
        keys = None if veto["keys"] is None else tuple(veto["keys"])
        stored["veto"] = Consent(tuple(veto["seats"]), keys, veto["silent"])
    return Settings(**stored)


def restore_machine(setup: StoredSetup, limits: Limits, seed: int) -> Machine:
    """The machine for what `Case.setup` described."""
    settings = restore_settings(setup).under(limits)
    script = script_of(restore("protocol", setup["protocol"]), settings, seed)
    return Machine(script, limits, retries=settings.retries, seed=seed)


def restorable_plugins(decision: Stored) -> Iterator[Plugin]:
    for what in ("protocol", "rule"):
        with suppress(NotRestorable):
            yield restore_to_read(what, decision.setup[what])


def explain_stored(decision: Stored, verdict: Verdict) -> str:
    return explain(verdict, commentary_on(verdict, restorable_plugins(decision)))


def differences(journal: Journal, decision: Stored) -> list[str]:
    """How the machine's verdict on the stored events differs from the stored one."""
    machine = restore_machine(decision.setup, decision.limits, decision.seed)
    events = [event for event, _, _ in journal.events(decision)]
    try:
        machine.start()
        for event in events:
            machine.handle(event)
    except Exception as error:  # A plug-in's code, which may have changed since.
        return [f"its rule or protocol raised {type(error).__name__}: {printable(str(error))}"]
    if decision.verdict is None:
        return [] if machine.verdict is None else ["the events reach an unstored outcome"]
    if machine.verdict is None:
        return ["the events reach no outcome, but one is stored"]
    as_if_stored = decode(Verdict, encode(machine.verdict))
    found = []
    for name in _stored_fields(decision.format, decision.verdict):
        stored = getattr(decision.verdict, name)
        replayed = getattr(as_if_stored, name)
        if stored != replayed:
            found.append(f"{name}: stored {printable(str(stored))}, replayed {printable(str(replayed))}")
    return found


def _stored_fields(format: int, verdict: Verdict) -> list[str]:
    """Those that a verdict had in the release that stored this one."""
    lacking = []
    if format == 1:
        lacking += ["refusals", "cancelled"]
    if verdict.unpriced is None:
        lacking += ["unpriced", "shortage"]
    return [field.name for field in dataclasses.fields(Verdict) if field.name not in lacking]
