"""What a reference points to. It must lie in the same document, since nothing is ever fetched."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

MAX_URI_CHARS = 2000

_STANDARD_HOSTS = ("json-schema.org", "spec.openapis.org")
# The schemas of schemas, of which jsonschema-rs has its own copies.
_METASCHEMAS = (
    "https://json-schema.org/draft/2020-12/schema",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-07/schema",
    "http://json-schema.org/draft-06/schema",
    "http://json-schema.org/draft-04/schema",
)


class References:
    def __init__(self, root: dict[str, Any], inner_schemas: Callable[[dict[str, Any]], Iterable[Any]]) -> None:
        self._root = root
        self._bases: dict[int, str] = {}  # By the identity of a part.
        self._named: dict[tuple[str, str], Any] = {("", ""): root}  # By address and anchor.
        self._dynamic_anchors = Counter[str]()
        _check_dialect(root.get("$schema"))
        waiting: list[tuple[Any, str]] = [(root, "")]
        for part, base in waiting:
            if isinstance(part, dict):
                own = self._bases[id(part)] = self._noted(part, base)
                waiting += [(inner, own) for inner in inner_schemas(part)]

    def _noted(self, part: dict[str, Any], base: str) -> str:
        """Notes the names that `part` gives itself, and returns the address that it lies at."""
        if isinstance(part.get("$id"), str):
            base, anchor = _joined(base, part["$id"])
            self._named.setdefault((base, anchor), part)
        for word in ("$anchor", "$dynamicAnchor"):
            if isinstance(part.get(word), str):
                self._named.setdefault((base, part[word]), part)
        if isinstance(part.get("$dynamicAnchor"), str):
            self._dynamic_anchors[part["$dynamicAnchor"]] += 1
        return base

    def is_to_a_metaschema(self, reference: str) -> bool:
        """As where a tool takes a schema for an argument."""
        address = reference.removesuffix("#")
        return address in _METASCHEMAS and (address, "") not in self._named

    def target(self, holder: dict[str, Any], reference: str, *, is_dynamic: bool) -> Any:
        base = self._bases.get(id(holder), self._bases[id(self._root)])
        address, fragment = _joined(base, reference)
        shown = repr(reference[:100])
        if is_dynamic and self._dynamic_anchors[fragment] > 1:
            raise ValueError(f"The JSON Schema's $dynamicRef {shown} has several targets. Use $ref.")
        if (address, "") not in self._named:
            raise ValueError(f"The JSON Schema refers to {shown}, which is never fetched. Move it into $defs.")
        found = self._named.get((address, fragment))
        if fragment.startswith("/"):
            found = _pointed_at(self._named[address, ""], fragment)
        if found is None and reference.startswith("#/"):  # Some generators give every part an $id, and mean the root.
            found = _pointed_at(self._root, fragment)
        if found is None:
            raise ValueError(f"The JSON Schema refers to {shown}, which it does not define.")
        return found


def _joined(base: str, reference: str) -> tuple[str, str]:
    address, _, fragment = reference.partition("#")
    address = urljoin(base, address) if address else base
    if len(address) > MAX_URI_CHARS:
        raise ValueError(f"The JSON Schema has an address of over {MAX_URI_CHARS:,} characters. Shorten it.")
    return address, unquote(fragment)


def _pointed_at(part: Any, pointer: str) -> Any:
    try:
        for step in pointer.split("/")[1:]:
            part = part[int(step) if isinstance(part, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError, TypeError):
        return None
    return part


def _check_dialect(dialect: object) -> None:
    if dialect and urlsplit(str(dialect)).hostname not in _STANDARD_HOSTS:
        raise ValueError(f"The JSON Schema's dialect {dialect!r:.100} is not a standard one. Leave out $schema.")
