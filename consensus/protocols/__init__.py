"""A folder for each built-in protocol, and the manual's name for their base."""

from consensus.protocol import Protocol

__all__ = ["Protocol"]
