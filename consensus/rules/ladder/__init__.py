"""Asking seat after seat until enough agree. See docs/learning.md."""

from consensus.rules.ladder.script import Ladder

__all__ = ["Ladder"]
