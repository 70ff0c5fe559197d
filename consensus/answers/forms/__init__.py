"""An answer type taken apart, so that each place in it can be read and checked alone."""
