"""What the journal notes of a council that votes, so that a report can print a config file for it."""

import sys
from dataclasses import asdict

from consensus.agent import Agent
from consensus.answers.json_schema import SchemaReader
from consensus.answers.objects import ObjectReader
from consensus.charter import Charter
from consensus.driver.ceilings import linear_ceiling
from consensus.stored_setup import CouncilNotes, SeatNote

_NOTE = "_seat_note"


def attach_note(agent: Agent, note: SeatNote) -> None:
    vars(agent)[_NOTE] = note


def notes_on(charter: Charter) -> CouncilNotes:
    if charter.protocol.name != "vote":
        return {}
    notes: CouncilNotes = {}
    seats = {}
    for seat, agent in charter.agents.items():
        # Not through `getattr`: a wrapper that passes attributes on is another seat than the one it wraps.
        if note := getattr(agent, "__dict__", {}).get(_NOTE):
            seats[seat] = with_ceiling(note, agent)
    if seats:
        notes["seats"] = seats
    if charter.reader is None:
        notes["has_open_options"] = True
    elif isinstance(charter.reader, SchemaReader):
        notes["is_json_schema"] = True
    elif isinstance(charter.reader, ObjectReader) and (name := _importable_name(charter.answer)):
        notes["answer_class"] = name
    return notes


def with_ceiling(note: SeatNote, agent: Agent) -> SeatNote:
    try:
        ceiling = linear_ceiling(agent.ceiling, 0)  # type: ignore[attr-defined]
    except Exception:  # A note only informs, and must not stop a decision.
        return note
    return {**note, "ceiling": asdict(ceiling)}


def _importable_name(answer: object) -> str | None:
    """None for a class of the running script or of a function, which no config file can name."""
    if not isinstance(answer, type) or answer.__module__ == "__main__":
        return None
    module_name, name = answer.__module__, answer.__name__
    module = sys.modules.get(module_name)
    if getattr(module, name, None) is not answer:
        return None
    # A file's path serves from any folder, but a package's module cannot be imported by it.
    source = module_name if getattr(module, "__package__", None) else getattr(module, "__file__", None)
    return f"{source}:{name}" if source else None
