"""The text of an HTML page, with its tables as rows of cells."""

import codecs

from bs4 import BeautifulSoup, UnicodeDammit
from markdownify import MarkdownConverter

from consensus.sources.parsers import Parsed, Unparsable

MAX_TAGS = 400_000

# The marks for these would split a word or a number. A link's address is no part of the page's text.
_AS_PLAIN_TEXT = ["a", "b", "strong", "i", "em", "code", "kbd", "samp", "img", "video"]


def parse(content: bytes, encoding: str) -> Parsed:
    wanted = codecs.lookup(encoding).name.removesuffix("-sig")
    decoded = UnicodeDammit(content, [wanted], is_html=True)
    is_known = decoded.original_encoding in (wanted, decoded.declared_html_encoding, "utf-16le", "utf-16be")
    if not is_known or decoded.unicode_markup is None:  # It would be a guess.
        raise Unparsable(f"is not {wanted.upper()} text, and names no encoding. Save it again as UTF-8.")
    return Parsed("text/html", [(text_of_html(decoded.unicode_markup), "")])


def text_of_html(html: str) -> str:
    if html.count("<") > MAX_TAGS:
        raise Unparsable(f"is too large: it has over {MAX_TAGS:,} HTML tags. Split it.")
    page = BeautifulSoup(html, "lxml")
    for unseen in page(["title", "template"]):
        unseen.clear()
    converter = MarkdownConverter(
        strip=_AS_PLAIN_TEXT,
        escape_asterisks=False,
        escape_underscores=False,
        heading_style="atx",
        table_infer_header=True,
    )
    return str(converter.convert_soup(page)).strip().replace("\f", "\n")
