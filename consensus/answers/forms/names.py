"""Which field each key of an object stands for. A key is never dropped so that a default stands in for it."""

from collections.abc import Mapping
from typing import Any

from consensus.answers.canonical import letters
from consensus.answers.effort import Steps
from consensus.answers.forms.form import Form, OtherKeys
from consensus.answers.schemas.misfits import Path, UnknownKey

# What is under one of these is not the answer.
_NO_WRAPPERS = ("error", "errors", "exception", "warning", "warnings", "example", "schema", "properties")
# A list of plain values under any other name may be something else, such as those that were ruled out.
_LIST_WRAPPERS = ("items", "list", "data", "result", "results", "rows", "values", "output", "response")
_MOST_NAMES_SHOWN = 20


def unwrapped(form: Form, data: Mapping[Any, Any]) -> Any:
    """What stands under the one key of `data`, if that is only a name for the whole. Otherwise `data`."""
    if len(data) != 1:
        return data
    ((key, inner),) = data.items()
    if not isinstance(key, str) or form.recognises(key) or letters(key) in _NO_WRAPPERS:
        return data
    if isinstance(inner, Mapping) and _is_the_object(form, inner):
        return inner
    if isinstance(inner, list) and _is_the_list(form, key, inner):
        return inner
    return data


def _is_the_object(form: Form, inner: Mapping[Any, Any]) -> bool:
    forms = form.choices or [form]
    if any(one.other_keys is OtherKeys.WANTED for one in forms):
        return False
    return any(map(form.recognises, inner))


def _is_the_list(form: Form, key: str, inner: list[Any]) -> bool:
    if form.takes != {"array"}:
        return False
    row = form.item(0)
    if row is None or row.recognises(key):
        return False
    if inner and isinstance(inner[0], Mapping) and any(map(row.recognises, inner[0])):
        return True
    return letters(key) in _LIST_WRAPPERS


def named(
    form: Form,
    written: Mapping[Any, Any],
    path: Path,
    steps: Steps,
    *,
    is_literal: bool = False,
    is_validated_whole: bool = True,
) -> Mapping[Any, Any]:
    """`written` under the declared names, or raise `UnknownKey`.

    If it `is_literal`, no other key is taken on trust. If it `is_validated_whole`, the app's code may use further keys.
    """
    declared = form.declared
    if not declared or all(map(declared.__contains__, written)):
        return written
    steps.spend(4 * len(written))
    fields, unknown = _renamed(form, written, path, steps, is_literal)
    left_out = [name for name in declared if name not in fields]
    if unknown and not _are_harmless(form, unknown, left_out, is_literal):
        for key in unknown:
            if not (is_validated_whole and form.uses_key(key, fields, steps)):
                raise UnknownKey((*path, key), _cure(form, left_out))
    return fields


def _renamed(
    form: Form, written: Mapping[Any, Any], path: Path, steps: Steps, is_literal: bool
) -> tuple[dict[Any, Any], list[Any]]:
    """`written` with each key respelled that stands for a field, and the keys that stand for none."""
    is_open = form.other_keys is OtherKeys.WANTED
    fields: dict[Any, Any] = {}
    unknown = []
    for key, item in written.items():
        name = key
        if key not in form.declared and not form.knows(str(key), steps):
            name = form.name_for(key)
            may_be_another = is_open and (is_literal or name in written)
            if name is None or may_be_another:
                name = key
                unknown.append(key)
        first = fields.setdefault(name, item)
        if first is not item and first != item:
            raise UnknownKey((*path, name), "it is given twice, in two spellings")
    return fields, unknown


def _are_harmless(form: Form, unknown: list[Any], left_out: list[str], is_literal: bool) -> bool:
    """Whether no field's value can be hiding among the `unknown` keys."""
    if form.other_keys is OtherKeys.REFUSED:
        return False
    if form.other_keys is OtherKeys.TOLERATED:
        return not left_out
    meant = {*form.defaults_to_fill, *map(form.name_for, unknown)}
    return not is_literal or meant.isdisjoint(left_out)


def _cure(form: Form, left_out: list[str]) -> str:
    if not left_out:
        return "there is no such field; leave it out"
    names = ", ".join(left_out[:_MOST_NAMES_SHOWN])
    if form.other_keys is OtherKeys.WANTED:
        return f"beside a key that is not declared, also give {names}"
    return f"there is no such field; leave it out, or use one of {names}"
