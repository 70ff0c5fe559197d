"""A schema's patterns, as far as every server can compile them. The reader still checks each in full.

Ollama 0.24 answers 500 to a pattern with no anchors, and crashes on look-around and on an escape such as `\\d`.
"""

import re
from collections.abc import Mapping
from typing import Any

_CLASS = r'\[[^\\"\[\]]++\]'
_ESCAPED_MARK = r"\\[.()\[\]{}|*+?]"
_RESPELLED = {r"\d": "[0-9]", "(?:": "("}
_OTHER = r'\((?!\?)|[^\\"\[(^$]'
_ELEMENT = re.compile("|".join([_CLASS, _ESCAPED_MARK, *map(re.escape, _RESPELLED), _OTHER]))


def with_plain_pattern(node: Mapping[str, Any]) -> dict[str, Any]:
    """One part of a schema, with its pattern respelled, or else without it."""
    if not isinstance(pattern := node.get("pattern"), str):
        return dict(node)
    rest = {word: part for word, part in node.items() if word != "pattern"}
    elements = _ELEMENT.findall(pattern[1:-1])
    if f"^{''.join(elements)}$" != pattern:
        return rest
    return rest | {"pattern": f"^{''.join(_RESPELLED.get(element, element) for element in elements)}$"}


def with_plain_patterns(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(with_plain_patterns, node))
    if not isinstance(node, Mapping):
        return node
    return {word: with_plain_patterns(part) for word, part in with_plain_pattern(node).items()}
