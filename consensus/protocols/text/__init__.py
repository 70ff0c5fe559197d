"""Prose that a quorum approves. See docs/text.md."""
