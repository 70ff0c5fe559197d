"""A guard behind the hooks of coding agents. See docs/reference/hooks.md."""
