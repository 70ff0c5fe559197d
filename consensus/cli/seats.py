"""The seats that a command's flags name, as a run that can be resumed records them."""

from typing import Any

from consensus.cli.flags import SeatFlags
from consensus.replies import redacted


def names_seats(flags: SeatFlags) -> bool:
    """Whether the flags ask for real seats rather than scripted ones."""
    return bool(flags.config or flags.model or flags.base_url or flags.local_model)


def seat_settings(flags: SeatFlags) -> list[dict[str, Any]]:
    """The seats, for an experiment's settings. Where a server is, and how it is reached, may change on a resume."""
    hidden = {
        "base_url",
        "api_key_env",
        "concurrency",
        "extra_body",
        "extra_headers",
        "extra_query",
        "header_env",
        "settings",
    }
    described = []
    for seat in flags.parsed().seat_list():
        settings = {name: value for name, value in (seat.settings or {}).items() if name != "extra_headers"}
        free = {"extra_body": seat.extra_body, "settings": settings}
        extra = {name: redacted(str(given)) for name, given in free.items() if given}
        described.append(seat.model_dump(exclude=hidden, exclude_defaults=True) | extra)
    return described
