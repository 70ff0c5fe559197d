"""Whether a stored decision is the one that a case asks for."""

import json
from collections.abc import Mapping
from typing import Any

from consensus.answers.canonical import letters
from consensus.driver.case import Case
from consensus.driver.setup import KEPT
from consensus.errors import IdInUse
from consensus.explain import printable
from consensus.fingerprint import changes
from consensus.journal.questions import ask_the_same, hashes_in, is_same_question
from consensus.journal.reuse import Reuse
from consensus.journal.schema import FORMAT_VERSION
from consensus.journal.store import Journal, Stored
from consensus.machine.plugin import Plugin, constructor, stated_options
from consensus.plugins.records import is_opaque, record
from consensus.protocol import Protocol
from consensus.stored_setup import StoredPlugin, StoredSetup


def record_of(case: Case) -> StoredSetup:
    """The set-up that the journal stores."""
    return {"format": FORMAT_VERSION, **case.setup(), "fingerprint": case.council_plan.fingerprint}


def changed_settings(stored: Stored, case: Case) -> dict[str, str]:
    """By name, each with its stored and its present value."""
    setup = json.loads(json.dumps({"format": FORMAT_VERSION, **case.setup()}))
    if stored.is_older:
        setup = _with_stored_defaults(setup, stored, case)
    if is_same_question(stored.setup, setup):
        setup |= {name: stored.setup.get(name) for name in ("question", "source")}
    changed = {}
    for name in stored.setup | setup:
        then, now = stored.setup.get(name), setup.get(name)
        if name in ("fingerprint", "notes") or then == now:
            continue
        if name == "source":
            then, now = _contents(then), _contents(now)
            if then == now:
                continue
        if name not in stored.setup and name not in KEPT and not now:
            continue  # Chats of an older release left out what was empty.
        changed[name] = f"{'roster' if name == 'seats' else name} ({_contrast(then, now)})"
    return changed


def _contents(source: Any) -> list[str] | None:
    return source and [source["text"], *hashes_in(source)]


def changed_fingerprint(stored: Stored, case: Case) -> list[str]:
    return changes(stored.setup.get("fingerprint"), case.council_plan.fingerprint)


def stale_ballots(stored: Stored, case: Case) -> list[str]:
    """What has changed since the outcome's ballots were cast. With none, as after a misspelled model, nothing has."""
    has_ballots = stored.verdict is not None and bool(stored.verdict.ballots)
    return changed_fingerprint(stored, case) if has_ballots else []


def standing(journal: Journal, case: Case) -> Stored | None:
    """The decision that answers to the case's id.

    A batch looks past tries that other seats made and that got no ballot, as when a new model's name was misspelled.
    """
    latest = journal.latest(case.id)
    if latest is None or latest.generation == 1 or case.reuse is Reuse.IF_SAME_SETTINGS:
        return latest
    if not _failed_under_others(latest, case):
        return latest
    for earlier in reversed(journal.generations(case.id)):
        if not _failed_under_others(earlier, case):
            still_answers = earlier.verdict is not None and ask_the_same(earlier.setup, latest.setup)
            return earlier if still_answers else latest
    return latest


def _failed_under_others(stored: Stored, case: Case) -> bool:
    if stored.verdict is not None and stored.verdict.ballots:
        return False
    return bool(changed_fingerprint(stored, case) or changed_settings(stored, case))


def check_same(stored: Stored, case: Case) -> None:
    """Raises `IdInUse`, with each difference that the case cannot accept."""
    if case.reuse in (Reuse.ALWAYS, Reuse.NEVER):
        return
    if settings := changed_settings(stored, case):
        raise IdInUse(
            f"The id {stored.id!r} already names a decision with another {', '.join(settings.values())}. "
            "Use a new id or another journal, or go back to the stored settings."
        )
    if case.reuse is Reuse.IF_SAME_BALLOTS and (stale := stale_ballots(stored, case)):
        raise IdInUse(f"The id {stored.id!r} was decided before a change of {'; '.join(stale)}. Run this again.")


def _with_stored_defaults(setup: dict[str, Any], stored: Stored, case: Case) -> dict[str, Any]:
    """Defaults change between releases, so what the program leaves unsaid is taken to be what was stored."""
    plan = case.plan
    unsaid = {"format", *(KEPT.keys() - plan.stated)}
    if type(plan.protocol) is not Protocol:  # The answer type may have brought it.
        unsaid.discard("protocol")
    if _is_as_stored(plan.protocol, stored.setup["protocol"], stored.format, is_stated="protocol" in plan.stated):
        unsaid.add("protocol")
    if _is_as_stored(plan.settings.rule, stored.setup["rule"], stored.format, is_stated="rule" in plan.stated):
        unsaid.add("rule")
    if _in_letters(setup.get("veto")) == _in_letters(stored.setup.get("veto")):
        unsaid.add("veto")
    return setup | {name: stored.setup.get(name) for name in unsaid}


def _is_as_stored(plugin: Plugin, then: StoredPlugin, format: int, *, is_stated: bool) -> bool:
    now = json.loads(json.dumps(record(plugin)))
    names = [now["name"]]
    if format == 1:
        names.append(plugin.name)  # It kept a class's inherited name.
    compared = _compared_options(plugin, then, format, is_stated=is_stated)
    return then["name"] in names and all(_options(now).get(name) == _options(then).get(name) for name in compared)


def _in_letters(veto: Mapping[str, Any] | None) -> object:
    """A veto is stored with the keys of its answers, and those of 0.1.0 lost their case and marks."""
    if veto is None or not veto["keys"]:
        return veto
    return {**veto, "keys": sorted(map(letters, veto["keys"]))}


def _compared_options(plugin: Plugin, then: StoredPlugin, format: int, *, is_stated: bool) -> set[str]:
    """Those that were stored, less those at their default. One that the app states must have been stored."""
    now = _options(record(plugin))
    given = stated_options(plugin)
    at_default = constructor(type(plugin)).parameters.keys() - given
    compared = _options(then).keys() - at_default
    if format == 1 and type(plugin).describe is Plugin.describe:
        # It kept no more of such a class than a dataclass's fields that were JSON data.
        return {name for name in compared if not is_opaque(now.get(name))}
    if is_stated:
        compared |= now.keys() & given
    return compared


def _options(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**stored["settings"], **stored.get("arguments", {})}


def _contrast(old: object, new: object) -> str:
    """Both values, from shortly before the point where they part."""
    before = json.dumps(old, ensure_ascii=False)
    after = json.dumps(new, ensure_ascii=False)
    alike = 0
    while alike < min(len(before), len(after)) and before[alike] == after[alike]:
        alike += 1
    if alike > 40:
        before = "…" + before[alike - 30 :]
        after = "…" + after[alike - 30 :]
    return f"stored {printable(before, 80)}, now {printable(after, 80)}"
