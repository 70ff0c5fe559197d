"""ECON: a coordinator and sealed executors, with a controller that can be trained. See docs/reference/econ.md."""

from consensus.protocols.econ.protocol import Econ

__all__ = ["Econ"]
