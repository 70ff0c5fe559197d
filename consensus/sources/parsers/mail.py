"""An e-mail's headers and body, decoded. Its attachments are not read."""

import codecs
import email
import email.policy
import re
from collections.abc import Iterator
from email.message import MIMEPart
from typing import cast

from consensus.sources.parsers import UNLOCK_IT, Parsed, Unparsable
from consensus.sources.parsers.web import codec_for, text_of_html

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_NUMBER = re.compile(r"\d+")
_NOT_SHOWN = "[An attachment, which is not shown.]"


def parse(content: bytes, encoding: str) -> Parsed:
    message = email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8).lstrip(), policy=email.policy.default)
    if not any(name in message for name in (*_HEADERS, "Content-Type")):
        raise Unparsable("is damaged, or is not an e-mail: it has no headers. If it is plain text, name it .txt.")
    text = "\n".join(_whole(message, encoding).splitlines())
    return Parsed("message/rfc822", [(text, "")])


def _whole(message: MIMEPart, encoding: str) -> str:
    headers = "\n".join(f"{name}: {message[name]}" for name in _HEADERS if name in message)
    return "\n\n".join([headers, *_bodies(message, encoding)]).strip()


def _bodies(part: MIMEPart, encoding: str) -> Iterator[str]:
    kind = part.get_content_type()
    if kind in _ENCRYPTED:
        raise Unparsable(f"is encrypted, or is sealed inside its signature. {UNLOCK_IT}")
    if part.get_content_maintype() == "multipart" and part.defects:
        raise Unparsable("is damaged: one of its parts is cut off, or cannot be found. Save it again.")
    if kind == "message/rfc822":  # It was forwarded.
        yield _whole(part.get_content(), encoding)
    elif kind == "multipart/alternative":
        versions = ["\n\n".join(_bodies(inner, encoding)) for inner in part.iter_parts()]
        yield _fullest([text for text in versions if text != _NOT_SHOWN] or versions)
    elif part.is_multipart():
        for inner in part.iter_parts():
            yield from _bodies(inner, encoding)
    elif kind in ("text/plain", "text/html") and not part.is_attachment():
        text = _decoded(part, encoding)
        yield text_of_html(text) if kind == "text/html" else text.strip()
    else:
        yield _NOT_SHOWN


def _fullest(versions: list[str]) -> str:
    """The plainest comes first, but may only say to look at the HTML."""
    *plainer, richest = versions
    numbers = set(_NUMBER.findall(richest))
    for text in plainer:
        if 2 * _letters(text) >= _letters(richest) and numbers <= set(_NUMBER.findall(text)):
            return text
    return richest


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def _decoded(part: MIMEPart, encoding: str) -> str:
    charset = part.get_content_charset(encoding)
    if charset == "us-ascii":  # Programs write this whatever follows.
        charset = encoding
    try:
        return cast(bytes, part.get_payload(decode=True)).decode(codec_for(charset))
    except (LookupError, UnicodeError):
        named = charset.removesuffix("-sig")[:40]
        raise Unparsable(f"has a body that cannot be read as {named!r}. Save it again from a mail program.") from None
