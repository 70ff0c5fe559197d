"""Each kind of file, through the process that parses it."""

import io
import zipfile
from pathlib import Path

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from consensus import Council
from consensus.sources import files, parser_process
from consensus.sources.files import DocumentFile
from consensus.sources.parser_process import ParserProcess
from support.documents import SCAN, drawn_text, encrypted_pdf, image, mail, pdf, swelling_pdf, word

LONG = "Delivered as agreed. " * 8


@pytest.fixture(scope="module")
def parser():
    with ParserProcess() as shared:
        yield shared


@pytest.fixture
def read(parser, tmp_path):
    def read(name, content, encoding="utf-8-sig"):
        (tmp_path / name).write_bytes(content)
        return DocumentFile.open(tmp_path / name, encoding).parsed(parser)

    return read


def texts(document):
    return [page.text for page in document.pages]


def test_a_pdf_gives_its_text_page_by_page(read):
    document = read("a.PDF", pdf("Gebühr (net)\n12 €", "", "Total 9.00"))
    assert texts(document) == ["Gebühr (net)\n12 €", "", "Total 9.00"]
    assert document.original and not any(page.scan for page in document.pages)


def test_what_was_typed_into_a_form_is_text(read):
    field = b"<< /Type /Annot /Subtype /Widget /FT /Tx /T (a) /V (Alder) /F 4 /Rect [50 600 300 620] /DA (/F 9 Tf) >>"
    form = b"/AcroForm << /Fields [] /DR << /Font << /F 3 0 R >> >> >>"
    (text,) = texts(read("a.pdf", pdf("Vendor:", catalog=form, of_each_page=b"/Annots [%s]" % field)))
    assert text.split() == ["Vendor:", "Alder"]


@pytest.mark.parametrize(
    ("page", "is_a_scan"),
    [
        (SCAN, True),
        (SCAN + b" " + drawn_text("Scanned with an app"), True),
        (SCAN + b" " + drawn_text(LONG.replace(". ", ".\n")), False),  # It has been through OCR.
        (SCAN.replace(b"612 0 0 792", b"60 0 0 60") + b" " + drawn_text("Total 9.00"), False),  # A logo.
        (b"".join(b"%d 700 5 9 re f " % left for left in range(50, 400, 10)), True),  # Letters as outlines.
        (b"50 50 500 1 re f", False),
    ],
    ids=["bare", "stamped", "ocr", "logo", "outlines", "rule"],
)
def test_a_page_that_its_text_does_not_tell_is_a_picture(read, page, is_a_scan):
    document = read("a.pdf", pdf("Cover", page))
    assert [page.scan[:15] for page in document.pages] == ["", "data:image/jpeg" if is_a_scan else ""]
    assert bool(document.original) != is_a_scan


def test_an_image_goes_under_its_true_type_and_a_tiff_as_its_pages(read):
    assert read("a.jpg", image()).pages[0].scan.startswith("data:image/png;base64,iVBOR")
    assert [page.scan[:15] for page in read("a.tif", image(kind="TIFF", pages=3)).pages] == ["data:image/jpeg"] * 3


def test_a_word_file_gives_all_that_a_reader_sees(read):
    def edit(document):
        document.sections[0].header.paragraphs[0].text = "Alder Tools"
        document.sections[0].footer.paragraphs[0].text = "VAT 123"
        changes = "<w:del><w:r><w:delText>8</w:delText><w:tab/></w:r></w:del><w:ins><w:r><w:t>9</w:t></w:r></w:ins>"
        control = f"<w:sdt {nsdecls('w')}><w:sdtContent><w:p>{changes}<w:r><w:t>.00</w:t></w:r></w:p></w:sdtContent>"
        document.element.body.insert(1, parse_xml(f"{control}</w:sdt>"))

    content = word("Total", table=[["Item", "Count", "Price"], ["nut\nM8", "", "2"]], edit=edit)
    expected = "Alder Tools\n\nTotal\n9.00\n| Item | Count | Price |\n| nut M8 |  | 2 |\n\nVAT 123"
    assert texts(read("a.docx", content)) == [expected]


@pytest.mark.parametrize(("encoding", "named"), [("utf-8", ""), ("utf-16", ""), ("cp1252", "windows-1252")])
def test_html_gives_its_text_and_tables(read, encoding, named):
    page = f"""<html><head>{f'<meta charset="{named}">' if named else ""}<title>578</title><style>p {{}}</style></head>
    <body><script>alert(1)</script><p>Gebühr: <b>1</b>29&nbsp;&euro;, <a href="//x.test/7">a_b*</a></p>
    <table><tr><td>nut<td><td>2</table></body></html>"""
    (text,) = texts(read("a.html", page.encode(encoding)))
    assert text.splitlines()[:3] == ["Gebühr: 129\xa0€, a_b*", "", "| nut |  | 2 |"]


@pytest.mark.parametrize(
    ("html", "words"),
    [
        (b"$12<sup>99</sup> on the 1<sup>st</sup>", "$12^99 on the 1st"),
        (b"<address>Acme</address><address>Road</address>", "Acme Road"),
        (
            b'<input value="PO-77"><input type="hidden" value="key"><input type="checkbox" checked>Paid',
            "PO-77 [x] Paid",
        ),
        (b"<select><option>USD<option selected>EUR</select>", "EUR"),
        (b'<table><tr><td rowspan="2">a<td>b<tr><td>c</table>', "| a | b | | --- | --- | | | c |"),
        (b'<meta charset="iso-8859-1">12 \x80', "12 €"),
    ],
)
def test_html_reads_as_a_browser_shows_it(read, html, words):
    assert " ".join(texts(read("a.html", html))[0].split()) == words


@pytest.mark.parametrize(("plain", "is_kept"), [("View your invoice online.", False), ("Your total is 9.00", True)])
def test_an_emails_plain_text_stands_only_if_it_has_the_numbers(read, plain, is_kept):
    content = mail(plain, edit=lambda message: message.add_alternative("<p>Total 9.00</p>", subtype="html"))
    assert texts(read("a.eml", content))[0].endswith(plain if is_kept else "Total 9.00")


def test_an_email_may_use_more_than_its_charset_has(read):
    content = b"Content-Type: text/plain; charset=Shift_JIS\n\n" + "㈱東京".encode("cp932")
    assert texts(read("a.eml", content))[0].endswith("㈱東京")


@pytest.mark.parametrize(
    "options", [{"cte": "base64"}, {"cte": "quoted-printable"}, {"cte": "8bit"}, {"charset": "iso-8859-15"}]
)
def test_an_email_is_decoded(read, options):
    content = mail("Die Gebühr beträgt 12 €.", subject="Rechnung für Mai", **options)
    expected = "From: billing@example.com\nSubject: Rechnung für Mai\n\nDie Gebühr beträgt 12 €."
    assert texts(read("a.eml", content)) == [expected]


def test_an_email_gives_each_text_once_and_no_attachment(read):
    def edit(message):
        message.add_alternative(f"<p>{LONG}</p>", subtype="html")
        message.add_attachment(b"%PDF", "application", "pdf", filename="578.pdf")
        message.add_attachment("And 9.00 is due.", disposition="inline")

    (text,) = texts(read("a.eml", mail("Open this in HTML.", edit=edit)))
    assert text.split("\n\n")[1:] == [LONG.strip(), "[An attachment, which is not shown.]", "And 9.00 is due."]


def swelling_word():
    with zipfile.ZipFile(saved := io.BytesIO(word("Total")), "a") as archive:
        archive.writestr("word/media/a", b"")
        archive.getinfo("word/media/a").file_size = 10**9
    return saved.getvalue()


def tagged_word():
    with zipfile.ZipFile(saved := io.BytesIO(word("Total")), "a") as archive:
        archive.writestr("word/notes.xml", b"<p/>" * 2_000_000)
    return saved.getvalue()


def cut_mail():
    return mail(LONG, edit=lambda message: message.add_attachment(LONG, disposition="inline"))[:-100]


BAD = {
    "cut.pdf": (lambda: pdf("Total")[:200], "damaged"),
    "locked.pdf": (encrypted_pdf, "encrypted"),
    "long.pdf": (lambda: pdf(*[b""] * 2001), "2,001 pages"),
    "scans.pdf": (lambda: pdf(*[SCAN] * 51), "51 scanned pages"),
    "swelling.pdf": (swelling_pdf, "too large"),
    "blank.pdf": (lambda: pdf(""), "no text"),
    "cut.docx": (lambda: word("Total")[:2000], "damaged"),
    "locked.docx": (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted"),
    "swelling.docx": (swelling_word, "unpacks to over"),
    "tags.docx": (tagged_word, "XML tags"),
    "cut.png": (lambda: image()[:150], "damaged"),
    "cut.eml": (cut_mail, "damaged"),
    "words.eml": (lambda: b"Just some words.", "not an e-mail"),
    "locked.eml": (lambda: b"Content-Type: application/pkcs7-mime\n\nMIAG", "encrypted"),
    "guess.html": (lambda: "<p>Très chère</p>".encode("cp1252"), "not UTF-8"),
    "tags.html": (lambda: b"<p>" * 400_001, "too large"),
    "old.doc": (lambda: b"x", "Save it as"),
    "nul.txt": (lambda: "Total".encode("utf-16-le"), "not UTF-8"),
    "empty.eml": (lambda: b"\n", "is empty"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_its_cause_and_the_next_is_read(read, name):
    make, cause = BAD[name]
    with pytest.raises(ValueError, match=f"{name} .*{cause}"):
        read(name, make())
    assert texts(read("next.pdf", pdf("Total"))) == ["Total"]


def test_a_file_that_takes_too_long_is_given_up(read, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(parser_process, "SECONDS_FOR_ANY_FILE", 0.001)
        patched.setattr(parser_process, "SECONDS_FOR_A_MEGABYTE", 0)
        with pytest.raises(ValueError, match="too intricate"):
            read("a.pdf", pdf(*[SCAN] * 50))
    assert texts(read("next.pdf", pdf("Total"))) == ["Total"]


def test_a_file_over_the_limit_is_not_parsed(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        read("a.pdf", pdf("Total"))


@pytest.mark.parametrize(
    ("source", "cure"),
    [
        ("invoice.pdf", r"give Path\("),
        (" ", "is empty"),
        ([], "empty list"),
        (b"%PDF", "bytes"),
        (Path("no.pdf"), "path"),
    ],
)
def test_what_is_no_source_is_refused(source, cure):
    with pytest.raises(ValueError, match=cure):
        Council([lambda request: True], answer=bool).decide_sync("Paid?", source=source)
