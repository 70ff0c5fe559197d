"""A council in the place of a chat model. See docs/reference/tool-calls.md."""

from consensus.protocols.tools.chat import Chat
from consensus.protocols.tools.parameters import ParameterError
from consensus.protocols.tools.readers import ToolCall
from consensus.protocols.tools.turn import NoConsensus, Turn, summary

__all__ = ["Chat", "NoConsensus", "ParameterError", "ToolCall", "Turn", "summary"]
