"""Storing what a person does to a record. Every rule of the page is enforced here."""

import time
from functools import partial
from itertools import takewhile

from consensus.adapters.records.changes import Changes
from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.record import AnswerRecord, LiveRecord
from consensus.adapters.records.wording import place_of, value_in_words
from consensus.adapters.review.requests import PageRequest
from consensus.explain import first_few, printable
from consensus.journal.edits import Chosen, Edit, Overtaken, add_edit, history, standing_edit
from consensus.journal.questions import is_still_asked
from consensus.journal.store import Journal

MOST_CHANGES_NAMED = 4


class Stale(ValueError):
    """The person was looking at a record that has changed since."""


def change(journal: Journal, record: LiveRecord, request: PageRequest) -> Edit:
    if request.stamp != record.stamp:
        raise Stale(what_changed(journal, record, request.stamp))
    if record.decision.verdict is None:
        raise ValueError("the seats are still deciding it.")
    chosen: Chosen = "random" if record.is_blind else "contested"
    now = time.time()
    edit = Edit(record.id, record.version + 1, record.decision.generation, chosen, request.by, now, request.origin)
    if request.action != "clear":
        draft = _changed(Changes(record.draft, request.by, now), record, request)
        edit = record.edit_to(draft, edit.version, chosen, request.by, now, request.origin)
        # The ballots are shown once a blind answer is finished, so only its person can say that a form is.
        if record.is_blind and request.action != "confirm all" and draft.root.kind != "cell":
            edit = edit._replace(label=None, checked=None, doubts=0)
    return _stored(journal, record, edit)


def _changed(changes: Changes, record: LiveRecord, request: PageRequest) -> Draft:
    if request.action == "confirm all":
        return changes.all_confirmed()
    slot = next((slot for slot in record.draft.root.walk() if slot.address == request.address), None)
    if slot is None:
        raise ValueError("the answer no longer has that cell.")
    match request.action:
        case "type":
            return changes.typed(slot, request.text)
        case "confirm":
            return changes.confirmed(slot)
        case "add":
            return changes.with_one_more(slot, request.text)
        case "change kind":
            return changes.as_another_kind(slot, request.text)
        case "remove":
            return changes.without(slot)
    offers = record.rivals.offers(slot)
    if request.action != "pick" or request.number >= len(offers):
        raise ValueError("there is no such choice.")
    return changes.picked(slot, offers[request.number].value)


def undo(journal: Journal, record: LiveRecord, request: PageRequest) -> Edit:
    """Go back to before the tab's edit `request.number`. That is one more edit, so the journal loses nothing."""
    since = journal.read(
        lambda db: list(takewhile(lambda edit: edit.version >= request.number, history(db, record.id)))
    )
    if not since or since[-1].origin != request.origin:
        raise ValueError("this tab did not make that change.")
    if others := [edit for edit in since if edit.origin != request.origin]:
        raise Stale(f"{_name(others[0])} has worked on it since.")
    before = _state_before(journal, record, since[-1])
    return _stored(journal, record, before._replace(version=record.version + 1, origin=request.origin))


def _state_before(journal: Journal, record: LiveRecord, undone: Edit) -> Edit:
    """It keeps the name and the time of whoever gave it."""
    chosen: Chosen = "random" if record.is_blind else "contested"
    before = None if record.is_blind else journal.read(partial(standing_edit, id=record.id, before=undone.version))
    if before is None and undone.chosen == "random":
        drafts = journal.read(lambda db: [edit for edit in history(db, record.id) if edit.is_blind_draft])
        before = next((edit._replace(chosen=chosen) for edit in drafts if edit.version < undone.version), None)
    return before or undone._replace(chosen=chosen, at=time.time(), layer=None, label=None, checked=None, doubts=0)


def _stored(journal: Journal, record: LiveRecord, edit: Edit) -> Edit:
    try:
        add_edit(journal, edit, last_generation=record.last_generation)
    except Overtaken:
        raise Stale("it was changed at this very moment.") from None
    return edit


def what_changed(journal: Journal, record: LiveRecord, stamp: str) -> str:
    """Since the person saw it with that `stamp`."""
    generation, _, version = stamp.partition(".")
    if generation != str(record.last_generation) or not version.isdecimal():
        is_the_same = generation.isdecimal() and journal.read(lambda db: is_still_asked(db, record.id, int(generation)))
        return "the seats have decided it anew." if is_the_same else "its question has changed. Read it again."
    latest = journal.read(lambda db: next(history(db, record.id), None))
    if latest is None or record.is_blind:
        return "somebody has worked on it."
    if not record.is_worked_on:
        return "its answer has been cleared."
    then = journal.read(partial(standing_edit, id=record.id, before=int(version) + 1))
    seen = AnswerRecord(journal, record.decision, then).draft
    changes = []
    for slot in record.draft.root.walk():
        before = seen.find(slot.address)
        if slot.kind == "cell" and slot.answered and (before is None or data_in(before) != data_in(slot)):
            changes.append(f"“{place_of(slot)}” to “{printable(value_in_words(data_in(slot)), 60)}”")
    if not changes:
        return f"{_name(latest)} has worked on it."
    return f"{_name(latest)} has set {first_few(changes, MOST_CHANGES_NAMED)}."


def _name(edit: Edit) -> str:
    return printable(edit.by, 80) or "somebody"
