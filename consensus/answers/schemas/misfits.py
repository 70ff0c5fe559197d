"""Why a value does not fit. The library's own report lists every failed choice, which takes exponential time."""

import json
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from consensus.answers.canonical import Unreadable
from consensus.answers.effort import Steps, TooCostly
from consensus.answers.schemas import engine
from consensus.answers.schemas.checker import Checker, own_assertions
from consensus.answers.schemas.parts import Node, Subschema

Path = tuple[str | int, ...]

_COMPILING_STEPS = 100
_COSTLY = ("pattern", "uniqueItems", "$ref")
_NOT_FOLLOWED = ("not", "oneOf", "contains", "propertyNames", "patternProperties", "dependentSchemas")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_EXAMPLES = {"date": "2026-01-31", "time": "14:30:00Z", "date-time": "2026-01-31T14:30:00Z"}


class Misfit(Unreadable):
    def __init__(self, path: Path, problem: str) -> None:
        where = ".".join(map(str, path))[:100] or "answer"
        super().__init__(f"the answer does not fit the schema ({where}: {problem[:300]})")
        self.path = path
        self.problem = problem


class UnknownKey(Misfit):
    """A key that is no field, or that names one twice."""


def misfit(checker: Checker, node: Node, value: Any, steps: Steps) -> Misfit:
    """One place at which `value`, which does not fit `node`, goes wrong."""
    try:
        return _Descent(checker, steps).within(node, value, ())
    except (TooCostly, RecursionError):
        return Misfit((), "it breaks one of the schema's rules")


class _Descent:
    def __init__(self, checker: Checker, steps: Steps) -> None:
        self._checker = checker
        self._steps = steps

    def _fits(self, node: Node, value: Any) -> bool:
        self._steps.spend(2)
        return self._checker.fits(node, value, self._steps)

    def within(self, node: Node, value: Any, path: Path) -> Misfit:
        if isinstance(node, bool):
            return Misfit(path, "it is not allowed here")
        self._steps.spend(_COMPILING_STEPS + len(node.words.get("enum", ())))
        if own := _own_misfit(node, value, path):
            return own
        for inner, item, step in self._applied(node, value):
            if not self._fits(inner, item):
                return self.within(inner, item, (*path, *step))
        for choices in filter(None, map(node.words.get, ("anyOf", "oneOf"))):
            if not any(self._fits(choice, value) for choice in choices):
                found = [self.within(choice, value, path) for choice in choices[:10]]
                return max(found, key=_nearness)
        rules = [_rule(node, word) for word in (*_COSTLY, *_NOT_FOLLOWED, *_UNEVALUATED) if word in node.words]
        return Misfit(path, "it must respect " + (" and ".join(rules) or "the schema"))

    def _applied(self, part: Subschema, value: Any) -> Iterator[tuple[Node, Any, Path]]:
        words = part.words
        yield from ((inner, value, ()) for inner in words.get("allOf", ()))
        if "if" in words:
            branch = "then" if self._fits(words["if"], value) else "else"
            yield words.get(branch, True), value, ()
        if isinstance(value, dict):
            others = True if part.name_checks else words.get("additionalProperties", True)
            declared = words.get("properties", {})
            for name, item in value.items():
                yield declared.get(name, others), item, (name,)
        if isinstance(value, list):
            first = words.get("prefixItems", ())
            for place, item in enumerate(value):
                inner = first[place] if place < len(first) else words.get("items", True)
                yield inner, item, (place,)


def _nearness(misfit: Misfit) -> tuple[int, bool]:
    """The choice that a seat meant goes wrong deepest inside, and not at its type or its label."""
    is_another_kind = misfit.problem.startswith(("its type", "use "))
    return len(misfit.path), not is_another_kind


def _own_misfit(part: Subschema, value: Any, path: Path) -> Misfit | None:
    cheap = {word: item for word, item in own_assertions(part).items() if word not in _COSTLY}
    try:
        engine.compiled(cheap).validate(value)
    except jsonschema_rs.ValidationError as error:
        word = str(error.schema_path[0])
    else:
        return None
    if word == "required":
        missing = [name for name in cheap[word] if name not in value]
        return Misfit((*path, missing[0]), "it is required")
    if word == "type":
        return Misfit(path, f"its type must be {' or '.join(cheap[word])}")
    if word in ("enum", "const"):
        labels = cheap[word][:20] if word == "enum" else [cheap[word]]
        return Misfit(path, "use " + " or ".join(json.dumps(label, ensure_ascii=False)[:50] for label in labels))
    problem = f"it must respect {_rule(part, word)}"
    if word == "format" and cheap[word] in _EXAMPLES:
        problem += f", as in {_EXAMPLES[cheap[word]]}"
    return Misfit(path, problem)


def _rule(part: Subschema, word: str) -> str:
    held = part.words[word]
    return f"{word} {held}" if type(held) in (str, int, float) else f'"{word}"'
