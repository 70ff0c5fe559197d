"""How an executor samples in one pass, which is the action that a controller picks for it."""

TEMPERATURES = (0.1, 2.0)
TOP_PS = (0.1, 0.9)
LEAST_CHANGE = 0.08

Action = list[float] | None  # Temperature and top-p; with none, a seat samples as it was set up to.


def checked(action: object) -> Action:
    """What a controller gave, if that is an action within the limits."""
    match action:
        case [int() | float() as temperature, int() | float() as top_p]:
            if TEMPERATURES[0] <= temperature <= TEMPERATURES[1] and TOP_PS[0] <= top_p <= TOP_PS[1]:
                return [round(float(temperature), 3), round(float(top_p), 3)]
    return None


def barely_changed(before: list[Action], after: list[Action]) -> bool:
    """Whether a controller would have every executor sample much as it just did."""
    for old, new in zip(before, after, strict=True):
        if old is None or new is None:
            return False
        if abs(old[0] - new[0]) >= LEAST_CHANGE or abs(old[1] - new[1]) >= LEAST_CHANGE:
            return False
    return True
