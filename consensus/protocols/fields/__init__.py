"""Objects that are decided field by field. See docs/fields.md."""

from consensus.protocols.fields.protocol import Fields

__all__ = ["Fields"]
