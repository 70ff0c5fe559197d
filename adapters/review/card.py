"""One question as the page shows it, and what a person's answer to it adds to the journal."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from consensus.adapters.files.values import as_text
from consensus.adapters.review.cells import FieldCells
from consensus.answers.canonical import Unreadable
from consensus.explain import cut_short, headline, printable, printable_lines
from consensus.journal.additions import Chosen, LabelRow
from consensus.journal.store import Stored
from consensus.learning.answers import NamesReader, read_label, reader_of
from consensus.machine.events import Voted
from consensus.machine.tally import most_written
from consensus.machine.verdict import Verdict, opening_ballots
from consensus.protocols.fields.parts import path_to
from consensus.stored_setup import StoredSetup, shown_question

MAX_CHOICES = 10  # One for each digit.
MAX_SHOWN_CHARS = 500_000
MAX_BACKERS = 20


class Offer(NamedTuple):
    """A value that one key picks, and the seats that gave it, with their reasons."""

    value: Any
    backers: Mapping[str, str] = {}

    def view(self) -> dict[str, Any]:
        backers = [{"seat": seat, "reason": printable_lines(why)} for seat, why in self.backers.items()]
        return {"text": shown(self.value), "ballots": len(backers), "backers": backers[:MAX_BACKERS]}


def shown(value: Any) -> str:
    if value is None:
        return "(nothing)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    is_short = isinstance(value, str) or len(as_text(value)) < 60
    return printable_lines(as_text(value) if is_short else json.dumps(value, ensure_ascii=False, indent=2))


class Card:
    """Under `Fields`, `path` is the next field that lacks an answer. For a random sample, no ballot is shown."""

    def __init__(self, decision: Stored, verdict: Verdict, chosen: Chosen, answered: Mapping[str, Any]) -> None:
        self.id, self._decision, self._verdict, self._answered = decision.id, decision, verdict, answered
        self._chosen, self._is_blind = chosen, chosen == "random"
        self._reader, self._cells = reader_of(decision.setup), FieldCells.of(decision)
        self._paths: list[str] = []
        if self._cells and self._is_blind:
            self._paths = [path_to("", name) for name in self._cells.root.fields]
        elif self._cells:
            self._paths = list(self._cells.disputed)
        self.path = next((path for path in self._paths if path not in answered), None)
        self.step = json.dumps([decision.id, decision.generation, self.path])
        self.offers = (self._whole_offers() if self.path is None else self._field_offers(self.path))[:MAX_CHOICES]

    def view(self) -> dict[str, Any]:
        path, cells, field = self.path, self._cells, None
        if cells and path is not None:
            around = None if self._is_blind or "." not in path else cells.at(path.rpartition(".")[0])
            field = {"path": printable(path), "number": self._paths.index(path) + 1, "of": len(self._paths)}
            field["around"] = shown(around) if isinstance(around, dict) and around else None
        has_draft = cells and path is None and cells.agreed and not self._is_blind
        return {
            "id": printable(self.id),
            "step": self.step,
            "outcome": None if self._is_blind else headline(self._verdict),
            "question": list(_parts_of(self._decision.setup)),
            "field": field,
            "offers": [offer.view() for offer in self.offers],
            "wanted": printable(cells.wanted(path) if cells and path is not None else self._reader.wanted, 400),
            "draft": shown(cells.agreed) if cells and has_draft else "",
        }

    def revealed(self) -> dict[str, Any]:
        """For after a blind answer."""
        rivals = [offer.view() for offer in self._rivals()[:MAX_CHOICES]]
        return {"outcome": headline(self._verdict), "offers": rivals}

    def rows_for(self, given: Any, *, is_typed: bool) -> list[LabelRow]:
        """The last is a whole label, unless fields remain. Raises `ValueError` for an answer that does not fit."""
        if self._cells is None or self.path is None:
            value = read_label(self._reader, given).value
            return [LabelRow(self.id, self._chosen, value, self._decision.generation)]
        value = self._cells.read(self.path, given) if is_typed else given
        rows = [LabelRow(self.id, self._chosen, json.dumps(value), self._decision.generation, self.path)]
        answers = {**self._answered, self.path: value}
        if all(path in answers for path in self._paths):
            whole = self._cells.completed(answers, from_nothing=self._is_blind)
            label = read_label(self._reader, whole).value
            rows.append(LabelRow(self.id, self._chosen, label, self._decision.generation))
        return rows

    def _whole_offers(self) -> list[Offer]:
        """A fixed set of labels keeps its order, so that a key always means the same, and betrays no ballot."""
        rivals, reader = [] if self._is_blind else self._rivals(), self._reader
        every = [True, False] if reader.schema == {"type": "boolean"} else reader.schema.get("enum", [])
        if isinstance(reader, NamesReader) and (reader.top == 1 or len(reader.names) == 2):
            every = [reader.from_data([name]) for name in reader.names]
        if not 0 < len(every) <= MAX_CHOICES:
            return rivals
        backers = {as_text(rival.value): rival.backers for rival in rivals}
        return [Offer(value, backers.get(as_text(value), {})) for value in every]

    def _rivals(self) -> list[Offer]:
        """The best backed first. A seat that changed its mind is under both of its answers."""
        opening = opening_ballots(self._verdict).values()
        by_key: dict[str, dict[str, Voted]] = {}
        for ballot in (*opening, *(ballot for ballot in self._verdict.ballots if ballot.call.phase == "vote")):
            with suppress(Unreadable):  # Not every phase asks for an answer.
                key = self._reader.key(self._reader.from_data(json.loads(ballot.value)))
                by_key.setdefault(key, {})[ballot.call.seat] = ballot
        return [
            Offer(self._value_of(most_written(list(backers.values()))), _reasons(backers.values()))
            for backers in sorted(by_key.values(), key=len, reverse=True)
        ]

    def _value_of(self, ballot: Voted) -> Any:
        data = json.loads(ballot.value)
        return self._reader.from_data(data) if isinstance(self._reader, NamesReader) else data

    def _field_offers(self, path: str) -> list[Offer]:
        assert self._cells is not None
        reasons = _reasons(ballot for ballot in self._verdict.ballots if ballot.reason)
        rivals = [] if self._is_blind else [one for one in self._cells.disputed[path] if one.get("fits", True)]
        offers = [Offer(one["value"], {seat: reasons.get(seat, "") for seat in one["seats"]}) for one in rivals]
        if not self._cells.may_be_nothing(path):
            return [offer for offer in offers if offer.value is not None]
        if all(offer.value is not None for offer in offers):
            offers.append(Offer(None))
        return offers


def _reasons(ballots: Iterable[Voted]) -> dict[str, str]:
    return {ballot.call.seat: ballot.reason for ballot in ballots}


def _parts_of(setup: StoredSetup) -> Iterator[dict[str, Any]]:
    """Texts, and the hashes of images and files."""
    question = shown_question(setup)
    messages = [{"content": question}] if isinstance(question, str) else question
    for message in messages:
        role = printable(message.get("role", ""), 40) if len(messages) > 1 else ""
        if calls := message.get("tool_calls"):
            yield {"role": role, "text": _cut(shown(calls))}
        content = message.get("content") or []
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        for part in content:
            if part["type"] == "text":
                yield {"role": role, "text": _cut(part["text"])}
            else:
                yield {"role": role, "sha256": part["sha256"], "is_image": part["type"] == "image_url"}
    if setup["answer"].keys() == {"ranking", "texts"} and setup["answer"]["texts"]:
        yield {"role": "note", "text": "The journal does not hold the candidates' texts. Read them in your own file."}


def _cut(text: str) -> str:
    return printable_lines(cut_short(text, MAX_SHOWN_CHARS))
