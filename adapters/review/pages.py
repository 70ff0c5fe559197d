"""The page's HTML, from templates that escape all that they are given."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from consensus.adapters.records.wording import value_in_words
from consensus.adapters.review.record_view import signature
from consensus.explain import count, printable, printable_lines

_PACKAGE = "consensus.adapters.review"

_templates = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "count": count,
    "line": printable,
    "lines": printable_lines,
    "signature": signature,
    "words": value_in_words,
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def scripts() -> dict[str, bytes]:
    """The page's modules, by name."""
    found = files(_PACKAGE).joinpath("scripts").iterdir()
    return {script.name.removesuffix(".js"): script.read_bytes() for script in found if script.name.endswith(".js")}
