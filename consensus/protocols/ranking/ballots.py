"""A ranking as a ballot: a list of places from the best down. A place is a name, or a list of names that tie."""

from collections.abc import Sequence

Order = Sequence[str | Sequence[str]]


def names_at(place: str | Sequence[str]) -> Sequence[str]:
    return [place] if isinstance(place, str) else place


def places_of(order: Order, options: Sequence[str]) -> dict[str, int]:
    """Each option's place, from 0. Those that `order` leaves out share the place after its last."""
    places = dict.fromkeys(options, len(order))
    for number, place in enumerate(order):
        places.update(dict.fromkeys(names_at(place), number))
    return places
