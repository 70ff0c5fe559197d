"""`Guard`, the options of a chat that reviews calls, and the memory of refusals that they share."""
