import random
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from scipy.stats import binomtest

from consensus.report import Facts, Heading, Page, Plot, Series, Table, Transcript, mean, rate

pytestmark = pytest.mark.images

MARKUP = '</pre><script>alert(1)</script><div class="archive">$\\bad$ &amp;'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_text_stays_text_in_every_block():
    blocks = [
        MARKUP,
        Heading(MARKUP),
        Facts({MARKUP: MARKUP}),
        Table([MARKUP], [[MARKUP]], MARKUP),
        Transcript(MARKUP, MARKUP),
        Plot(MARKUP, [Series(MARKUP, [(MARKUP, 1)], "bar")], x=MARKUP),
    ]
    page = Parsed(Page(MARKUP, blocks).html())
    assert "script" not in page.tags
    assert page.texts.count(MARKUP) == 15  # A plot is drawn twice. Its legend and ticks are cut short.


def test_a_plot_repeats_exactly_and_labels_log_axes_plainly(tmp_path):
    plot = Plot("Regret", [Series("a", [(1, rate(0, 0)), (10, 0.1), (1000, rate(9, 10))])], log_x=True, log_y=True)
    plot.save(tmp_path / "plot.svg")
    plot.save(tmp_path / "plot.png")
    assert {"1,000", "0.2"} <= set(Parsed(plot.html()).texts)
    assert (tmp_path / "plot.svg").read_text("utf-8").partition("<svg")[2] in plot.html()
    assert replace(plot).html() == plot.html()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("hits", "n"), [(0, 1), (0, 25), (7, 25), (25, 25), (416, 1000)])
def test_a_rate_has_wilsons_interval(hits, n):
    found = rate(hits, n)
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(hits, n).proportion_ci(method="wilson")))


@pytest.mark.parametrize("n", [40, 2500])
def test_a_means_interval_covers_the_truth_about_95_times_in_100(n):
    rng = random.Random(0)
    intervals = [mean(rng.random() for _ in range(n)) for _ in range(200)]
    assert 180 <= sum(found.low <= 0.5 <= found.high for found in intervals) <= 198


def test_too_few_observations_give_no_interval():
    assert [str(found) for found in (rate(0, 0), mean([]), mean([3]), rate(1, 4))] == [
        "–",
        "–",
        "3",
        "25.0% [4.6, 69.9]",
    ]
