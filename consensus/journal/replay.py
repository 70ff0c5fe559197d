"""Re-running a stored decision with no model."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

from consensus.errors import JournalError
from consensus.explain import printable
from consensus.journal.codec import decode, encode
from consensus.journal.store import Journal, Stored
from consensus.machine.budget import Limits
from consensus.machine.machine import Machine
from consensus.machine.settings import Settings
from consensus.machine.verdict import Verdict

# A journal names its rule and protocol, but never chooses what is imported.
RULES = {
    "quorum": "consensus.machine.rules:Quorum",
    "plurality": "consensus.machine.rules:Plurality",
    "median": "consensus.machine.rules:Median",
    "lottery": "consensus.machine.rules:Lottery",
    "calibrated": "consensus.rules.calibrated.script:Weighted",
    "adaptive": "consensus.rules.adaptive.script:Adaptive",
}
PROTOCOLS = {
    "vote": "consensus.protocols:Protocol",
    "econ": "consensus.protocols.econ.protocol:Econ",
    "act_first": "consensus.protocols.tools.protocol:ToolsProtocol",
    "deliberation": "consensus.protocols.deliberation:Deliberation",
    "text": "consensus.protocols.text.protocol:TextProtocol",
}


class NotReplayable(JournalError):
    """The decision ran under a rule or protocol that is not part of the library."""


def _restore(known: Mapping[str, str], what: str, described: Mapping[str, Any]) -> Any:
    if described["name"] not in known:
        raise NotReplayable(f"it uses the {what} {printable(described['name'])!r}, which is the app's own code")
    return pkgutil.resolve_name(known[described["name"]]).restore(described["settings"])


def restore_settings(setup: Mapping[str, Any]) -> Settings:
    stored = {field.name: setup[field.name] for field in dataclasses.fields(Settings)}
    stored.update(seats=tuple(setup["seats"]), rule=_restore(RULES, "rule", setup["rule"]))
    return Settings(**stored)


def restore_machine(setup: Mapping[str, Any], limits: Limits, seed: int) -> Machine:
    """The machine for what `Case.setup` described."""
    settings = restore_settings(setup)
    script = _restore(PROTOCOLS, "protocol", setup["protocol"]).script(settings, seed)
    return Machine(script, limits, retries=settings.retries, seed=seed)


def differences(journal: Journal, decision: Stored) -> list[str]:
    """How the machine's verdict on the stored events differs from the stored one."""
    machine = restore_machine(decision.setup, decision.limits, decision.seed)
    machine.start()
    for event, _, _ in journal.events(decision):
        machine.handle(event)
    stored, replayed = decision.verdict, machine.verdict
    if stored is None or replayed is None:
        if stored is replayed:
            return []
        return ["the events reach no outcome, but one is stored" if stored else "the events reach an unstored outcome"]
    replayed = decode(Verdict, encode(replayed))
    pairs = [(f.name, getattr(stored, f.name), getattr(replayed, f.name)) for f in dataclasses.fields(Verdict)]
    return [
        f"{name}: stored {printable(str(old))}, replayed {printable(str(new))}"
        for name, old, new in pairs
        if old != new
    ]
