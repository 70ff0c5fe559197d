"""The forms of a JSON Schema."""

import json
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from consensus.answers.canonical import Unreadable, letters
from consensus.answers.effort import Steps
from consensus.answers.forms.form import (
    ABSENT,
    ANYTHING,
    Fitted,
    Form,
    Kind,
    OtherKeys,
    are_numbers,
    as_top,
    is_blank,
    json_type,
    words_in,
)
from consensus.answers.schemas.checker import Checker
from consensus.answers.schemas.misfits import misfit
from consensus.answers.schemas.parts import Node, Subschema, all_in_place
from consensus.answers.schemas.values import plain_json, with_defaults

_MOST_FORMS_KEPT = 20_000


class SchemaForms:
    """Makes each form of one schema once."""

    def __init__(self, checker: Checker) -> None:
        self.checker = checker
        self._made: dict[Hashable, SchemaForm] = {}

    def of(
        self, nodes: Sequence[Node], *, is_required: bool = True, is_field: bool = False, settled: tuple[int, ...] = ()
    ) -> "SchemaForm":
        identity = (tuple(dict.fromkeys(nodes)), is_required, is_field, settled)
        form = self._made.get(identity) or SchemaForm(self, *identity)
        if len(self._made) < _MOST_FORMS_KEPT:
            self._made[identity] = form
        return form


class SchemaForm(Form):
    """All of `nodes` apply. `settled` has the identity of each list of choices, and each `if`, that they settle."""

    def __init__(
        self, forms: SchemaForms, nodes: tuple[Node, ...], is_required: bool, is_field: bool, settled: tuple[int, ...]
    ) -> None:
        self._forms = forms
        self._checker = forms.checker
        self._nodes = nodes
        self._settled = settled
        self._is_field = is_field
        self.is_required = is_required
        self.identity = (nodes, is_required, is_field, settled)
        self._parts, groups = _all_that_apply(nodes)
        self._groups = [group for group in groups if id(group) not in settled]
        self._conditions = [part for part in self._parts if "if" in part.words and id(part) not in settled]
        self.has_conditions = bool(self._conditions)
        choices = [choice for group in self._groups for choice in _real(group)]
        self._note_values(choices)
        self.kind = self._kind(has_choices=bool(choices))
        self.is_number = self._takes_only_numbers(choices)
        self.other_keys = self._other_keys()
        fields = sum(map(len, self._said("properties")))
        self.weight = max(1, len(self._parts)) + (len(choices) + fields) // 16

    def _said(self, *words: str) -> list[Any]:
        return [part.words[word] for part in self._parts for word in words if word in part.words]

    def _note_values(self, choices: list[Subschema]) -> None:
        self.labels = [label for label in self._listed(choices) if label is not None]
        self.is_prose = not self.labels
        self.takes = ANYTHING.intersection(*map(_json_types, self._said("type")))
        if self.labels:
            self.takes &= set(map(json_type, self.labels))
        self.top = as_top(min(self._said("maximum"), default=None))
        self._is_open = self.takes == ANYTHING and not choices
        is_bare = all(part.words.keys() <= {"type", "default", "nullable"} for part in self._parts)
        self._takes_any_text = is_bare and False not in self._nodes and "string" in self.takes

    def _listed(self, choices: list[Subschema]) -> list[Any]:
        """All of its values, if a part lists them or each of its choices does."""
        for part in self._parts:
            if labels := _labels_of(part):
                return labels
        if len(self._groups) == 1 and all(map(_labels_of, choices)):
            return [label for choice in choices for label in _labels_of(choice)]
        return []

    def stated(self, word: str) -> Any:
        """What the schema says under a keyword such as "format", or `None`."""
        return next(iter(self._said(word)), None)

    def _types(self) -> set[str]:
        return {kind for listed in self._said("type") for kind in listed} - {"null"}

    def _kind(self, *, has_choices: bool) -> Kind:
        if self.labels or self._said("prefixItems", "patternProperties"):
            return "leaf"
        types = self._types()
        is_one_type = bool(types) and not has_choices
        if types <= {"object"} and (self._said("properties") or is_one_type):
            return "object"
        if types <= {"array"} and (self._said("items") or is_one_type):
            return "list"
        return "leaf"

    def _takes_only_numbers(self, choices: list[Subschema]) -> bool:
        if are_numbers(self.labels):
            return True
        types = self._types() or {kind for choice in choices for kind in choice.words.get("type", ())}
        return bool(types) and types <= {"integer", "number"}

    def _other_keys(self) -> OtherKeys:
        said = self._said("additionalProperties", "unevaluatedProperties")
        if False in said:
            return OtherKeys.REFUSED
        return OtherKeys.WANTED if said else OtherKeys.TOLERATED

    def checked(self, data: object, steps: Steps) -> Any:
        """`data` as plain JSON that fits, or raise `Unreadable`."""
        value = plain_json(data)
        for node in self._nodes:
            if not self._checker.fits(node, value, steps):
                raise misfit(self._checker, node, value, steps)
        return value

    def fit(self, data: object, steps: Steps) -> Fitted:
        value = data if self._takes_any_text and type(data) is str else with_defaults(self.checked(data, steps))
        return Fitted(value, value)

    def admits(self, data: object, steps: Steps) -> bool:
        if json_type(data) not in self.takes:
            return False
        steps.spend(len(repr(data)) // 20)
        return self._checker.fits(self._nodes[-1], plain_json(data), steps)

    def _with(self, node: Node, settles: object) -> "SchemaForm":
        others = [known for known in self._nodes if known is not node]
        return self._forms.of([*others, node], settled=(*self._settled, id(settles)))

    @cached_property
    def choices(self) -> Sequence[Form]:
        if self.labels or not self._groups:
            return ()
        return [self._with(choice, self._groups[0]) for choice in _real(self._groups[0])]

    def given(self, data: object, steps: Steps) -> Form:
        form = self
        while form._conditions:
            steps.spend(form.weight + len(repr(data)) // 20)
            part = form._conditions[0]
            is_met = self._checker.fits(part.words["if"], plain_json(data), steps)
            form = form._with(part.words.get("then" if is_met else "else", True), part)
        return form

    @cached_property
    def _properties(self) -> dict[str, list[Node]]:
        nodes: dict[str, list[Node]] = {}
        for properties in self._said("properties"):
            for name, node in properties.items():
                nodes.setdefault(name, []).append(node)
        return nodes

    @cached_property
    def declared(self) -> Mapping[str, Form]:
        return _Declared(self._forms, self._properties, {name for names in self._said("required") for name in names})

    def rest(self) -> Form | None:
        if self.kind == "list":
            return self._items
        return None if False in self._said("additionalProperties") else self._others

    @cached_property
    def _items(self) -> Form:
        return self._forms.of(self._said("items"), is_required=False)

    @cached_property
    def _others(self) -> Form:
        return self._forms.of(self._said("additionalProperties"), is_required=False)

    @cached_property
    def _first_items(self) -> list[Node]:
        said = self._said("prefixItems")
        return said[0] if said else []

    def item(self, place: int) -> Form:
        return self._forms.of([self._first_items[place]]) if place < len(self._first_items) else self._items

    def field(self, name: str, steps: Steps) -> Form | None:
        if name in self._properties:
            return self.declared[name]
        matched = self._by_pattern(self._parts, name, steps)
        return self._forms.of(matched, is_required=False) if matched else self._others

    def _by_pattern(self, parts: Sequence[Subschema], name: str, steps: Steps) -> list[Node]:
        return [
            node
            for part in parts
            if part.name_checks
            for check, node in zip(part.name_checks, part.words["patternProperties"].values(), strict=True)
            if self._checker.fits(check, plain_json(name), steps)
        ]

    @cached_property
    def _all_in_place(self) -> list[Subschema]:
        return all_in_place(self._parts)

    @cached_property
    def _mentioned(self) -> Collection[str]:
        words = ("properties", "required", "dependentRequired", "dependentSchemas")
        return {name for part in self._all_in_place for word in words for name in part.words.get(word, ())}

    def knows(self, name: str, steps: Steps) -> bool:
        steps.spend(len(self._all_in_place) // 16)
        return name in self._mentioned or bool(self._by_pattern(self._all_in_place, name, steps))

    def default(self) -> Any:
        said = self._said("default")
        return said[0] if said else ABSENT

    @cached_property
    def defaults_to_fill(self) -> Mapping[str, str]:
        """A default that does not fit its own field is none."""
        found = {}
        steps = Steps()
        for name, nodes in self._properties.items():
            for node in nodes:
                if isinstance(node, Subschema) and "default" in node.words:
                    with suppress(Unreadable):
                        default = plain_json(node.words["default"])
                        if self._checker.fits(node, default, steps):
                            found[name] = json.dumps(default)
        return found

    @cached_property
    def takes_null(self) -> bool:
        return not self._is_open and all(self._checker.fits(node, None, Steps()) for node in self._nodes)

    @property
    def may_be_left_out(self) -> bool:
        return self._is_field and not self.is_required and not self._is_open and is_blank(self.default())

    @cached_property
    def own_words(self) -> Collection[str]:
        parts = self._all_in_place
        labels = [label for part in parts for label in _labels_of(part)]
        return words_in([self.default(), *labels], [part.words.get("pattern", "") for part in parts])

    @cached_property
    def _letters_of_fields(self) -> Collection[str]:
        return {letters(name) for part in self._all_in_place for name in part.words.get("properties", ())}

    def recognises(self, key: object) -> bool:
        return isinstance(key, str) and letters(key) in self._letters_of_fields


class _Declared(Mapping[str, Form]):
    """A field's form is made when it is first needed, since a stranger's schema may have thousands of large ones."""

    def __init__(self, forms: SchemaForms, nodes: Mapping[str, list[Node]], required: Collection[str]) -> None:
        self._forms = forms
        self._nodes = nodes
        self._required = required
        self._made: dict[str, Form] = {}

    def __getitem__(self, name: str) -> Form:
        if name not in self._made:
            self._made[name] = self._forms.of(self._nodes[name], is_required=name in self._required, is_field=True)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


def _json_types(listed: list[str]) -> set[str]:
    return {"number" if kind == "integer" else kind for kind in listed}


def _labels_of(part: Subschema) -> list[Any]:
    return [part.words["const"]] if "const" in part.words else part.words.get("enum", [])


def _real(group: list[Node]) -> list[Subschema]:
    return [node for node in group if isinstance(node, Subschema) and node.words.get("type") != ["null"]]


def _all_that_apply(nodes: Sequence[Node]) -> tuple[list[Subschema], list[list[Node]]]:
    """The parts that a value other than null must fit, and each list among which it has a real choice."""
    waiting = list(nodes)
    parts: dict[Subschema, None] = {}  # A set that keeps its order.
    groups = []
    for node in waiting:
        if isinstance(node, bool) or node in parts:
            continue
        parts[node] = None
        waiting += node.words.get("allOf", ())
        for group in filter(None, map(node.words.get, ("anyOf", "oneOf"))):
            if True in group:
                continue
            real = _real(group)
            if len(real) > 1:
                groups.append(group)
            else:
                waiting += real
    return list(parts), groups
