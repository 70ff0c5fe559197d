"""The form of reply that a seat is asked for, with the labels in that seat's own order."""

import json
from typing import Any, NamedTuple

from consensus.answers.reader import Reader
from consensus.answers.rotation import Place, rotation

_parse = json.JSONDecoder().raw_decode


class _Shown(NamedTuple):
    source: tuple[object, ...]
    instructions: str
    schema_text: str


class SeatFormat:
    """Call after call asks a seat for the same form, so the last one is kept."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._last = _Shown((), "", "")

    def show(self, instructions: str, step: Reader[Any], rotated: Reader[Any] | None) -> tuple[str, dict[str, Any]]:
        """The instructions and the schema of a `step`, with the labels of the answer type `rotated` in order.

        The schema is parsed anew each time, so that a seat which changes it changes only its own (S8).
        """
        source = (instructions, step, rotated)
        shown = self._last
        if shown.source != source:
            schema = step.reply_schema
            if rotated is not None:
                order = rotation(rotated, self._place)
                instructions = order.of_instructions(instructions)
                schema = order.of_schema(schema)
            shown = self._last = _Shown(source, instructions, json.dumps(schema))
        own_schema, _ = _parse(shown.schema_text)
        return shown.instructions, own_schema
