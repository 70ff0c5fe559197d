"""The places in an answer, each with the treatment that the app gave it."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from consensus.answers.effort import Steps
from consensus.answers.forms.form import ABSENT, Form, Kind
from consensus.answers.forms.form import is_blank as is_blank

TREATMENTS = ("loose", "exact", "median", "free", "key", "ordered", "derived", "date")
ANY = "*"
_SUITED_TO = {"median": "a number", "ordered": "a list", "date": "a text"}

Treatment = str | Callable[[Any], Any]

# path = step *("." step), where a backslash makes the next character part of its step
_START_OF_STEP = r"(?:\A|\.)"
# Example: r"prices.v1\.5"
_STEP = re.compile(rf"{_START_OF_STEP}(?P<step>(?:\\.|[^.])*)", re.S)
# Example: r"v1\.5"
_ESCAPE = re.compile(r"\\(?P<character>.?)", re.S)
# Example: "items.0.price"
_PLACE_IN_LIST = re.compile(r"\b\d+\b")
_SUGGESTED_FROM = 2000


def path_to(parent: str, name: str) -> str:
    step = name.replace("\\", "\\\\").replace(".", "\\.") or "\\"
    return f"{parent}.{step}" if parent else step


def overlap(path: str, other: str) -> bool:
    """Whether the two are the same, or one lies inside the other."""
    return f"{other}.".startswith(f"{path}.") or path.startswith(f"{other}.")


class _Given(NamedTuple):
    """A treatment, and the steps of its path that are still to be taken."""

    steps: tuple[str, ...]
    treatment: Treatment


class Part:
    """A form and its treatment. A container that is compared as a whole counts as a leaf."""

    def __init__(
        self, form: Form, given: tuple[_Given, ...], known: dict[Any, "Part"], *, is_derived: bool = False
    ) -> None:
        """All that lies inside a derived field `is_derived` too."""
        self.form, self._known = form, known
        self._below = [entry for entry in given if entry.steps]
        here = [entry.treatment for entry in given if not entry.steps and suits(entry.treatment, form)]
        self.treatment: Treatment = here[0] if here else "loose"
        self._is_derived = is_derived or self.treatment == "derived"
        if self.treatment == "derived":
            self.treatment = "loose"
        self.is_looked_up = not self._is_derived and self.treatment not in ("median", "free")
        self.kind: Kind = form.kind if self.treatment in ("loose", "ordered") else "leaf"
        self.is_loose = form.is_prose and self.treatment in ("loose", "key", "date")

    @classmethod
    def root(cls, form: Form, treatments: Mapping[str, Treatment]) -> "Part":
        given = [_Given(_checked(form, path, treatment), treatment) for path, treatment in treatments.items()]
        given.sort(key=lambda entry: [step == ANY for step in entry.steps])  # A name counts for more than a star.
        root = cls(form, tuple(given), {})
        for (path, _), steps in zip(treatments.items(), map(steps_of, treatments), strict=True):
            if not root.reaches(steps):
                raise ValueError(f"{path!r} lies inside a field that is treated as a whole. Leave out one of the two.")
        return root

    def reaches(self, steps: tuple[str, ...]) -> bool:
        if not steps or self.kind == "leaf":
            return not steps
        inner = [*self.fields.values(), self.rest] if steps[0] == ANY else [self.field(self.name_for(steps[0]))]
        return any(part.reaches(steps[1:]) for part in dict.fromkeys(inner) if part)

    def _inner(self, form: Form, name: str) -> "Part":
        given = tuple(
            _Given(entry.steps[1:], entry.treatment)
            for entry in self._below
            if entry.steps[0] == ANY or self.name_for(entry.steps[0]) == name
        )
        identity = (form.identity, self._is_derived, *((entry.steps, id(entry.treatment)) for entry in given))
        if identity in self._known:
            return self._known[identity]
        return self._known.setdefault(identity, Part(form, given, self._known, is_derived=self._is_derived))

    @cached_property
    def fields(self) -> dict[str, "Part"]:
        forms = dict(self.form.fields()) if self.kind == "object" else {}
        if self.kind == "object" and not forms and (rest := self.form.rest()):
            forms = {entry.steps[0]: rest for entry in self._below if entry.steps[0] != ANY}
        return {name: self._inner(form, name) for name, form in forms.items()}

    @cached_property
    def rest(self) -> "Part | None":
        form = self.form.rest()
        return None if form is None else self._inner(form, ANY)

    @cached_property
    def item(self) -> "Part":
        assert self.rest is not None
        return self.rest

    def field(self, name: str) -> "Part | None":
        return self.fields.get(name) or self.rest

    def name_for(self, written: str) -> str:
        return self._other_names.get(written, written)

    @cached_property
    def _other_names(self) -> dict[str, str]:
        declared = self.form.fields()
        return {other: name for other, name in self.form.other_names().items() if other not in declared}

    @cached_property
    def default(self) -> Any:
        return self.form.default()

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """To leave out one of these fields is to vote for its default."""
        return {name: part.default for name, part in self.fields.items() if not is_blank(part.default)}

    @cached_property
    def required_free(self) -> list[str]:
        return [name for name, part in self.fields.items() if part.treatment == "free" and part.needs_a_value]

    @cached_property
    def needs_a_value(self) -> bool:
        return self.form.is_required and None not in self.blanks

    @cached_property
    def blanks(self) -> list[Any]:
        """The spellings of "nothing" that its type allows."""
        allowed = []
        for blank in list[Any]((None, "", [], {})):
            with suppress(Exception):
                self.form.fit(blank, Steps())
                allowed.append(blank)
        return allowed

    @cached_property
    def when_absent(self) -> Any:
        """How "nothing" is spelled for a seat that did not spell it."""
        if self.form.is_required:
            return next(iter(self.blanks), ABSENT)
        return self.default if is_blank(self.default) and self.default in self.blanks else ABSENT


def suits(treatment: Treatment, form: Form) -> bool:
    if treatment == "median":
        return form.is_number
    if treatment == "ordered":
        return form.kind == "list"
    if treatment == "date":
        return form.kind == "leaf" and "string" in form.takes and not form.is_number
    return True


def steps_of(path: str) -> tuple[str, ...]:
    if not path:
        return ()
    return tuple(_ESCAPE.sub(r"\g<character>", step) for step in _STEP.findall(path))


def _checked(root: Form, path: str, treatment: Treatment) -> tuple[str, ...]:
    if not isinstance(path, str):
        raise ValueError(f"A field's path is text, such as 'lines.*.sku'; got {path!r}.")
    if not callable(treatment) and treatment not in TREATMENTS:
        close = "".join(f" Did you mean {name!r}?" for name in get_close_matches(str(treatment).lower(), TREATMENTS, 1))
        raise ValueError(
            f"{treatment!r}, given for {path!r}, is no treatment.{close} Use {', '.join(TREATMENTS)} or a function."
        )
    found = [(root, False)]  # Each form that the path has led to, and whether that lies in a list.
    for step in (steps := steps_of(path)):
        inner = [(one, is_row or form.kind == "list") for form, is_row in found for one in _taken(form, step)]
        found = list({(form.identity, is_row): (form, is_row) for form, is_row in inner}.values())
    if not found or (not steps and treatment not in ("ordered", "derived")):
        paths = list(islice(_paths(root), _SUGGESTED_FROM))
        close = " or ".join(map(repr, get_close_matches(_PLACE_IN_LIST.sub(ANY, path), paths, 1) or paths[:10]))
        raise ValueError(f"The answer type has no field {path!r}. Did you mean {close}?")
    if not any(suits(treatment, form) for form, _ in found):
        wanted = _SUITED_TO[str(treatment)]
        raise ValueError(f"{treatment!r} is for {wanted}, and {path!r} is not one. Choose another treatment.")
    if treatment == "key" and not any(is_row for _, is_row in found):
        raise ValueError(f"'key' identifies a row of a list, and {path!r} is in no list. Did you mean 'exact'?")
    return steps


def _taken(form: Form, step: str) -> list[Form]:
    """A name that is not declared is taken for a slip, unless the object declares none."""
    if form.kind == "leaf":
        return []
    fields, rest = form.fields(), form.rest()
    if step == ANY:
        return [*fields.values(), *([rest] if rest and not fields else [])]
    if fields:
        return [fields[name] for name in (step, form.other_names().get(step, "")) if name in fields][:1]
    return [rest] if rest and form.kind == "object" else []


def _paths(root: Form) -> Iterator[str]:
    waiting = [("", root)]
    for path, form in waiting:
        named = form.fields() or dict.fromkeys([ANY] if form.kind != "leaf" else (), form.rest())
        for name, inner in named.items():
            if inner is not None and len(path) < 200:
                yield path_to(path, name)
                waiting.append((path_to(path, name), inner))
