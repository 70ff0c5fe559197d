"""Answers given as a JSON Schema."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from consensus.answers.effort import Steps
from consensus.answers.forms.of_schema import SchemaForms
from consensus.answers.forms.respelling import Respelling
from consensus.answers.objects import WholeReader
from consensus.answers.schemas.checker import Checker
from consensus.answers.schemas.parts import Parts, Subschema
from consensus.answers.schemas.values import plain_json, with_defaults

# These two search a schema's JSON text.
_OPENS_POINTER = '(?=[/"])'  # Not an anchor, such as "#name".
_NOT_INTO_DEFS = r"(?!/\$defs/)"
# Examples: '"$ref": "#"', '"$ref": "#/properties/name"'
_POINTER = re.compile(rf'"\$ref": "#{_OPENS_POINTER}{_NOT_INTO_DEFS}')
# Example: '"format": "date-time"'
_TIME_FORMAT = re.compile('"format": "(?P<name>(?:date-)?time)"')


class Schema:
    """A checked JSON Schema. One that is malformed or too large raises `ValueError`."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        parts = Parts(root)
        self._root = parts.root
        self._checker = Checker(parts)
        self.patterns_size = self._checker.patterns_size
        self.form = SchemaForms(self._checker).of([parts.root])

    @cached_property
    def fields(self) -> list[str]:
        """The names that the outermost object declares, in whichever part."""
        parts = [self._root]
        seen = set()
        names = {}
        for part in parts:
            if isinstance(part, Subschema) and part not in seen:
                seen.add(part)
                names.update(part.words.get("properties", {}))
                parts += [inner for word in ("allOf", "anyOf", "oneOf") for inner in part.words.get(word, ())]
        return list(names)

    def fits(self, data: object) -> bool:
        """Whether `data` is valid just as it stands. Raises `Unreadable` if that cannot be found out."""
        return self._checker.fits(self._root, plain_json(data), Steps(data))

    def read(self, data: object, *, one_of: int = 1) -> Any:
        """`data` as plain JSON that fits, or raise `Unreadable`. It may be acted on, so no string is rewritten.

        A value that is `one_of` several in a reply gets its share of the steps.
        """
        steps = Steps(data, one_of=one_of)
        return self.form.checked(Respelling(steps, is_literal=True).whole(self.form, data), steps)


def with_local_times(schema: Mapping[str, Any]) -> dict[str, Any]:
    """pydantic writes these formats for times that need no zone. To demand one would make a seat invent it."""
    return dict(json.loads(_TIME_FORMAT.sub(r'"format": "iso-\g<name>"', json.dumps(schema))))


class SchemaReader(WholeReader[Any]):
    """Values are plain JSON data, with defaults filled in."""

    is_quick = True

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.form = self.root = Schema(schema).form
        self._set_schema({word: item for word, item in schema.items() if item is not None or word == "const"})
        self.fields = list(self._properties)

    def validated(self, data: object, steps: Steps) -> Any:
        return with_defaults(self.root.checked(data, steps))

    def load(self, stored: str) -> Any:
        return json.loads(stored)

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        """The answer's schema moves inside the reply's, so references into it must follow."""
        text = json.dumps(super().reply_schema)
        return dict(json.loads(_POINTER.sub(r"\g<0>/properties/answer", text)))
