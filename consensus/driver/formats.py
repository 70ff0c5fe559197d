"""The form of reply that a seat is asked for, with the labels in that seat's own order."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from consensus.answers.reader import FITS_SCHEMA, SCHEMA_OPENING, Reader
from consensus.answers.rotation import Place, rotation

# Hosted providers cache no shorter start, and a small model follows a schema better if it comes last.
FEWEST_CHARS_TO_LEAD = 2000

_CONTAINERS = (dict, MappingProxyType, list, tuple)


class Stencil:
    """Makes deep copies of one JSON object. It finds the containers once, so that a copy need only visit those."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._root = dict(data)
        # Each inner container, after the place of its parent among `containers` and its own key in that.
        self._inner: list[tuple[int, str | int, Any]] = []
        containers: list[Any] = [self._root]
        for parent, container in enumerate(containers):  # It grows as we go.
            members = container.items() if isinstance(container, dict) else enumerate(container)
            for key, member in members:
                if isinstance(member, _CONTAINERS):
                    inner = list(member) if isinstance(member, (list, tuple)) else dict(member)
                    containers.append(inner)
                    self._inner.append((parent, key, inner))

    def copy(self) -> dict[str, Any]:
        root = self._root.copy()
        copies: list[Any] = [root]
        for parent, key, container in self._inner:
            copied = copies[parent][key] = container.copy()
            copies.append(copied)
        return root


class Wording(NamedTuple):
    """What goes before the question, if anything, and what goes after it."""

    opening: str
    instructions: str


class _Shown(NamedTuple):
    source: tuple[object, ...]
    wording: Wording
    schema: Stencil


class SeatFormat:
    """Call after call asks a seat for the same form, so the last one is kept."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._last: _Shown | None = None

    def show(
        self, instructions: str, step: Reader[Any], rotated: Reader[Any] | None, leading: Reader[Any] | None
    ) -> tuple[Wording, dict[str, Any]]:
        """The wording and a copy (S8) of the schema of a `step`.

        The labels of `rotated` are put in order. A long schema of `leading` goes first, where a cache can serve it.
        """
        source = (instructions, step, rotated, leading)
        shown = self._last
        if shown is None or shown.source != source:
            wording = _with_schema_first(instructions, leading)
            schema = step.reply_schema
            if rotated is not None:
                order = rotation(rotated, self._place)
                wording = Wording(*map(order.of_instructions, wording))
                schema = order.of_schema(schema)
            shown = self._last = _Shown(source, wording, Stencil(schema))
        return shown.wording, shown.schema.copy()


def _with_schema_first(instructions: str, answer: Reader[Any] | None) -> Wording:
    """The order to reply stays last, so that the question's text never has the last word."""
    if answer is None or not answer.wanted.startswith(FITS_SCHEMA) or answer.wanted not in instructions:
        return Wording("", instructions)
    schema = answer.wanted.removeprefix(FITS_SCHEMA)
    if len(schema) < FEWEST_CHARS_TO_LEAD:
        return Wording("", instructions)
    reminder = instructions.replace(answer.wanted, "JSON that fits the schema at the start")
    return Wording(f"{SCHEMA_OPENING}{schema}\n\n", reminder)
