"""Asking seat after seat until enough agree. See docs/reference/learning.md."""

from consensus.rules.ladder.script import Ladder

__all__ = ["Ladder"]
