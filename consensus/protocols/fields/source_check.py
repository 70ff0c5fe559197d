"""Which values are looked up in the source, and what is found."""

from collections.abc import Iterator
from typing import Any

from consensus.answers.forms.form import Form
from consensus.protocols.fields.cells import Cell
from consensus.protocols.fields.parts import Part, is_blank
from consensus.sources.lookup.finder import Finder
from consensus.sources.lookup.numbers import number_key
from consensus.sources.lookup.places import NOWHERE, Places
from consensus.sources.source import Source


class SourceCheck:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.finder = Finder(source.text)
        self._known: dict[tuple[Form, type, Any], Places | None] = {}

    def places(self, part: Part, data: Any) -> Places | None:
        """`None` if it is not looked up, or if it may stand on a scanned page."""
        if not part.is_looked_up:
            return None
        first = None
        for places in self._of_leaves(part.form, data):
            if places is not None and not places:
                # A default is the app's word for a field that the page leaves out.
                return None if self.source.has_scans or data == part.default else NOWHERE
            first = first or places
        return first

    def lacks(self, part: Part, data: Any) -> bool:
        """Whether it is looked up and not found."""
        places = self.places(part, data)
        return places is not None and not places

    def lacks_any(self, cell: Cell) -> bool:
        if cell.inner is None:
            return cell.fits and self.lacks(cell.part, cell.data)
        return any(map(self.lacks_any, cell.inner.values() if isinstance(cell.inner, dict) else cell.inner))

    def _of_leaves(self, form: Form | None, data: Any) -> Iterator[Places | None]:
        """A list or an object that is compared as a whole is found if all that it holds is."""
        if form is None or is_blank(data):
            return
        if isinstance(data, dict):
            for name in sorted(data) if form.kind == "object" else ():
                yield from self._of_leaves(form.fields().get(name) or form.rest(), data[name])
        elif isinstance(data, list):
            for item in data if form.kind == "list" else ():
                yield from self._of_leaves(form.rest(), item)
        else:
            key = (form, type(data), data)
            if key not in self._known:
                self._known[key] = self._of_scalar(form, data)
            yield self._known[key]

    def _of_scalar(self, form: Form, data: Any) -> Places | None:
        is_a_label = bool(form.labels) or any(data in choice.labels for choice in form.choices)
        if isinstance(data, bool) or is_a_label or form.scalar == "time":
            return None
        if form.is_number or not isinstance(data, str):
            return self.finder.number(data)
        if "number" in form.takes and number_key(data):
            return self.finder.number(data) or self.finder.text(data)
        return self.finder.text(data)
