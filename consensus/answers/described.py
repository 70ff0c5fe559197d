"""An answer type as a reader describes it for the journal, named in a few words."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any


def kind_of(setup: Mapping[str, Any], *, is_schema: bool = False) -> str:
    """The answer type in a few words. The options of one question are no part of it."""
    described = setup["answer"]
    kind = None if is_schema else plain_kind(described)
    if kind is None:
        digest = sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()
        kind = f"schema {digest[:12]}"
    if setup["agree_on"] is None:
        return kind
    return f"{kind}, agreeing on {', '.join(_listed(setup['agree_on']))}"


def plain_kind(described: Mapping[str, Any]) -> str | None:
    name = described.get("type")
    words = described.keys() - {"type"}
    if words == {"enum"}:
        return "choice"
    if words == {"ranking", "texts"}:
        return "ranking"
    if name in ("integer", "number") and words <= {"minimum", "maximum", "step"}:
        return str(name)
    if name == "boolean" and not words:
        return "bool"
    if name == "string" and not words:
        return "string"
    return None


def _listed(agree_on: str | Sequence[str]) -> list[str]:
    return [agree_on] if isinstance(agree_on, str) else sorted(agree_on)
