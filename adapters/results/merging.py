"""Joining a file's changes to whatever other people have done to the record since the file was written."""

from collections.abc import Collection, Iterable

from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.wording import place_of
from consensus.answers.forms.form import ABSENT
from consensus.explain import printable
from consensus.journal.layer import Answered, around, overlaps


def merged(
    seen: Draft, edited: Draft, now: Draft, changed: Iterable[str], own_times: Collection[float], given: Answered
) -> Draft:
    """`changed` has the cells and outermost lists in which `edited` differs from `seen`.

    What was stored at `own_times` came from this very file, and may be replaced. `given` has the name and time.
    """
    layer = now.layer
    for address in changed:
        new, present = edited.find(address), now.find(address)
        assert new is not None
        if present is not None and _overlapping(now, address) and _holds_the_same(present, new):
            continue
        since = [one for one in _overlapping(now, address) if one not in _overlapping(seen, address)]
        others = [one for one in since if one.at not in own_times]
        if others and not _holds_the_same(present, seen.find(address)):
            raise _conflict(new, others[-1])
        if _is_under_an_answer(now, address) or _is_under_an_answer(edited, address):
            if any(slot.is_open for slot in new.walk()):
                raise ValueError(f"“{place_of(new)}” has been answered whole since. Fill in all of its cells.")
            data = data_in(new)
            layer = layer.with_cells({address: given._replace(value=None if data is ABSENT else data)})
        else:
            layer = layer.with_part_of(edited.layer, address)
    return now.with_layer(layer)


def _overlapping(draft: Draft, address: str) -> list[Answered]:
    return [one for place, one in draft.layer.cells.items() if overlaps(place, address)]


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
