"""Objects that are decided field by field. See docs/reference/fields.md."""

from consensus.protocols.fields.protocol import Fields

__all__ = ["Fields"]
