"""Fitting a profile, from labelled questions or from a journal."""
