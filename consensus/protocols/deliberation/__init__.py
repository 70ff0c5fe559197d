"""Joint decisions when each seat knows only part. See docs/reference/deliberation.md."""

from consensus.protocols.deliberation.facts import Fact
from consensus.protocols.deliberation.ledger import Ledger
from consensus.protocols.deliberation.protocol import Deliberation

__all__ = ["Deliberation", "Fact", "Ledger"]
