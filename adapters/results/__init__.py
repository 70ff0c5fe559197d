"""A batch's results as a table, and the way back from a table that a person has edited."""
