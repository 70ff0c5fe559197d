"""The options of a chat that reviews calls, and its memory of refusals."""
