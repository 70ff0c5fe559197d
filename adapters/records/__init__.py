"""A decision and the work that people have done on it. The review page and the results files both build on this."""
