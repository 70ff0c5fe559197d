"""Sphinx builds the site from the repository's root, so that the links of the plain Markdown work unchanged."""

import re
import shutil
from pathlib import Path
from typing import Any

project = html_title = "agent-consensus"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "site"]
myst_heading_anchors = 4
html_theme = "furo"
html_static_path = html_css_files = ["site.css"]
smartquotes = False  # It would turn the two hyphens of a flag into a dash.
html_copy_source = html_show_copyright = html_use_index = False

PARTS = ["docs/guide/README", "docs/reference/README", "docs/results/README", "CHANGELOG", "CONTRIBUTING"]


def add_contents(app: Any, name: str, source: list[str]) -> None:
    """Each part's sidebar lists the pages that its README links to, so the Markdown needs no directive."""
    if name.endswith("README"):
        pages = PARTS if name == root_doc else dict.fromkeys(re.findall(r"\]\(([\w-]+)\.md\)", source[0]))
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", "", *pages, "```"])


def add_front_page(app: Any, error: Exception | None) -> None:
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app: Any) -> None:
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_front_page)
