"""A Word file's text, with its tracked changes accepted.

python-docx's own `text` leaves out content controls, insertions and text boxes, which is where invoice templates keep
their values. So this walks the XML that it has parsed.
"""

import io
import zipfile
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml

from consensus.sources.parsers import UNLOCK_IT, Parsed, Unparsable

MAX_UNPACKED_BYTES = 200_000_000
MAX_XML_TAGS = 2_000_000
MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # How an encrypted file begins, and one of Word 97.
_MARKS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Deleted text, a text box's copy for old programs, and the positions of tab stops.
_UNSEEN = ("del", "moveFrom", "Fallback", "pPr")


def parse(content: bytes, encoding: str) -> Parsed:
    if content.startswith(_COMPOUND_FILE):
        raise Unparsable(f"is encrypted, or is in Word's old format. {UNLOCK_IT}")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_size(archive)
    document = docx.Document(io.BytesIO(content))

    def texts_of(*kinds: str) -> list[str]:
        parts = [link.target_part for link in document.part.rels.values() if link.reltype in kinds]
        return list(dict.fromkeys(_text(parse_xml(part.blob)) for part in parts))

    above = texts_of(RELATIONSHIP_TYPE.HEADER)
    below = texts_of(RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES, RELATIONSHIP_TYPE.FOOTER)
    texts = [text.strip() for text in (*above, _text(document.element.body), *below)]
    return Parsed(MEDIA_TYPE, [("\n\n".join(filter(None, texts)), "")])


def _check_size(archive: zipfile.ZipFile) -> None:
    """lxml reports a lack of memory as a fault of the XML, so the tags are counted first."""
    entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise Unparsable(f"is too large: it unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Split it.")
    if sum(archive.read(entry).count(b"<") for entry in entries if entry.filename.endswith(".xml")) > MAX_XML_TAGS:
        raise Unparsable(f"is too large: it has over {MAX_XML_TAGS:,} XML tags. Split it.")


def _text(element: Any) -> str:
    name = str(element.tag).rpartition("}")[2]
    if name == "t":
        return str(element.text or "")
    if name in _MARKS:
        return _MARKS[name]
    if name in _UNSEEN:
        return ""
    inner = "".join(map(_text, element))
    if name == "tc":
        return f" {' '.join(inner.split())} |"
    if name == "tr":
        return f"|{inner}\n"
    if name == "txbxContent":
        return f"\n{inner}"
    return f"{inner}\n" if name == "p" else inner
