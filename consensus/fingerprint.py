"""What shapes a ballot besides its question: each seat's model, system prompt and sampling, and the answer's prose.

Journals, profiles and checkpoints store it, so that one council's work is never taken for another's.
It holds no secret: prompts and free settings are hashed, and credentials are left out before that.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from typing import Any

from consensus.agent import Agent
from consensus.answers.canonical import storable
from consensus.answers.reader import Reader
from consensus.explain import first_few, printable

Fingerprint = Mapping[str, Any]
SeatFingerprint = Mapping[str, str]

MAX_NAMED = 5  # Seats or fields in one sentence.
_WAS_AND_NOW = ("was", "now")  # What goes before the stored value, and before the other.


def fingerprint_of(agents: Mapping[str, Agent], reader: Reader[Any] | None) -> dict[str, Any]:
    seats = {seat: stated for seat, agent in agents.items() if (stated := stated_by(agent))}
    if reader is None:
        return {"seats": seats}
    return {"seats": seats, "descriptions": dict(_descriptions(reader.schema))}


def stated_by(agent: Agent) -> dict[str, str]:
    """A plain function states nothing."""
    stated = getattr(agent, "fingerprint", None)
    if not isinstance(stated, Mapping):
        stated = {"model": getattr(agent, "model_id", None)}
    return {part: storable(value) for part, value in stated.items() if isinstance(value, str)}


def json_digest(data: object, chars: int = 64, *, default: Callable[[Any], object] | None = None) -> str:
    """A hash of JSON data, whatever the order of its keys. `default` is that of `json.dumps`."""
    text = json.dumps(data, sort_keys=True, default=default)
    return sha256(text.encode()).hexdigest()[:chars]


def digest(data: object) -> str:
    return json_digest(data, 10, default=lambda other: type(other).__name__)


def changes(stored: Fingerprint | None, now: Fingerprint, *, words: tuple[str, str] = _WAS_AND_NOW) -> list[str]:
    """Each difference, in words. What only one side states cannot be compared, and an old file states nothing."""
    if stored is None or stored == now:
        return []
    seats_by_change: dict[str, list[str]] = {}
    for seat, stated in now["seats"].items():
        for change in seat_changes(stored.get("seats", {}).get(seat, {}), stated, words=words):
            seats_by_change.setdefault(change, []).append(seat)
    found = [change.replace("{seats}", _listed(seats), 1) for change, seats in seats_by_change.items()]
    if fields := reworded(stored, now):
        found.append(f"the description of {_listed(fields)}")
    return found


def seat_changes(stored: SeatFingerprint, now: SeatFingerprint, *, words: tuple[str, str] = _WAS_AND_NOW) -> list[str]:
    """Each has `{seats}` in the place of the seat's name."""
    changed = [part for part in now if stored.get(part, now[part]) != now[part]]
    if "model" in changed and "source" in changed:
        changed.remove("source")
    found = []
    for part in changed:
        if part in ("model", "sampling"):
            found.append(f"the {part} of {{seats}} ({words[0]} {_shown(stored[part])}, {words[1]} {_shown(now[part])})")
        else:
            found.append(f"the {'publisher or folder' if part == 'source' else part} of {{seats}}")
    return found


def reworded(stored: Fingerprint, now: Fingerprint) -> list[str]:
    """The fields whose titles or descriptions differ."""
    if "descriptions" not in stored or "descriptions" not in now:
        return []
    before, after = stored["descriptions"], now["descriptions"]
    return [path or "the answer" for path in before | after if before.get(path) != after.get(path)]


def _descriptions(schema: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(schema, list):
        schema = {str(place): inner for place, inner in enumerate(schema)}
    if not isinstance(schema, Mapping):
        return
    if prose := _prose(schema, path):
        yield storable(".".join(_without_keywords(path))), digest(prose)
    for name, inner in schema.items():
        yield from _descriptions(inner, (*path, name))


def _prose(schema: Mapping[str, Any], path: tuple[str, ...]) -> list[str]:
    """The title of a class is its name, and pydantic makes a field's from its name. Neither was written for a model."""
    title, description = schema.get("title"), schema.get("description")
    is_class = not path or path[-2:-1] == ("$defs",)
    if is_class or title == path[-1].title().replace("_", " ").strip():
        title = None
    return [text for text in (title, description) if isinstance(text, str)]


def _without_keywords(path: tuple[str, ...]) -> Iterator[str]:
    steps = iter(path)
    for step in steps:
        yield next(steps, step) if step in ("properties", "$defs") else step


def _shown(value: str) -> str:
    return printable(value, 80) or "the default"


def _listed(names: list[str]) -> str:
    return first_few([printable(name, 60) for name in names], MAX_NAMED)
