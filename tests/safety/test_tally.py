"""The count that every rule rests on, against a naive one, after every arrival."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from consensus.machine import Tally
from consensus.machine.events import Call, Voted


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=7), st.randoms())
def test_it_agrees_with_a_recount(said, rng):
    seats, quorum = [f"s{place}" for place in range(len(said))], len(said) // 2 + 1
    tally, heard = Tally(seats, quorum), {}
    for place in rng.sample(range(len(said)), len(said)):
        key = heard[place] = said[place]
        tally.add(Voted(Call(seats[place], 1, 1), key, key)) if key else tally.abstain(seats[place])
        counts = Counter(filter(None, heard.values()))
        top, second, *_ = *sorted(counts.values(), reverse=True), 0, 0
        assert (tally.counts, tally.top, tally.second) == (counts, top, second)
        assert (tally.round, tally.pending) == (1, len(said) - len(heard))
        assert tally.winner == next((key for key in counts if counts[key] >= quorum), None)
        first_unheard = min({*range(len(said) + 1)} - heard.keys())
        assert [ballot.key for ballot in tally.in_turn()] == list(filter(None, said[:first_unheard]))
