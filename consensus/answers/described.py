"""An answer type as a reader describes it for the journal, named in a few words."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any


def kind_of(setup: Mapping[str, Any], *, is_schema: bool = False) -> str:
    """The answer type in a few words. The options of one question are no part of it."""
    described, agree_on = setup["answer"], setup["agree_on"]
    kind = None if is_schema else plain_kind(described)
    kind = kind or "schema " + sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:12]
    return kind if agree_on is None else f"{kind}, agreeing on {', '.join(_listed(agree_on))}"


def plain_kind(described: Mapping[str, Any]) -> str | None:
    words, name = described.keys() - {"type"}, described.get("type")
    if words in ({"ranking", "texts"}, {"enum"}):
        return "choice" if "enum" in words else "ranking"
    if name in ("integer", "number") and words <= {"minimum", "maximum", "step"}:
        return str(name)
    return None if words else "bool" if name == "boolean" else "string" if name == "string" else None


def _listed(agree_on: str | Sequence[str]) -> list[str]:
    return [agree_on] if isinstance(agree_on, str) else sorted(agree_on)
