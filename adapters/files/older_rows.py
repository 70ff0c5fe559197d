"""0.1.0 stored a question and its files as one prompt, which held their names, and named a row by that prompt's hash.

Building the prompt again finds such a row, with its outcome and its labels.
"""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from consensus.agent import Question
from consensus.driver.question import checked_question, for_the_record
from consensus.fingerprint import json_digest
from consensus.machine.digest import quote
from consensus.sources.files import DocumentFile
from consensus.text_files import read_text

_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def older_question(question: Question, files: Sequence[DocumentFile]) -> Question | None:
    """`None` if 0.1.0 refused one of the files."""
    try:
        parts = list(map(older_part, files))
        if not isinstance(question, str):
            return checked_question([*question, {"role": "user", "content": parts}])
        if question.strip():
            parts.insert(0, {"type": "text", "text": question})
        if all(part["type"] == "text" for part in parts):
            return checked_question("\n\n".join(part["text"] for part in parts))
        return checked_question([{"role": "user", "content": parts}])
    except ValueError:
        return None


def stored_hash(older: Question | None) -> str:
    """For `Source.older_question`."""
    return "" if older is None else json_digest(for_the_record(older))


def older_part(file: DocumentFile) -> dict[str, Any]:
    path = Path(file.name)
    suffix = path.suffix.lower()
    if isinstance(file.content, bytes) and suffix in (".pdf", *_IMAGES):
        data = base64.b64encode(file.content).decode()
        if suffix in _IMAGES:
            return {"type": "image_url", "image_url": {"url": f"data:image/{_IMAGES[suffix]};base64,{data}"}}
        return {"type": "file", "file": {"filename": path.name, "file_data": f"data:application/pdf;base64,{data}"}}
    text = file.content if isinstance(file.content, str) else read_text(path, file.encoding)
    return {"type": "text", "text": f"The document {quote(path.name)}:\n{text.strip()}"}
