"""What a place in an answer takes, as far as a person needs to know."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from consensus.adapters.records.slot import Slot, SlotKind
from consensus.answers.canonical import Unreadable
from consensus.answers.effort import Steps
from consensus.answers.forms.form import ABSENT, Form, is_blank, json_type
from consensus.explain import first_few

# Not a code such as "007". Example: "-12.50"
DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?", re.ASCII)

_FORMATS_IN_WORDS = {
    "date": "a date, such as 2026-01-31",
    "iso-date-time": "a date and a time, such as 2026-01-31 14:30",
    "iso-time": "a time, such as 14:30",
    "email": "an e-mail address",
    "uri": "a web address",
    "uuid": "a UUID",
}
_BOUNDS_IN_WORDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "in steps of {}",
    "minLength": "of at least {} characters",
    "maxLength": "of at most {} characters",
    "minItems": "at least {}",
    "maxItems": "at most {}",
    "pattern": "in the form that the app asks for",
}


def alternatives(form: Form) -> Sequence[Form]:
    return form.choices or [form]


def fits(form: Form, data: object) -> bool:
    with suppress(Unreadable):
        form.fit(data, Steps(data))
        return True
    return False


def nothing_in(form: Form) -> Any:
    """The spelling of "nothing" that it allows, or `ABSENT`."""
    blanks: list[Any] = [None] if is_decimal(form) else [None, "", [], {}]
    return next((blank for blank in blanks if fits(form, blank)), ABSENT)


def may_be_nothing(slot: Slot) -> bool:
    if slot.parent is None:
        return slot.kind == "rows"
    return not slot.form.is_required or nothing_in(slot.form) is not ABSENT


def is_optional(slot: Slot) -> bool:
    """A required text may be empty too, but that is seldom what its app wants."""
    return may_be_nothing(slot) and not (slot.form.is_required and nothing_in(slot.form) == "")


def form_for(form: Form, data: Any) -> tuple[Form, SlotKind]:
    """Where the type leaves a choice of shapes, the data makes it."""
    if form.labels:
        return form, "cell"
    if form.kind != "leaf":
        return form, "group" if form.kind == "object" else "rows"
    options = alternatives(form)
    if isinstance(data, dict | list) and data:
        form = max(options, key=lambda option: _likeness(option, data))
        return form, "group" if isinstance(data, dict) else "rows"
    if is_blank(data) and all(option.takes in ({"object"}, {"array"}) for option in options):
        return options[0], "group" if "object" in options[0].takes else "rows"
    return form, "cell"


def _likeness(form: Form, data: Any) -> tuple[bool, bool, int]:
    """Data that a person has only begun fits none of the choices."""
    names = data.keys() & form.declared.keys() if isinstance(data, dict) else set()
    agreeing = [name for name in names if data[name] in form.declared[name].labels or not form.declared[name].labels]
    return fits(form, data), json_type(data) in form.takes, len(agreeing)


def other_kinds_of(group: Slot) -> dict[str, dict[str, Any]]:
    """Where the type is a choice between objects: a name for each of the others, and the least that sets it apart."""
    kinds = {}
    for option in group.declared_form.choices if group.kind == "group" else ():
        own = {name: field for name, field in option.declared.items() if name not in group.form.declared}
        tags = {name: field.labels[0] for name, field in option.declared.items() if len(field.labels) == 1}
        if option is not group.form and (tags or own):
            kinds[", ".join(map(str, tags.values() or own))] = tags or dict.fromkeys(own)
    return kinds


def is_decimal(form: Form) -> bool:
    """pydantic describes a `Decimal` as a number or else a text, and stores it as text."""
    options = alternatives(form)
    types = [[kind for kind in option.stated("type") or () if kind != "null"] for option in options]
    return types == [["number"], ["string"]] and not options[1].labels and not options[1].stated("format")


def is_amount(slot: Slot) -> bool:
    """Whether it takes only numbers. Only a seat's words or a default tell `float | str` from a `Decimal`."""
    if not is_decimal(slot.form):
        return slot.form.is_number
    found = slot.findings
    rivals = [rival["value"] for rival in found.disputed.get(slot.address, ()) if rival.get("fits", True)]
    known = [slot.form.default(), found.agreed_at(slot.address), *rivals]
    return not any(isinstance(one, str) and not _is_numeral(one) for one in known)


def _is_numeral(text: str) -> bool:
    with suppress(ValueError):
        float(text)
        return True
    return False


def format_of(form: Form) -> str:
    formats = {option.stated("format") for option in alternatives(form)}
    return str(formats.pop() or "") if len(formats) == 1 else ""


def wanted_in(slot: Slot) -> str:
    """As in "it must be a whole number, at least 1"."""
    form = alternatives(slot.form)[0] if is_amount(slot) else slot.form
    if form.labels:
        return "one of " + first_few(list(map(str, form.labels)), 20)
    bounds = [
        words.format(bound) for word, words in _BOUNDS_IN_WORDS.items() if (bound := form.stated(word)) is not None
    ]
    return ", ".join([_kind_in_words(slot, form), *bounds])


def _kind_in_words(slot: Slot, form: Form) -> str:
    if slot.kind != "cell":
        return "a list of rows" if slot.kind == "rows" else "a group of fields that go together"
    if form.is_number:
        return "a whole number" if "integer" in (form.stated("type") or ()) else "a number"
    if form.takes == {"boolean"}:
        return "yes or no"
    return _FORMATS_IN_WORDS.get(format_of(form), "text")
