"""Prose that a quorum approves. See docs/reference/text.md."""

from consensus.protocols.text.protocol import Text

__all__ = ["Text"]
