"""What a liar cannot do with a digest, in councils larger and wordier than the simulator's."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from consensus.machine import Digest, Tally, quote, quoted_size
from consensus.machine.events import Call, Voted

seeded = settings(max_examples=40, derandomize=True, deadline=None)
words = st.text("aé<\n\u2028\x85\ud800", max_size=4)
ballots = st.lists(st.tuples(st.integers(0, 19), words, st.sampled_from([1, 400])), min_size=15, max_size=40)


def tally_of(said, order, round=1):
    tally = Tally([f"s{place}" for place in range(len(said))], len(said), round)
    for place in order:
        key, reason, times = said[place]
        value = json.dumps(f"{key}é" + "x" * (994 + key % 8), ensure_ascii=False)
        tally.add(Voted(Call(f"s{place}", round, 1, "vote"), str(key), value, reason * times))
    return tally


@seeded
@given(ballots, st.randoms())
def test_it_is_small_true_and_the_same_in_any_order(said, rng):
    tally = tally_of(said, range(len(said)))
    digest, other = Digest(tally, 5), Digest(tally_of(said, rng.sample(range(len(said)), len(said))), 5)
    for seat in tally.seats[:3]:
        peers = digest.for_seat(seat)
        assert peers == other.for_seat(seat)
        assert sorted(peer.ballots for peer in peers) == sorted(tally.counts.values())[-12:]
        assert sum(len(peer.reasons) for peer in peers) <= 12
        assert all(0 < len(reason) <= 280 for peer in peers for reason in peer.reasons)
        whole = {ballot.value for ballot in tally.ballots.values()}
        shown = {json.loads(value) if len(value) <= 1000 else value[:1000] + "…" for value in whole}
        assert {peer.value for peer in peers} <= shown
        lines = [{"value": peer.value, "ballots": peer.ballots, "reasons": peer.reasons} for peer in peers]
        assert sum(quoted_size(line) + 1 for line in lines) <= digest.most_bytes()


def test_no_value_or_reason_has_the_best_place():
    """Which values are cut, their order and the reasons that are shown all change with the seed, round and seat."""
    said = [(place % 14, f"reason {place}", 1) for place in range(42)]

    def views(seeds, rounds, seats):
        tallies = [tally_of(said, range(42), round) for round in rounds]
        return [Digest(tally, seed).for_seat(f"s{n}") for seed in seeds for tally in tallies for n in seats]

    many = range(1, 13)
    for seen in (views(many, [1], [0]), views([0], many, [0])):
        assert len({peer.value for peers in seen for peer in peers}) == 14
    seen = views([0], [1], many)
    assert len({peers[0].value for peers in seen}) > 3
    assert len({reason for peers in seen for peer in peers for reason in peer.reasons}) == 36


@seeded
@given(words)
def test_quoted_text_stays_one_line_of_data(text):
    assert json.loads(quote(text)) == text
    assert len(quote(text).splitlines()) == 1
    assert "<" not in quote(text)
    assert quote(text).count("é") == text.count("é")
    assert quoted_size(text) == len(quote(text).encode(errors="replace"))
