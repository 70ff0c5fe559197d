"""For MkDocs. The pages link to files outside docs/, as they must to work as plain Markdown. This brings those in."""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parent.parent
PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")


def _place(path: str) -> str:
    """Where a file of the repository is in the site."""
    return PAGES.get(path) or (path.removeprefix("docs/") if path.startswith("docs/") else f"source/{path}.md")


def _target(page: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def on_files(files: Any, config: Any) -> None:
    pages = [*PAGES, *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    for page, place in PAGES.items():
        files.append(File.generated(config, place, content=(ROOT / page).read_text("utf-8")))
    linked = {_target(page, link) for page in pages for link in LINK.findall((ROOT / page).read_text("utf-8"))}
    for path in sorted(linked):
        if _place(path).startswith("source/") and (ROOT / path).is_file():
            listing = f"# {path}\n\n````{Path(path).suffix[1:]}\n{(ROOT / path).read_text('utf-8')}````\n"
            files.append(File.generated(config, _place(path), content=listing, inclusion=InclusionLevel.NOT_IN_NAV))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    place = page.file.src_uri
    if place.startswith("source/"):
        return markdown
    source = next((name for name in PAGES if PAGES[name] == place), f"docs/{place}")
    folder = posixpath.dirname(place) or "."
    return LINK.sub(lambda link: f"]({posixpath.relpath(_place(_target(source, link[1])), folder)}", markdown)
