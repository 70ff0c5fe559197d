"""What stored sealed ballots and people's labels can teach. See docs/reference/learning.md."""
