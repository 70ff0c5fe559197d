"""`Veto`: the seats whose consent a council needs."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from consensus.machine.settings import Consent


@dataclass(frozen=True)
class Veto:
    """Without the consent of `seats`, the answers in `on` are never decided. By default, no answer is.

    Up to `silent` of them may give no ballot. docs/reference/reviewed-turns.md has the details.
    """

    seats: Sequence[str]
    _: KW_ONLY
    on: Any = None
    silent: int = 0

    def __post_init__(self) -> None:
        seats: Any = [self.seats] if isinstance(self.seats, str) else self.seats
        if not isinstance(seats, Sequence | set | frozenset) or not seats or not all(type(s) is str for s in seats):
            raise ValueError(f'A veto takes the names of seats, as in Veto(["safety"]); got {self.seats!r:.80}.')
        object.__setattr__(self, "seats", tuple(dict.fromkeys(seats)))
        if type(self.silent) is not int or not 0 <= self.silent < len(self.seats):
            raise ValueError(
                f"One veto seat at least must consent, so silent must be from 0 to {len(self.seats) - 1}; "
                f"got {self.silent!r}."
            )
        if not self.answers:
            raise ValueError("on lists no answer, so the veto would guard nothing. Leave it out to guard every answer.")

    @property
    def answers(self) -> list[Any]:
        """`on` as a list."""
        return list(self.on) if isinstance(self.on, list | tuple | set | frozenset) else [self.on]


def consent_for(veto: Veto, voters: Sequence[str], key_of: Callable[[Any], str] | None = None) -> Consent:
    """The veto as the machine takes it. Until `key_of` can read `on`, every answer needs consent."""
    if unknown := [seat for seat in veto.seats if seat not in voters]:
        raise ValueError(f"The veto names {unknown[0]!r}, which is no seat with a vote. Use some of {[*voters][:20]}.")
    keys = None if veto.on is None or key_of is None else tuple(sorted(set(map(key_of, veto.answers))))
    return Consent(tuple(seat for seat in voters if seat in veto.seats), keys, veto.silent)
