"""Fitting a profile. Labelled rounds come from a `survey` of examples, or `from_journal`, and go to `fit`."""
