"""The review page: an editor of records, whose state is in the journal. See docs/reference/review.md."""
