"""`consensus report`. `run` reads the past once, for the adviser and the `totals`, and `page` lays both out."""
