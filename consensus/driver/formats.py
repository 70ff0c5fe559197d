"""The form of reply that a seat is asked for, with the labels in that seat's own order."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from consensus.answers.reader import Reader
from consensus.answers.rotation import Place, rotation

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


class _Shown(NamedTuple):
    source: tuple[object, ...]
    instructions: str
    schema: Stencil


class SeatFormat:
    """Call after call asks a seat for the same form, so the last one is kept."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._last: _Shown | None = None

    def show(self, instructions: str, step: Reader[Any], rotated: Reader[Any] | None) -> tuple[str, dict[str, Any]]:
        """The instructions and a copy (S8) of the schema of a `step`. The labels of `rotated` are put in order."""
        source = (instructions, step, rotated)
        shown = self._last
        if shown is None or shown.source != source:
            schema = step.reply_schema
            if rotated is not None:
                order = rotation(rotated, self._place)
                instructions = order.of_instructions(instructions)
                schema = order.of_schema(schema)
            shown = self._last = _Shown(source, instructions, Stencil(schema))
        return shown.instructions, shown.schema.copy()
