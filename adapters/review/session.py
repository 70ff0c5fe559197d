"""One sitting. Every answer is in the journal before the page hears back, so a reload or a kill loses none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from consensus.adapters.review.card import Card, shown
from consensus.adapters.review.queues import DoubtfulQueue, Queue, SampleQueue
from consensus.explain import printable
from consensus.journal.additions import add_labels, answered_fields, labels_in, take_back
from consensus.journal.store import Journal


class _Act(NamedTuple):
    """What undo takes back: an answer's rows, or with none, a skip."""

    id: str
    numbers: list[int]
    label: str | None = None
    revealed: Mapping[str, Any] = {}


class Sitting:
    """Its methods must not run at the same time."""

    def __init__(self, journal: Journal, sample: int | None) -> None:
        self._journal, self._is_sample = journal, sample is not None
        self._queue: Queue = DoubtfulQueue(journal) if sample is None else SampleQueue(journal, sample)
        self._current: str | None = None  # It stays until it is answered, whatever a batch adds meanwhile.
        self._skipped: set[str] = set()
        self._acts: list[_Act] = []

    @property
    def labelled(self) -> int:
        return sum(act.label is not None for act in self._acts)

    def state(self) -> dict[str, Any]:
        self._queue.refresh()
        card, last = self._card(), self._acts[-1] if self._acts else None
        return {
            "journal": self._journal.path.name,
            "is_sample": self._is_sample,
            "is_reading": self._queue.is_reading,
            **self._queue.progress(),
            "skipped": len(self._skipped),
            "can_undo": last is not None,
            "card": card and card.view(),
            "last": last
            and last.label is not None
            and {"id": printable(last.id), "label": last.label, **last.revealed},
        }

    def answer(self, step: object, given: int | str) -> None:
        """`given` is the place of an offer, or what was typed."""
        card = self._card_at(step)
        if isinstance(given, int) and not 0 <= given < len(card.offers):
            raise ValueError("there is no such answer.")
        if isinstance(given, str) and not given.strip():
            raise ValueError("the answer is empty.")
        is_typed = isinstance(given, str)
        rows = card.rows_for(given if isinstance(given, str) else card.offers[given].value, is_typed=is_typed)
        act = _Act(card.id, add_labels(self._journal, rows))
        if rows[-1].path is None and (label := labels_in(self._journal, card.id).get(card.id)):
            act = act._replace(label=shown(label.value), revealed=card.revealed() if self._is_sample else {})
            self._queue.done.add(card.id)
            self._current = None
        self._acts.append(act)

    def skip(self, step: object) -> None:
        if self._is_sample:
            raise ValueError("a sample with its hard questions left out is no longer random. Give your best answer.")
        self._skipped.add(id := self._card_at(step).id)
        self._acts.append(_Act(id, []))
        self._current = None

    def undo(self) -> None:
        if self._acts:
            take_back(self._journal, self._acts[-1].numbers)
            self._current = id = self._acts.pop().id
            self._skipped.discard(id)
            self._queue.done.discard(id)

    def _card_at(self, step: object) -> Card:
        if (card := self._card()) is None or card.step != step:
            raise ValueError("that question was answered or decided elsewhere meanwhile. Here is the next.")
        return card

    def _card(self) -> Card | None:
        queue, journal = self._queue, self._journal
        while (id := self._current or queue.first(self._skipped)) is not None:
            self._current, decision, label = None, journal.latest(id), labels_in(journal, id).get(id)
            if label is not None and (label.chosen == "random" or not self._is_sample):
                queue.done.add(id)
            elif decision is None or decision.verdict is None or id not in queue.places:
                queue.places.pop(id, None)  # It was erased, or is being decided again.
            else:
                self._current, answered = id, answered_fields(journal, id, decision.generation, queue.chosen)
                return Card(decision, decision.verdict, queue.chosen, answered)
        return None
