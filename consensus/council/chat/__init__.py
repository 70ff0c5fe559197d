"""A council in the place of a chat model."""
