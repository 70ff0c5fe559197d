"""One page for a person to look at, and where each of its letters stands."""

from contextlib import closing

from pypdfium2 import PdfPage, PdfPosConv, raw

from consensus.sources.parsers import DrawnPage, Kind, Unparsable, image
from consensus.sources.parsers.pdf import HYPHEN_AT_A_LINES_END, opened, pages_of, picture_of

MAX_LETTERS = 50_000
_GRID = 10_000  # PDFium gives places in whole numbers.


def draw(kind: Kind, content: bytes, number: int) -> DrawnPage:
    if kind == "image":
        pictures = image.parse(content, "").pages
        _check(number, len(pictures))
        return DrawnPage(pictures[number][1], len(pictures))
    with closing(opened(content)) as pdf, closing(pages_of(pdf, number)) as pages:
        _check(number, len(pdf))
        page = next(pages)
        return DrawnPage(picture_of(page), len(pdf), *_letters_on(page))


def _check(number: int, pages: int) -> None:
    if not 0 <= number < pages:
        raise Unparsable(f"has no page {number + 1}.")


def _letters_on(page: PdfPage) -> tuple[str, list[list[float]]]:
    places = PdfPosConv(page, (0, 0, _GRID, _GRID, 0))  # It allows for a page that is turned or cropped.
    letters, boxes = [], []
    with closing(page.get_textpage()) as layer:
        for index in range(min(layer.count_chars(), MAX_LETTERS)):
            letter = chr(raw.FPDFText_GetUnicode(layer, index)).translate(HYPHEN_AT_A_LINES_END)
            if letter.isspace():
                continue
            left, bottom, right, top = layer.get_charbox(index, loose=True)
            across, down = zip(places.to_bitmap(left, top), places.to_bitmap(right, bottom), strict=True)
            letters.append(letter)
            boxes.append([edge / _GRID for edge in (min(across), min(down), max(across), max(down))])
    return "".join(letters), boxes
