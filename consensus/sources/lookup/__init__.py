"""Where a text, a number or a day stands in a source. Each kind has an index, built when it is first needed."""
