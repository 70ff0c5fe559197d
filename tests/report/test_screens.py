"""A page in a real browser: on a phone and a desk, light and dark."""

import re

import pytest

from consensus.report import Page, Plot, Series, Table, rate

pytestmark = pytest.mark.images

NAMES = [f"prompt, version {number}" for number in range(12)]
LABELS = """() => [...document.querySelectorAll("svg text")].filter((text) => text.checkVisibility()).map((text) => {
    const { a, b } = text.getScreenCTM();
    const style = getComputedStyle(text);
    const pixels = parseFloat(style.fontSize) * Math.hypot(a, b);
    return { text: text.textContent, pixels, colour: style.fill, box: text.getBoundingClientRect().toJSON() };
})"""


def brightness(colour):
    return sum(map(int, re.findall(r"\d+", colour))) / (3 * 255)


def has_hint(scroller):
    return scroller.evaluate("(it) => getComputedStyle(it, '::before').visibility") == "visible"


def test_plots_and_tables_can_be_read_on_any_screen(tmp_path, browser_page):
    points = [(name, rate(30 - place, 40)) for place, name in enumerate(NAMES)]
    plot = Plot("Leaderboard", [Series(label, points, "scatter") for label in ("judges", "corrected")], percent=True)
    wide = Table(["seat", *NAMES], [["ann", *range(len(NAMES))]], "A long caption. " * 10)
    Page("p", [wide, Table(["seat"], [["bob"]]), plot]).save(tmp_path / "page.html")
    page = browser_page
    page.goto((tmp_path / "page.html").as_uri())

    for width, scheme in [(1280, "light"), (761, "dark"), (390, "light"), (390, "dark")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        paper = brightness(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        labels = page.evaluate(LABELS)
        assert (paper < 0.5) == (scheme == "dark")
        assert [label["text"] for label in labels if label["text"] in NAMES] == NAMES
        for label in labels:
            assert label["pixels"] >= 11
            assert abs(brightness(label["colour"]) - paper) > 0.7
            assert 0 <= label["box"]["left"] < label["box"]["right"] <= width
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    tops = [label["box"]["top"] for label in labels if label["text"] in NAMES]
    assert tops == sorted(set(tops))  # On a phone, the names run down the side.
    assert page.locator('svg [style*="fill: #ffffff"]').first.evaluate("(it) => getComputedStyle(it).fill") == "none"

    scrolling, fitting = page.locator(".wide").all()
    scrolling.evaluate("(it) => (it.scrollLeft = it.scrollWidth)")
    assert scrolling.evaluate("(it) => it.scrollLeft") > 0
    assert page.get_by_text("ann", exact=True).bounding_box()["x"] >= 0
    assert has_hint(scrolling) and not has_hint(fitting)
    caption = page.get_by_text("A long caption.").bounding_box()
    assert 0 <= caption["x"] < caption["x"] + caption["width"] <= 390
