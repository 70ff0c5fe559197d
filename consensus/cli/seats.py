"""The seats that a command's flags name, as a run that can be resumed records them."""

from typing import Any

from consensus.adapters.config.seats import SeatConfig
from consensus.cli.flags import SeatFlags
from consensus.replies import redacted

_HOW_IT_IS_REACHED = {"base_url", "api_key_env", "concurrency", "extra_headers", "extra_query", "header_env"}
_MAY_HOLD_SECRETS = {"extra_body", "settings"}


def names_seats(flags: SeatFlags) -> bool:
    """Whether the flags ask for real seats rather than scripted ones."""
    return bool(flags.config or flags.model or flags.base_url or flags.local_model)


def seat_settings(flags: SeatFlags) -> list[dict[str, Any]]:
    """The seats, for an experiment's settings. Where a server is, and how it is reached, may change on a resume."""
    return [_described(seat) for seat in flags.parsed().seat_list()]


def _described(seat: SeatConfig) -> dict[str, Any]:
    described = seat.model_dump(exclude=_HOW_IT_IS_REACHED | _MAY_HOLD_SECRETS, exclude_defaults=True)
    if seat.extra_body:
        described["extra_body"] = redacted(str(seat.extra_body))
    settings = {name: value for name, value in (seat.settings or {}).items() if name != "extra_headers"}
    if settings:
        described["settings"] = redacted(str(settings))
    return described
