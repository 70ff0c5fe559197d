"""The review of one call that is about to run: allow it, deny it, or leave it to a person."""
