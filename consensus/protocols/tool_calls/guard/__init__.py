"""Reviewed tool calls: one proposes, and the council approves. See docs/reference/reviewed-turns.md."""
