"""An answer type, taken apart so that each field can be checked alone. This file does that for a JSON Schema."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from consensus.answers.json_schema import Node, PartChecker

Kind = Literal["object", "list", "leaf"]

ABSENT: Any = type("Absent", (), {"__repr__": lambda self: "ABSENT"})()
_NO_CONSTRAINTS = {"type", "title", "description", "default", "examples", "lists", "by_pattern"}


class Fitted(NamedTuple):
    value: Any  # As the app would get it.
    stored: Any  # JSON data that validates to it.


class Form:
    """What one place in an answer may hold."""

    identity: Hashable  # Equal for the same place in a type, so that a recursive type has finitely many forms.
    kind: Kind
    is_required: bool
    is_number: bool
    is_prose: bool  # Whether its strings are free text, rather than labels or dates.

    def fit(self, data: object, checker: PartChecker) -> Fitted:
        """Raises, in whatever way the app's validators choose, if `data` does not fit."""
        raise NotImplementedError

    def fields(self) -> Mapping[str, "Form"]:
        """An object's declared fields, under the names that seats are asked to use."""
        raise NotImplementedError

    def other_names(self) -> Mapping[str, str]:
        return {}

    def rest(self) -> "Form | None":
        """The form of a list's items, or of an object's other fields if it keeps any."""
        raise NotImplementedError

    def default(self) -> Any:
        """JSON data that means the same as leaving the field out, or `ABSENT`."""
        raise NotImplementedError


class SchemaForm(Form):
    def __init__(self, nodes: Sequence[Node], *, is_required: bool = True) -> None:
        self._nodes, self.is_required = nodes, is_required
        self.identity = (*map(id, nodes), is_required)
        self._parts, choices = _all_that_apply(nodes)
        types = {kind for part in self._parts for kind in part["type"]} - {"null"}
        has_labels = any(part["lists"] for part in self._parts) or (
            bool(choices) and all(choice["lists"] for choice in choices)
        )
        self.kind = "leaf"
        if has_labels or self._said("prefixItems", "patternProperties"):
            pass
        elif types <= {"object"} and (self._said("properties") or (types and not choices)):
            self.kind = "object"
        elif types <= {"array"} and (self._said("items") or (types and not choices)):
            self.kind = "list"
        types = types or {kind for choice in choices for kind in choice["type"]}
        labels = [label for listed in self._said("enum") for label in listed if label is not None]
        has_numbers = bool(labels) and all(type(label) in (int, float) for label in labels)
        self.is_number = has_numbers or (bool(types) and types <= {"integer", "number"})
        self.is_prose = not has_labels
        is_bare = all(part.keys() <= _NO_CONSTRAINTS for part in self._parts) and False not in nodes
        self._takes_any_text = is_bare and all("string" in part["type"] for part in self._parts)

    def _said(self, *words: str) -> list[Any]:
        return [part[word] for part in self._parts for word in words if word in part]

    def fit(self, data: object, checker: PartChecker) -> Fitted:
        value = data if self._takes_any_text and type(data) is str else checker.read(self._nodes, data)
        return Fitted(value, value)

    @cached_property
    def _fields(self) -> dict[str, Form]:
        nodes: dict[str, list[Node]] = {}
        for properties in self._said("properties"):
            for name, node in properties.items():
                nodes.setdefault(name, []).append(node)
        required = {name for names in self._said("required") for name in names}
        return {name: SchemaForm(found, is_required=name in required) for name, found in nodes.items()}

    def fields(self) -> Mapping[str, Form]:
        return self._fields if self.kind == "object" else {}

    def rest(self) -> Form | None:
        nodes = self._said("items" if self.kind == "list" else "additionalProperties")
        return None if self.kind == "object" and False in nodes else SchemaForm(nodes, is_required=False)

    def default(self) -> Any:
        return next(iter(self._said("default")), ABSENT)


def _all_that_apply(nodes: Sequence[Node]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The parts that a value other than null must fit, and those among which it has a real choice."""
    waiting, parts, choices = list(nodes), dict[int, dict[str, Any]](), []
    for node in waiting:
        if isinstance(node, dict) and id(node) not in parts:
            parts[id(node)] = node
            waiting += node.get("allOf", ())
            for word in ("anyOf", "oneOf"):
                real = [one for one in node.get(word, ()) if isinstance(one, dict) and list(one["type"]) != ["null"]]
                if len(real) == 1:
                    waiting += real
                else:
                    choices += real
    return list(parts.values()), choices
