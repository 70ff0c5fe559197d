"""Putting options in order. See docs/reference/ranking.md."""

from consensus.protocols.ranking.protocol import Ranking

__all__ = ["Ranking"]
