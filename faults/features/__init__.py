"""What the simulator draws and checks for each built-in protocol and rule. Each joins it by being imported."""

from consensus.faults.features import (  # noqa: F401
    adaptive,
    calibrated,
    deliberation,
    econ,
    fields,
    guard,
    ladder,
    ranking,
    text,
    tool_calls,
)
