"""The text from which each recorded object was extracted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from consensus.experiments.recorded.recordings import PAGES, SUFFIXES, NamedLine, Recording, holds_pages, lines_of

SIBLING = "documents"


class _PageLine(NamedLine):
    text: str | None


@dataclass(frozen=True)
class Pages:
    """Those of one recording's questions, by id. None is blank."""

    file: Path | None = None
    texts: Mapping[str, str] = field(default_factory=dict)


def pages_for(recordings: Mapping[str, Recording], files: Mapping[str, Path], named: Path | None) -> dict[str, Pages]:
    """For each recording of objects: from the `named` file, or else from one near its own."""
    if named is None:
        return {name: _near(files[name], recording) for name, recording in recordings.items()}
    if not named.is_file():
        raise ValueError(f'--pages {named} is not a file. Name one with lines like {{"id": "a", "text": "..."}}.')
    if not recordings:
        raise ValueError("--pages is for recordings of objects, and no line of these has a schema. Leave it out.")
    texts = _read(named)
    found = {name: _matching(named, texts, recording) for name, recording in recordings.items()}
    if not any(pages.texts for pages in found.values()):
        example = next(iter(recordings.values())).questions[0].id
        raise ValueError(f"{named} has no text for any id of the recording, such as {example!r}. Name other --pages.")
    return found


def _near(path: Path, recording: Recording) -> Pages:
    """The first file with any page of this recording. Nobody named it, so to be another set's is no error."""
    folders = (path.parent, path.parent.resolve().parent / SIBLING)
    files = (folder / (PAGES + suffix) for folder in folders for suffix in SUFFIXES)
    unmatched = Pages()
    for file in files:
        if file.is_file() and holds_pages(file):
            pages = _matching(file, _read(file), recording)
            if pages.texts:
                return pages
            unmatched = pages
    return unmatched


def _read(file: Path) -> dict[str, str]:
    return {str(line.id): line.text or "" for line in lines_of(file, _PageLine)}


def _matching(file: Path, texts: Mapping[str, str], recording: Recording) -> Pages:
    ids = (question.id for question in recording.questions)
    return Pages(file, {id: texts[id] for id in ids if texts.get(id, "").strip()})
