"""What each seat is shown of a source.

Every seat gets the text, and the pictures of scanned pages. Only a server knows what else it takes, so a seat that
`takes_files` is also offered a PDF, then pictures of its pages, and then the text alone. A refusal costs nothing.
"""

import re
import threading
from collections.abc import Mapping
from enum import IntEnum
from time import monotonic
from typing import Literal

from consensus.agent import Agent, AgentError, Question
from consensus.driver.question import checked_question
from consensus.machine.verdict import CANNOT_SEE, OVERFLOW_FAULTS
from consensus.sources.files import GivenSource, names_a_file, read_source
from consensus.sources.parser_process import ParserProcess
from consensus.sources.parsers import Unparsable
from consensus.sources.prompt import ContentPart, image_part, pdf_part, with_source
from consensus.sources.source import Source
from consensus.tasks import in_thread

MAX_PICTURES = 10  # Of pages that the text already gives.
MEMORY_SECONDS = 600.0  # A refusal may have been of one file, and a server may be upgraded.

_BYTES_FOR_A_PAGE = 40_000  # For the budget, where a byte is a token. No provider charges more for a page.
_REFUSALS = ("bad_request", "not_found", "unsupported", CANNOT_SEE)
_FAILURES = ("server_error", "error")  # These may be chance.
_OF_MEDIA = re.compile(r"image|vision|multi.?modal|\bfile|pdf", re.I)
_OF_IMAGES = r"image|vision|multi.?modal|message format"
_CANNOT = r"support|only text|not a |missing|unknown variant|cannot|invalid (?:message|content)|must be a string"
# Examples: "this model does not support image input", "llama3 is not a multimodal model"
_TAKES_NO_IMAGES = re.compile(rf"\A(?=.*(?:{_OF_IMAGES}))(?=.*(?:{_CANNOT}))", re.I | re.S)


async def source_of(given: GivenSource) -> Source:
    return await in_thread(read_source, given) if names_a_file(given) else read_source(given)


class View(IntEnum):
    """What goes beside a PDF's text."""

    NOTHING = 0
    PICTURES = 1
    FILE = 2


class LearnedViews:
    """For one council: the seats whose servers have lately refused a fuller view."""

    def __init__(self) -> None:
        self._learned: dict[str, tuple[View, float]] = {}

    def of(self, seat: str) -> View:
        view, expiry = self._learned.get(seat, (View.FILE, 0.0))
        return view if monotonic() < expiry else View.FILE

    def learn(self, seat: str, view: View) -> None:
        if view < self.of(seat):
            self._learned[seat] = (view, monotonic() + MEMORY_SECONDS)


class Showing:
    """For one decision."""

    def __init__(self, question: Question, source: Source, agents: Mapping[str, Agent], learned: LearnedViews) -> None:
        self.plain = with_source(question, source)
        if not isinstance(self.plain, str):
            checked_question(self.plain)  # Its pictures may be over the limit.
        self._question = question
        self._source = source
        self._learned = learned
        self._pdfs = [document for document in source.documents if document.original]
        self._pages = sum(len(document.pages) for document in self._pdfs)
        takers = [seat for seat, agent in agents.items() if self._pdfs and getattr(agent, "takes_files", False)]
        self._views = {seat: learned.of(seat) for seat in takers}
        self._refused: dict[str, View] = {}  # What a seat is down to, if its server's refusals brought it there.
        self._pictures: list[ContentPart] | None = None
        self._drawing = threading.Lock()

    def most_added_bytes(self, seat: str) -> int:
        if not self._view(seat):
            return 0
        return max(self._pages * _BYTES_FOR_A_PAGE, sum(len(document.original) for document in self._pdfs))

    def offer_only_text(self) -> None:
        """For a budget that cannot set aside what a PDF may cost."""
        self._views.clear()

    async def prepare(self, seat: str) -> None:
        """Pages are drawn only once a seat needs them."""
        if self._view(seat) is not View.PICTURES:
            return
        if self._pictures is None:
            await in_thread(self._draw)
        if not self._pictures:
            self._views[seat] = View.NOTHING

    def question_for(self, seat: str) -> Question:
        view = self._view(seat)
        if view is View.FILE:
            return with_source(self._question, self._source, list(map(pdf_part, self._pdfs)))
        if view is View.PICTURES and self._pictures:
            return with_source(self._question, self._source, self._pictures)
        return self.plain

    def pictures_for(self, seat: str) -> Literal["needed", "optional"] | None:
        if self._source.has_scans:
            return "needed"
        return "optional" if self._view(seat) is View.PICTURES else None

    def was_taken(self, seat: str) -> None:
        if seat in self._refused:
            self._learned.learn(seat, self._refused[seat])

    def step_down(self, seat: str, error: AgentError) -> bool:
        """Offer less from now on, if that may mend the fault. True if it was free, so that the call can go on at once.

        A fault that was billed is left to the decision's retries, and so is no longer permanent.
        """
        kind = getattr(error, "kind", None)  # A subclass may never have set its fields.
        if kind not in (*_REFUSALS, *_FAILURES, *OVERFLOW_FAULTS):
            return False
        view = self._view(seat)
        if not view:
            self._raise_if_blind(error)
            return False
        less = View.NOTHING if error.billed or kind in OVERFLOW_FAULTS else View(view - 1)
        self._views[seat] = less
        if kind in _REFUSALS or (kind in _FAILURES and _OF_MEDIA.search(error.detail)):
            self._refused[seat] = less
        error.permanent = False
        return not error.billed

    def _raise_if_blind(self, error: AgentError) -> None:
        """The seat is sound, and a batch must go on to the documents that it can read."""
        if self._source.has_scans and error.kind != CANNOT_SEE and _TAKES_NO_IMAGES.search(error.detail):
            detail = f"The source has scanned pages, and this seat cannot see images. {error.detail}"
            raise AgentError(CANNOT_SEE, detail, permanent=True, billed=error.billed, usage=error.usage) from None

    def _view(self, seat: str) -> View:
        return self._views.get(seat, View.NOTHING)

    def _draw(self) -> None:
        with self._drawing, ParserProcess() as parser:
            if self._pictures is not None:
                return
            drawn = self._pdfs if self._pages <= MAX_PICTURES else []
            try:
                self._pictures = [image_part(url) for document in drawn for url in parser.pictures(document.original)]
            except Unparsable:  # Its text was read, and that is the whole of it.
                self._pictures = []
