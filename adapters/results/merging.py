"""Joining a file's changes to whatever other people have done to the record since the file was written."""

from collections.abc import Collection, Iterable

from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.wording import place_of
from consensus.answers.forms.form import ABSENT
from consensus.explain import printable
from consensus.journal.layer import Answered, around


def merged(
    seen: Draft, edited: Draft, now: Draft, changed: Iterable[str], own_times: Collection[float], given: Answered
) -> Draft:
    """`changed` has the cells and outermost lists in which `edited` differs from `seen`.

    What was stored at `own_times` came from this very file, and may be replaced. `given` has the name and time.
    """
    before, after = _AnswersAround(seen), _AnswersAround(now)
    parts: set[str] = set()
    values: dict[str, Answered] = {}
    for address in changed:
        new, present = edited.find(address), now.find(address)
        assert new is not None
        if after.at(address) and _holds_the_same(present, new):
            continue
        known = {(one.by, one.at) for one in before.at(address)}
        others = [one for one in after.at(address) if (one.by, one.at) not in known and one.at not in own_times]
        if others and not _holds_the_same(present, seen.find(address)):
            raise _conflict(new, others[-1])
        if not (_is_under_an_answer(now, address) or _is_under_an_answer(edited, address)):
            parts.add(address)
        elif any(slot.is_open for slot in new.walk()):
            raise ValueError(f"“{place_of(new)}” has been answered whole since. Fill in all of its cells.")
        else:
            data = data_in(new)
            values[address] = given._replace(value=None if data is ABSENT else data)
    return now.with_layer(now.layer.with_parts_of(edited.layer, parts).with_cells(values))


class _AnswersAround:
    def __init__(self, draft: Draft) -> None:
        self._cells = draft.layer.cells
        self._within: dict[str, list[Answered]] = {}
        for address, answered in self._cells.items():
            for outer in around(address):
                self._within.setdefault(outer, []).append(answered)

    def at(self, address: str) -> list[Answered]:
        """Those that bear on it: from around it, at it and inside it."""
        outer = [self._cells[place] for place in around(address)[:-1] if place in self._cells]
        return outer + self._within.get(address, [])


def _is_under_an_answer(draft: Draft, address: str) -> bool:
    """Its rows are then numbered as in that answer, and not as the council numbered them."""
    return any(outer in draft.layer.cells for outer in around(address)[:-1])


def _holds_the_same(one: Slot | None, other: Slot | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(data_in(one) == data_in(other)) and _open_cells(one) == _open_cells(other)


def _open_cells(slot: Slot) -> list[str]:
    return [inner.path for inner in slot.walk() if inner.is_open]


def _conflict(slot: Slot, other: Answered) -> ValueError:
    return ValueError(
        f"{printable(other.by, 80) or 'somebody'} has changed “{place_of(slot)}” since this file was written, so "
        "nothing of this row was stored. Settle it with `consensus review`, or in results that are written anew."
    )
