"""A photograph or a scan. It goes as it is if providers take its format."""

import base64
import io

from PIL import Image, ImageOps, ImageSequence

from consensus.sources.parsers import MAX_SCANNED_PAGES, Parsed, Unparsable

LONGEST_SIDE = 1750  # An A4 page at 150 dots an inch.
MAX_PIXELS = 120_000_000
MAX_SENT_BYTES = 30_000_000

_TAKEN = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}
_TOO_MANY_PIXELS = f"is too large: it has over {MAX_PIXELS:,} pixels. Make it smaller."


def parse(content: bytes, encoding: str) -> Parsed:
    try:
        image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP"])
    except Image.DecompressionBombError:
        raise Unparsable(_TOO_MANY_PIXELS) from None
    if image.width * image.height > MAX_PIXELS:
        raise Unparsable(_TOO_MANY_PIXELS)
    taken = _TAKEN.get(image.format or "")
    if taken and len(content) <= MAX_SENT_BYTES:
        image.draft(None, (1, 1))  # Decoding it is only a check, and a JPEG is quicker at a small size.
        image.load()
        return Parsed(taken, [("", _data_url(taken, content))])
    pages: int = 1 if taken else getattr(image, "n_frames", 1)
    if pages > MAX_SCANNED_PAGES:
        raise too_many_scans(pages)
    frames = zip(range(pages), ImageSequence.Iterator(image), strict=False)
    media_type = taken or f"image/{str(image.format).lower()}"
    return Parsed(media_type, [("", as_jpeg(ImageOps.exif_transpose(frame))) for _, frame in frames])


def too_many_scans(pages: int) -> Unparsable:
    return Unparsable(f"is too large: it has {pages:,} scanned pages, and the limit is {MAX_SCANNED_PAGES}. Split it.")


def as_jpeg(image: Image.Image) -> str:
    if image.mode.startswith("I"):  # Converting 16 bits of grey would clip them to white.
        image = image.convert("I").point(lambda level: level / 256)
    page = image.convert("RGBA" if image.has_transparency_data else "RGB")
    page.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if page.mode == "RGBA":
        page = Image.alpha_composite(Image.new("RGBA", page.size, "white"), page).convert("RGB")
    written = io.BytesIO()
    page.save(written, "JPEG", quality=80)
    return _data_url("image/jpeg", written.getvalue())


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
