"""Replies that fit a request's schema."""


def fitting(schema, answer):
    """Data that fits the schema of any phase. A label is `answer` if it can be, whatever order a seat is shown."""
    if "enum" in schema:
        return answer if answer in schema["enum"] else min(schema["enum"], key=str)
    if schema.get("type") == "object":
        return {name: fitting(part, answer) for name, part in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [fitting(schema["items"], answer)] * schema.get("minItems", 0)
    return {"boolean": True, "string": "text"}.get(schema.get("type"), 1)
