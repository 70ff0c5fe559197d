"""A council described in a TOML file."""

from consensus.adapters.config.file import load_chat, load_council, load_guard

__all__ = ["load_chat", "load_council", "load_guard"]
