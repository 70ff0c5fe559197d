"""The review page and the report in real Chromium, by keyboard."""

import base64

from playwright.sync_api import expect

from consensus import Choice, Council, Labels, Reply
from support.cli import run
from support.journals import TOPICS, decide_as_told, decide_invoice, decide_tickets, reviewing, sorters

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
MARKUP = '<img src=x onerror="document.title=`owned`"></pre><script>document.title="owned"</script>'


def values(journal):
    return {id: (label.value, label.chosen) for id, label in Labels(journal).items()}


def test_labels_and_fields_are_reviewed_by_keyboard_and_a_reload_loses_nothing(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    decide_as_told(journal, Choice(TOPICS), {"easy": ["login"] * 3, "t1": TOPICS, "t2": TOPICS, "t3": TOPICS})
    decide_invoice(journal)

    def press(key, then, where="#id"):
        page.keyboard.press(key)
        expect(page.locator(where)).to_contain_text(then)

    with reviewing(journal) as server:
        page.goto(server.url)
        expect(page.locator("#question")).to_have_text("What of t1?")
        expect(page.locator(".offer").nth(1)).to_contain_text("shipping1 seatbobbob saw it in t1")
        press("1", "t2")
        press("u", "t1")
        assert values(journal) == {}
        press("2", "t2")
        page.reload()
        expect(page.locator("#progress")).to_have_text("1 of 4 labelled · 3 undecided left")
        page.keyboard.type("tsupport")
        press("Enter", "must be one of", "#problem")
        page.keyboard.press("Control+a")
        page.keyboard.type("LOGIN")
        press("Enter", "t3")
        press("s", "total (field 1 of 2)", "#asked")
        assert sorted(page.locator("#offers .value").all_inner_texts()) == ["10", "12.5", "15"]
        page.keyboard.type("t99.5")
        press("Enter", "lines.0.count", "#asked")
        page.reload()
        expect(page.locator("#around")).to_contain_text('"sku": "A"')
    with reviewing(journal) as server:  # Nor does a restart.
        page.goto(server.url)
        expect(page.locator("#id")).to_have_text("t3")
        press("1", "lines.0.count", "#asked")
        assert page.locator("#offers kbd").all_inner_texts() == ["A", "B", "C"]  # Since the answers are digits.
        count = int(page.locator("#offers .value").nth(2).inner_text())
        press("c", "Nothing is left", "#end:visible")
    invoice = {"vendor": "Acme", "total": 99.5, "lines": [{"sku": "A", "count": count}, {"sku": "B", "count": 1}]}
    given = {"t1": "shipping", "t2": "login", "t3": "billing", "inv": invoice}
    assert values(journal) == {id: (value, "contested") for id, value in given.items()}


def test_a_sample_shows_ballots_only_afterwards_and_text_stays_text(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    (tmp_path / "scan.png").write_bytes(base64.b64decode(PIXEL))
    council = Council({MARKUP: lambda request: Reply(MARKUP, MARKUP + " secret")}, answer=str, journal=journal)
    assert council.decide_sync(MARKUP, source=tmp_path / "scan.png", id=MARKUP).value == MARKUP
    with reviewing(journal, sample=5, documents=tmp_path) as server:
        page.goto(server.url)
        expect(page.locator("#question pre")).to_have_text(MARKUP)
        expect(page.locator("#question img")).to_have_js_property("naturalWidth", 1)
        assert "secret" not in page.content()
        page.keyboard.type("sure\n")
        expect(page.locator("#last")).to_contain_text(MARKUP + " secret")
        assert page.title() == "Review" and page.locator("img").count() == page.locator("script").count() == 1
    assert values(journal) == {MARKUP: ("sure", "random")}


def test_the_reports_search(browser_page, tmp_path):
    decide_tickets(sorters(tmp_path / "j.db"), range(40))
    run("report", tmp_path / "j.db")
    page = browser_page
    page.goto((tmp_path / "j.html").as_uri())
    expect(page.locator("output")).to_have_text("25 shown.")
    page.click(".more")
    expect(page.locator("output")).to_have_text("40 found.")
    for words, found in (("id:3", 1), ("TICKET expert", 40), ("<b>nothing", 0), ("ticket id:17", 1)):
        page.fill("input", words)
        page.keyboard.press("Enter")
        expect(page.locator("output")).to_have_text(f"{found} found." if found < 25 else "25 shown.")
    page.click(".found summary")
    expect(page.locator(".found pre")).to_contain_text("Ticket 17")
