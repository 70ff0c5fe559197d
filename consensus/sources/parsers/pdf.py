"""A PDF's text, page by page, and a picture of each page that its text does not tell."""

from collections.abc import Generator
from contextlib import closing
from itertools import islice

import pypdfium2
from pypdfium2 import PdfDocument, PdfPage, raw

from consensus.sources.parsers import MAX_PAGES, MAX_SCANNED_PAGES, UNLOCK_IT, Parsed, Unparsable
from consensus.sources.parsers.image import LONGEST_SIDE, as_jpeg, too_many_scans

_STAMP_LETTERS = 100  # A scanner or a fax may add its name and the date as text.
_SCAN_SHARE = 0.25  # Of the page, which pictures cover.
_FEWEST_DRAWN_SHAPES = 20  # Letters that were turned into outlines. Fewer are a frame or a rule.
HYPHEN_AT_A_LINES_END = str.maketrans("\x02\ufffe", "--")


def parse(content: bytes, encoding: str) -> Parsed:
    found: list[tuple[str, str]] = []
    scans = []
    with closing(opened(content)) as pdf:
        for number, page in enumerate(pages_of(pdf)):
            text = _text_of(page)
            if _is_garbled(text):
                text = ""
                scans.append(number)
            elif _is_a_scan(page, text):
                scans.append(number)
            found.append((text, ""))
        if len(scans) > MAX_SCANNED_PAGES:
            raise too_many_scans(len(scans))
        for number in scans:
            with closing(pdf[number]) as page:
                found[number] = (found[number][0], picture_of(page))
    return Parsed("application/pdf", found)


def opened(content: bytes) -> PdfDocument:
    try:
        pdf = PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unparsable(f"is encrypted. {UNLOCK_IT}") from None
        raise
    if len(pdf) > MAX_PAGES:
        raise Unparsable(f"is too large: it has {len(pdf):,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise Unparsable("is a dynamic form, whose pages only Adobe Reader can draw. Print it to a PDF there.")
    pdf.init_forms()
    return pdf


def pages_of(pdf: PdfDocument, first: int = 0) -> Generator[PdfPage, None, None]:
    """What was typed into a form or onto a page is no part of its text until the page is flattened."""
    for number in range(first, len(pdf)):
        with closing(pdf[number]) as page:
            if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) != raw.FLATTEN_SUCCESS:
                yield page
                continue
        with closing(pdf[number]) as page:
            yield page


def picture_of(page: PdfPage) -> str:
    return as_jpeg(page.render(scale=LONGEST_SIDE / max(page.get_size())).to_pil())


def _text_of(page: PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        text: str = layer.get_text_bounded()
    return "\n".join(text.translate(HYPHEN_AT_A_LINES_END).splitlines())


def _is_garbled(text: str) -> bool:
    """A font that does not say which letters its shapes are gives control and private characters."""
    marks = "".join(text.split())
    if marks.isprintable():
        return False
    return 4 * sum(not mark.isprintable() for mark in marks) > len(marks)


def _is_a_scan(page: PdfPage, text: str) -> bool:
    letters = sum(map(str.isalnum, text))
    if letters >= _STAMP_LETTERS:
        return False
    covered = 0.0
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        if not letters:
            return True
        covered += _area(picture)
    width, height = page.get_size()
    if covered >= _SCAN_SHARE * width * height:
        return True
    shapes = islice(page.get_objects([raw.FPDF_PAGEOBJ_PATH]), _FEWEST_DRAWN_SHAPES)
    return not letters and len(list(shapes)) == _FEWEST_DRAWN_SHAPES


def _area(drawn: pypdfium2.PdfObject) -> float:
    """On the page. Inside a form, an object's own bounds are in that form's units."""
    while drawn.container is not None:
        drawn = drawn.container
    left, bottom, right, top = drawn.get_bounds()
    return float((right - left) * (top - bottom))
