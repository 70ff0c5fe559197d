"""Every page of a PDF as a picture, for a seat that takes images and no PDFs."""

from contextlib import closing

from consensus.sources.parsers import Parsed
from consensus.sources.parsers.pdf import opened, pages_of, picture_of


def parse(content: bytes, encoding: str) -> Parsed:
    with closing(opened(content)) as pdf:
        return Parsed("application/pdf", [("", picture_of(page)) for page in pages_of(pdf)])
