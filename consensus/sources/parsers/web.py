"""The text of an HTML page, with its tables as rows of cells."""

import codecs

from bs4 import BeautifulSoup, UnicodeDammit
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from consensus.sources.parsers import Parsed, Unparsable

MAX_TAGS = 400_000

# The marks for these would split a word or a number. A link's address is no part of the page's text.
_AS_PLAIN_TEXT = ["a", "b", "strong", "i", "em", "code", "kbd", "samp", "img", "video"]
_BLOCKS = ["address", "aside", "center", "fieldset", "figure", "footer", "form", "header", "legend", "main", "nav"]
# Programs name the first, and write the second.
_WIDER = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "windows-874": "cp874"}
_MOST_SPANNED = 100


def codec_for(charset: str) -> str:
    return _WIDER.get(charset, charset)


def parse(content: bytes, encoding: str) -> Parsed:
    wanted = codecs.lookup(encoding).name.removesuffix("-sig")
    declared = codec_for(EncodingDetector.find_declared_encoding(content, is_html=True) or wanted)
    decoded = UnicodeDammit(content, user_encodings=[wanted, declared])
    is_known = decoded.original_encoding in (wanted, declared, "utf-16le", "utf-16be")
    if not is_known or decoded.unicode_markup is None:  # It would be a guess.
        raise Unparsable(f"is not {wanted.upper()} text, and names no encoding. Save it again as UTF-8.")
    return Parsed("text/html", [(text_of_html(decoded.unicode_markup), "")])


def text_of_html(html: str) -> str:
    if html.count("<") > MAX_TAGS:
        raise Unparsable(f"is too large: it has over {MAX_TAGS:,} HTML tags. Split it.")
    page = BeautifulSoup(html, "lxml")
    _spell_out(page)
    _fill_spanned_rows(page)
    converter = MarkdownConverter(
        strip=_AS_PLAIN_TEXT,
        escape_asterisks=False,
        escape_underscores=False,
        heading_style="atx",
        table_infer_header=True,
    )
    return str(converter.convert_soup(page)).strip().replace("\f", "\n")


def _spell_out(page: BeautifulSoup) -> None:
    """What a browser shows, and the converter would lose or run together."""
    for unseen in page(["title", "template"]):
        unseen.clear()
    for block in page(_BLOCKS):
        block.name = "div"
    for raised in page("sup"):
        if raised.text[:1].isdigit():  # Cents, a power or a footnote.
            raised.insert(0, "^")
    for field in page("input"):
        kind = str(field.get("type", "")).lower()
        if kind in ("checkbox", "radio"):
            field.append("[x] " if field.has_attr("checked") else "[ ] ")
        elif kind not in ("hidden", "password"):
            field.append(f" {field.get('value', '')} ")
    for choice in page("select"):
        choice.string = " ".join(["", *(option.text for option in choice("option", selected=True)), ""])


def _fill_spanned_rows(page: BeautifulSoup) -> None:
    """Below a cell that spans several rows, the others would move a column to the left."""
    for cell in page(["td", "th"], rowspan=True):
        rows = str(cell["rowspan"])
        if not rows.isdecimal() or int(rows[:9]) < 2 or cell.parent is None:
            continue
        column = len(cell.find_previous_siblings(["td", "th"]))
        for row in cell.parent.find_next_siblings("tr", limit=min(int(rows[:9]) - 1, _MOST_SPANNED)):
            filler = page.new_tag("td", colspan=str(cell.get("colspan", "1")))
            cells = row(["td", "th"], recursive=False)
            row.insert(row.index(cells[column]) if column < len(cells) else len(row.contents), filler)
