"""Whether a stored decision is the one that a case asks for."""

import json
from collections.abc import Mapping
from typing import Any

from consensus.council.case import Case
from consensus.errors import IdInUse
from consensus.explain import printable
from consensus.journal.store import Stored
from consensus.machine.plugin import Plugin, constructor, stated_options
from consensus.plugins.records import is_opaque
from consensus.protocols import Protocol

# The parts of a setup that are `Council`'s keywords, and have a default.
_OPTIONAL = frozenset(
    {"agree_on", "quorum", "tolerate", "rule", "rounds", "stable", "retries", "staged", "wait_for_all", "seed", "veto"}
)


def check_same(stored: Stored, setup: dict[str, Any], case: Case) -> None:
    """`setup` is the case's, as JSON data. Raises `IdInUse`, with each difference."""
    if stored.is_older:
        setup = _with_stored_defaults(setup, stored, case)
    changes = [
        f"{'roster' if name == 'seats' else name} ({_contrast(stored.setup.get(name), setup.get(name))})"
        for name in stored.setup | {name: given for name, given in setup.items() if given}  # A veto may be new.
        if stored.setup.get(name) != setup.get(name)
    ]
    if changes:
        raise IdInUse(
            f"The id {stored.id!r} already names a decision with another {', '.join(changes)}. "
            "Use a new id or another journal, or go back to the stored settings."
        )


def _with_stored_defaults(setup: dict[str, Any], stored: Stored, case: Case) -> dict[str, Any]:
    """Defaults change between releases, so what the program leaves unsaid is taken to be what was stored."""
    plan = case.plan
    unsaid = {"format", *(_OPTIONAL - plan.stated)}
    if "protocol" not in plan.stated and type(plan.protocol) is Protocol:
        unsaid.add("protocol")
    for what, plugin in zip(("protocol", "rule"), plan.plugins, strict=True):
        if _may_have_written(plugin, setup[what], stored.setup[what], is_exact=stored.format > 1):
            unsaid.add(what)
    return setup | {name: stored.setup.get(name) for name in unsaid}


def _may_have_written(plugin: Plugin, now: Mapping[str, Any], then: Mapping[str, Any], *, is_exact: bool) -> bool:
    """Format 1 is not exact: it kept inherited names, and left out the arguments of a plain constructor."""
    new, old = _options(now), _options(then)
    stated = stated_options(plugin)
    compared = old.keys() - (constructor(type(plugin)).parameters.keys() - stated)
    if is_exact:
        names, compared = [now["name"]], compared | (new.keys() & stated)
    else:
        names, compared = [now["name"], plugin.name], {option for option in compared if not is_opaque(new.get(option))}
    return then["name"] in names and all(new.get(option) == old.get(option) for option in compared)


def _options(record: Mapping[str, Any]) -> dict[str, Any]:
    return {**record["settings"], **record.get("arguments", {})}


def _contrast(old: object, new: object) -> str:
    """Both values, from shortly before the point where they part."""
    before, after = json.dumps(old, ensure_ascii=False), json.dumps(new, ensure_ascii=False)
    parting = next((at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), 0)
    start = parting - 30 if parting > 40 else 0
    cut = "…" if start else ""
    return f"stored {cut}{printable(before[start:], 80)}, now {cut}{printable(after[start:], 80)}"
