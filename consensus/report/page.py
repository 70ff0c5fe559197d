"""A page and its blocks. Every block escapes the text that it is given, so a caller never writes markup."""

import json
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

from consensus.explain import cut_short
from consensus.output import write_file
from consensus.paths import PathName
from consensus.report.intervals import Interval, number
from consensus.report.plots import Plot, save_all

MAX_TRANSCRIPT_CHARS = 50_000
_PROSE_CHARS = 18  # A column with longer text is not squeezed to the width of one word.

# Even if some text were to slip through unescaped, it could neither run nor fetch anything.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Block(Protocol):
    def html(self) -> str: ...


@dataclass(frozen=True)
class Heading:
    text: str

    def html(self) -> str:
        return f"<h2>{escape(self.text)}</h2>"


@dataclass(frozen=True)
class Meter:
    """A table cell that shows a share of 1 as a bar. It needs no plotting library."""

    share: float


@dataclass(frozen=True)
class Table:
    """A cell is text, a number, an `Interval`, a `Meter`, or `None` for a blank."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""

    def html(self) -> str:
        styles = [_style_of([row[place] for row in self.rows]) for place in range(len(self.columns))]

        def line(tag: str, cells: Sequence[Any]) -> str:
            html = ""
            for cell, style in zip(cells, styles, strict=True):
                opening = f'<{tag} class="{style}">' if style else f"<{tag}>"
                html += f"{opening}{_cell(cell)}</{tag}>"
            return f"<tr>{html}</tr>\n"

        caption = f"<figcaption>{escape(self.caption)}</figcaption>" if self.caption else ""
        head = line("th", self.columns)
        body = "".join(line("td", row) for row in self.rows)
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        # The caption stands outside the part that scrolls, so that it wraps to the screen.
        return f'<figure><div class="wide">{table}</div>{caption}</figure>'


@dataclass(frozen=True)
class Facts:
    """Names and values, such as settings. With `headline`, they are shown large and side by side."""

    facts: Mapping[str, Any]
    headline: bool = False

    def html(self) -> str:
        items = "".join(f"<div><dt>{escape(name)}</dt><dd>{_cell(v)}</dd></div>" for name, v in self.facts.items())
        return f'<dl class="{"headline" if self.headline else "facts"}">{items}</dl>'


@dataclass(frozen=True)
class Transcript:
    """Plain text, folded under its title."""

    title: str
    text: str

    def shown(self) -> str:
        return cut_short(self.text, MAX_TRANSCRIPT_CHARS)

    def html(self) -> str:
        return f"<details><summary>{escape(self.title)}</summary><pre>{escape(self.shown())}</pre></details>"


@dataclass(frozen=True)
class Page:
    """A block that is a string is a paragraph."""

    title: str
    blocks: Sequence[Block | str] = field(default_factory=list)

    def html(self) -> str:
        style = _asset("page.css")
        body = "\n".join(f"<p>{escape(b)}</p>" if isinstance(b, str) else b.html() for b in self.blocks)
        policy = _POLICY
        script = ""
        if '<div class="archive">' in body:
            code = _asset("archive.js")
            policy += f"; {only_script(code)}"
            script = f"<script>{code}</script>"
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{escape(self.title)}</title>\n<style>\n{style}</style></head>\n"
            f"<body><h1>{escape(self.title)}</h1>\n{body}\n{script}</body></html>\n"
        )

    def save(self, path: PathName, *, plots: Path | None = None, made_from: Collection[PathName] = ()) -> None:
        """With `plots`, each plot is also written to that folder as SVG and PDF, and named after its title."""
        write_file(path, self.html().encode(errors="replace"), made_from)
        if plots is not None:
            save_all([block for block in self.blocks if isinstance(block, Plot)], plots, made_from)


def only_script(code: str) -> str:
    """The part of a content security policy that lets this script run, and no other."""
    digest = b64encode(sha256(code.encode()).digest()).decode()
    return f"script-src 'sha256-{digest}'"


def _asset(name: str) -> str:
    return files("consensus.report").joinpath(name).read_text("utf-8")


def cell_text(value: Any) -> str:
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return number(value)
        case list() | tuple():
            return ", ".join(map(cell_text, value))
        case dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _cell(value: Any) -> str:
    if isinstance(value, Interval):
        estimate, bounds = value.parts()
        return f"{estimate} <small>{bounds}</small>"
    if isinstance(value, Meter):
        return f'<span class="meter"><span style="width:{value.share:.1%}"></span></span>'
    return escape(cell_text(value))


def _style_of(column: Sequence[Any]) -> str:
    if any(map(_is_number, column)):
        return "number"
    if any(not isinstance(cell, Meter) and len(cell_text(cell)) > _PROSE_CHARS for cell in column):
        return "prose"
    return ""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Interval) and not isinstance(value, bool)
