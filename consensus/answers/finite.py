"""JSON has no infinity and no NaN. Python writes them all the same, and a strict parser then refuses the whole text."""

import math
from typing import Any


def finite(data: Any) -> Any:
    """JSON data in which an infinity is the text "Infinity" or "-Infinity", and NaN is null."""
    if isinstance(data, dict):
        return {name: finite(item) for name, item in data.items()}
    if isinstance(data, list | tuple):
        return [finite(item) for item in data]
    if not isinstance(data, float) or math.isfinite(data):
        return data
    if math.isnan(data):
        return None
    return "Infinity" if data > 0 else "-Infinity"
