"""pydantic writes a set's members in the order of their hashes, which differs from one process to the next."""

from typing import Any

from consensus.answers.forms.form import Form, json_type
from consensus.answers.forms.pydantic_json import as_json


def with_sets_sorted(form: Form | None, data: Any) -> Any:
    """`data` is what a value of `form` was dumped as. Where a union leaves its form open, it stays as it is."""
    if form is None or not isinstance(data, list | dict):
        return data
    if form.choices:
        possible = [choice for choice in form.choices if json_type(data) in choice.takes]
        return with_sets_sorted(possible[0], data) if len(possible) == 1 else data
    if isinstance(data, dict):
        return {name: with_sets_sorted(form.declared.get(name) or form.rest(), item) for name, item in data.items()}
    items = [with_sets_sorted(form.item(place), item) for place, item in enumerate(data)]
    return sorted(items, key=_place) if form.is_set else items


def _place(member: Any) -> tuple[int, Any]:
    """Numbers come first, by size."""
    if isinstance(member, int | float):
        return 0, member
    return 1, as_json(member)
