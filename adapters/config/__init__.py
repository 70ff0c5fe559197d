"""A council described in a TOML file."""

from consensus.adapters.config.file import load_council

__all__ = ["load_council"]
