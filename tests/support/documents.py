"""Small documents of each kind, as bytes."""

import io
import zlib
from email.message import EmailMessage

import docx
from PIL import Image, ImageDraw

SCAN = b"q 612 0 0 792 0 0 cm BI /W 2 /H 1 /CS /G /BPC 8 /F /AHx ID 00FF> EI Q"


def drawn_text(text):
    lines = (line.replace("(", r"\(").replace(")", r"\)").encode("cp1252") for line in text.split("\n"))
    return b"BT /F 11 Tf 14 TL 50 750 Td " + b" ".join(b"(%s) Tj T*" % line for line in lines) + b" ET"


def stream(content, extra=b""):
    return b"<< /Length %d %s >>\nstream\n%s\nendstream" % (len(content), extra, content)


def pdf(*pages, catalog=b"", of_each_page=b"", trailer=b"", filters=b""):
    """A page is its text, or its drawing commands as bytes."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % catalog,
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        links = b"/Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents %d 0 R" % (len(objects) + 2)
        objects.append(b"<< /Type /Page /MediaBox [0 0 612 792] %s %s >>" % (links, of_each_page))
        objects.append(stream(drawn_text(page) if isinstance(page, str) else page, filters))
    body, offsets = b"%PDF-1.4\n", []
    for number, content in enumerate(objects, 1):
        offsets.append(b"%010d 00000 n \n" % len(body))
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (len(objects) + 1, b"".join(offsets))
    end = b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, trailer, len(body))
    return body + table + end


def encrypted_pdf():
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -44 /O <%s> /U <%s> >>" % (b"1f" * 32, b"2e" * 32)
    return pdf("Secret", trailer=lock + b" /ID [<0123> <0123>]")


def swelling_pdf():
    """A few kilobytes whose page unpacks to 900 MB."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(b" " * 1_000_000) + packer.flush(zlib.Z_FULL_FLUSH)
    return pdf(zlib.compress(b"\x78\x9c" + block * 900), filters=b"/Filter [/FlateDecode /FlateDecode]")


def word(*paragraphs, table=(), edit=lambda document: None):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    if table:
        grid = document.add_table(len(table), len(table[0]))
        for row, texts in zip(grid.rows, table, strict=True):
            for cell, text in zip(row.cells, texts, strict=True):
                cell.text = text
    edit(document)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def mail(body, *, subject="Your invoice", edit=lambda message: None, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "billing@example.com", subject
    message.set_content(body, **options)
    edit(message)
    return message.as_bytes()


def image(text="Total 9.00", kind="PNG", pages=1):
    page = Image.new("L", (240, 60), "white")
    ImageDraw.Draw(page).text((10, 20), text, "black")
    more = {"save_all": True, "append_images": [page] * (pages - 1)} if pages > 1 else {}
    page.save(saved := io.BytesIO(), kind, **more)
    return saved.getvalue()
