"""The pure machine: no clock, no I/O, no global randomness, and only the standard library.

`tally` counts, `round` hears seats, `vote` is the protocol, and `machine` runs a protocol on events.
"""
