import re

from matplotlib.figure import Figure

from consensus.report import Page, Plot, Series, rate


def drawn(plot):
    plot._draw(axes := Figure().add_subplot())
    return axes


def places(axes):
    """Where each series' first error bar is on the page."""
    return [bars.get_transform().transform(bars.get_segments()[0][0])[0] for bars in axes.collections]


def test_error_bars_at_one_x_are_drawn_apart_and_a_lone_one_stays():
    def series(x):
        return Series("s", [(x, rate(1, 2))])

    axes = drawn(Plot("t", [series(1), series(1), series(5)]))
    first, second, lone = places(axes)
    assert first + 3 < second
    assert abs(lone - axes.transData.transform((5, 0))[0]) < 1e-6
    assert axes.get_xlim()[0] < 1 < 5 < axes.get_xlim()[1]


def test_named_points_share_a_shape_and_a_legend_entry():
    lines = [Series(name, [(1, 0.5), (2, 0.6)], marks=["alone", "vote"]) for name in ("a", "b")]
    axes = drawn(Plot("t", lines))
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["a", "b", "alone", "vote"]
    assert [line.get_marker() for line in axes.lines if len(line.get_xdata()) == 1] == ["o", "s", "o", "s"]


def test_a_page_writes_each_plot_as_svg_and_pdf_under_a_safe_name(tmp_path):
    plots = [Plot(title, [Series("", [(1, 1)])]) for title in ("../A: b", "a b", "图")]
    Page("p", plots).save(tmp_path / "report.html", plots=tmp_path / "plots")
    files = {path.name: path.read_bytes() for path in (tmp_path / "plots").iterdir()}
    assert files.keys() == {f"{name}.{kind}" for name in ("a-b", "a-b_2", "plot") for kind in ("svg", "pdf")}
    assert files["a-b.pdf"].startswith(b"%PDF") and not re.search(rb"/Type3|CreationDate", files["a-b.pdf"])
    assert b"../A: b" in files["a-b.svg"]
