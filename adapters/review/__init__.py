"""How a person's answers reach the journal: from a local page, or from a file. See docs/reference/learning.md."""
