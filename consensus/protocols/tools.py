"""A council in the place of a chat model. See docs/reference/tool-calls.md.

These are the manual's names for `council/chat/`, so this file stands above the council, and holds no protocol.
"""

from consensus.council.chat.chat import Chat
from consensus.council.chat.parameters import ParameterError
from consensus.council.chat.turn import NoConsensus, Turn, summary
from consensus.protocols.tool_calls.readers import ToolCall

__all__ = ["Chat", "NoConsensus", "ParameterError", "ToolCall", "Turn", "summary"]
