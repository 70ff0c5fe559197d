import re

import pytest
from matplotlib.figure import Figure

from consensus.report import Page, Plot, Series, rate

pytestmark = pytest.mark.images


def drawn(plot):
    plot._draw(axes := Figure().add_subplot())
    return axes


@pytest.mark.parametrize("log_x", [False, True])
def test_only_error_bars_that_overlap_are_drawn_apart(log_x):
    shares = [(1, 50), (1, 55), (1, 99), (5, 50)]
    axes = drawn(Plot("t", [Series("s", [(x, rate(hits, 100))]) for x, hits in shares], log_x=log_x))
    first, second, clear, alone = (bars.get_segments()[0][0][0] for bars in axes.collections)
    assert 0.97 < first < 1 < second < 1.03
    assert (clear, alone) == (1, 5)


def test_named_points_share_a_shape_and_a_legend_entry():
    lines = [Series(name, [(1, 0.5), (2, 0.6)], marks=["alone", "vote"]) for name in ("a", "b")]
    axes = drawn(Plot("t", lines))
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["a", "b", "alone", "vote"]
    assert [line.get_marker() for line in axes.lines if len(line.get_xdata()) == 1] == ["o", "s", "o", "s"]


def test_a_page_writes_each_plot_as_svg_and_pdf_under_a_safe_name(tmp_path):
    plots = [Plot(title, [Series("", [(1, 1)])]) for title in ("../A: b", "a b", "图")]
    Page("p", plots).save(tmp_path / "report.html", plots=tmp_path / "plots")
    files = {path.name: path.read_bytes() for path in (tmp_path / "plots").glob("[!.]*")}
    assert files.keys() == {f"{name}.{kind}" for name in ("a-b", "a-b_2", "plot") for kind in ("svg", "pdf")}
    assert files["a-b.pdf"].startswith(b"%PDF") and not re.search(rb"/Type3|CreationDate", files["a-b.pdf"])
    assert b"../A: b" in files["a-b.svg"]


def test_points_of_named_categories_stand_side_by_side_and_clear_of_the_edges():
    axes = drawn(Plot("t", [Series(name, [("old", 0.4), ("new", 0.6)], "scatter") for name in ("a", "b")]))
    left, right = (line.get_xdata()[0] for line in axes.lines)
    assert -0.25 < left < -0.1 and right == -left
    assert axes.get_xlim() == (-0.5, 1.5)
