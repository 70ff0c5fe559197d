"""The protocols of a chat turn: agreeing on tool calls, and approving them."""
