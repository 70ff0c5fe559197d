"""The requests for a record's pages as pictures, and for where its evidence stands on them."""

from typing import Any

from consensus.adapters.review.originals import Originals, boxes_on
from consensus.adapters.review.requests import PageRequest
from consensus.adapters.review.source_view import SourceView
from consensus.journal.exhibits import exhibit_of
from consensus.journal.store import Journal
from consensus.learning.labels import decision_to_label
from consensus.sources.parsers import DrawnPage


class RecordPictures:
    """`request.number` is the document's place in its record, and `request.page` the page's in that."""

    def __init__(self, journal: Journal, originals: Originals) -> None:
        self._journal = journal
        self._originals = originals

    def picture(self, request: PageRequest) -> dict[str, Any]:
        drawn = self._drawn(self._source(request), request)
        return {"picture": drawn.picture, "pages": drawn.pages}

    def boxes(self, request: PageRequest) -> dict[str, Any]:
        source = self._source(request)
        drawn = self._drawn(source, request)
        start, end = request.span
        pages = source.documents[request.number].pages[request.page : request.page + 1]
        return {
            "boxes": [box for page in pages for box in boxes_on(drawn, page.text, start - page.start, end - page.start)]
        }

    def _source(self, request: PageRequest) -> SourceView:
        return SourceView(decision_to_label(self._journal, request.id).setup, exhibit_of(self._journal, request.id))

    def _drawn(self, source: SourceView, request: PageRequest) -> DrawnPage:
        if request.number >= len(source.documents):
            raise ValueError("The record has no such document.")
        return self._originals.page(source.documents[request.number].sha256, source.files, request.page)
