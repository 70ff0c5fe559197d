"""A council: its settings, one question's requests and replies, and batches."""

from consensus.council.council import Council

__all__ = ["Council"]
