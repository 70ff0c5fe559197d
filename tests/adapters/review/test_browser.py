"""The review page and the report in real Chromium. `visit` stops the page's clock, and `pause` moves it."""

import base64
import re

import openpyxl
from playwright.sync_api import expect

from consensus import Choice, Council, Guard, Labels, Ranking, Reply
from consensus.protocols.tools import ToolCall
from support.cli import run
from support.documents import pdf
from support.journals import decide_as_told, decide_tickets, reviewing, sorters
from support.review import BILL, BOLT, NUT, TOTALS, decide_bill, values_in

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
MARKUP = '<img src=x onerror="document.title=`owned`"></div></textarea><script>document.title="owned"</script>'
TEAMS = ["billing", "shipping", "security"]


def visit(page, url):
    page.clock.install(time=0)
    page.clock.pause_at(1)
    page.goto(url)
    return page


def pause(page, seconds=1):
    page.clock.run_for(1000 * seconds)


def shows(page, where, text):
    expect(page.locator(where)).to_contain_text(text)


def press(page, key, then, where="#name"):
    page.keyboard.press(key)
    shows(page, where, then)


def start(page, url, first):
    shows(visit(page, url), "#list", first)
    press(page, "Enter", first)


def cell(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def test_two_people_on_one_ticket(browser_page, tmp_path):
    journal, ann, bob = tmp_path / "j.db", browser_page, browser_page.context.browser.new_page()
    decide_as_told(journal, Choice(TEAMS), dict.fromkeys(["t1", "t2", "t3"], TEAMS))
    with reviewing(journal) as server:
        start(ann, server.url, "t1")
        shows(ann, ".offers", "bob saw it in t1")
        shows(visit(bob, f"{server.url}#record=t1"), "#notice", "Somebody else")
        press(ann, "1", "t2")

        # He reads on, and his key is for the ticket that he read.
        pause(bob, 4)
        shows(bob, "#notice", "Ada has set “The answer” to “billing”")
        press(bob, "2", "Not stored, since Ada has set", "#problem")
        expect(cell(bob, "The answer")).to_have_value("shipping")
        bob.keyboard.press("Escape")
        bob.keyboard.press("u")
        pause(bob)
        shows(bob, "#name", "t1")
        assert values_in(journal) == {"t1": "billing"}

        # A word with the keys S, U and T in it is only typed. It outlasts a refusal and a reload.
        ann.keyboard.type("security")
        pause(ann, 4)
        Labels(journal).add("t2", "shipping", by="Cy")
        press(ann, "Enter", "Cy has set", "#problem")
        ann.reload()
        expect(cell(ann, "The answer")).to_have_value("security")
        press(ann, "Enter", "t3")
        assert values_in(journal) == {"t1": "billing", "t2": "security"}

        ann.keyboard.press("u")
        pause(ann)
        shows(ann, "#name", "t2")
        assert values_in(journal) == {"t1": "billing", "t2": "shipping"}
        ann.keyboard.press("s")
        pause(ann)
        shows(ann, "#name", "t3")
        ann.keyboard.type("tsupport")
        press(ann, "Enter", "must be one of", "#problem")
        ann.keyboard.press("Escape")
        press(ann, "3", "Nothing needs a person", "#list")


def test_no_word_is_taken_for_keys_and_none_lands_in_another_place(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    decide_bill(journal, "bill", [total | {"vendor": name} for total, name in zip(TOTALS, "XYZ", strict=True)])
    decide_as_told(journal, str, dict.fromkeys(["one", "two"], ("Oslo", "Rome", "Bern")))
    decide_as_told(journal, Choice(TEAMS), {"close": ["billing", "billing", "shipping"]})
    with reviewing(journal) as server:
        shows(visit(page, f"{server.url}#record=bill"), "#name", "bill")
        Labels(journal).add("bill", BILL, by="Cy")
        page.keyboard.type("used tools")
        press(page, "Enter", "Not stored, since Cy", "#problem")
        page.keyboard.type("213.50\n")
        expect(page.locator(".checked", has=cell(page, "Total"))).to_contain_text("213.50")
        cell(page, "Vendor").focus()
        cell(page, "Note").focus()
        press(page, "PageDown", "not yet stored", "#problem")
        assert values_in(journal) == {"bill": BILL | {"total": "213.50"}}
        press(page, "Enter", "used tools", ".cell.checked >> nth=0")
        press(page, "PageDown", "one")

        for key in "12 Mill Lane":  # However slowly it is typed.
            page.keyboard.type(key)
            pause(page)
        press(page, "Enter", "two")
        page.keyboard.press("2")
        page.keyboard.press("Backspace")
        pause(page)
        page.keyboard.press("Escape")
        chosen = page.inner_text("[data-key='3'] .value")
        page.keyboard.press("3")
        press(page, "Enter", "close")
        page.keyboard.press("Enter")  # Too soon to be meant for this one.
        press(page, "PageDown", "the end", "#notice")
    assert list(values_in(journal).items())[1:] == [("one", "12 Mill Lane"), ("two", chosen)]


def test_an_invoice_is_corrected_in_every_way_beside_its_pages(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    text = "Elm for Larch, 14 March 2026\n2 nut\n5 bolt\n1 saw\nNet 8.75\nTotal 10.50"
    (tmp_path / "elm.pdf").write_bytes(pdf("Cover", text))
    decide_bill(journal, "first", TOTALS, source=tmp_path / "elm.pdf")
    decide_bill(journal, "second", [total | {"due": ...} for total in TOTALS], source=f"🧾 {text}")
    with reviewing(journal) as server:
        start(page, server.url, "elm.pdf")
        expect(cell(page, "Total")).to_be_focused()
        expect(page.locator("[data-page='1'] .box")).to_have_count(2)
        expect(page.locator(".box.first")).to_be_in_viewport()
        width = page.locator(".picture img").last.bounding_box()["width"]
        page.get_by_label("Zoom in").dispatch_event("click")
        assert page.locator(".picture img").last.bounding_box()["width"] > 1.4 * width
        assert not re.search(r'[{}"]|lines\.\d|[0-9a-f]{16}', page.inner_text("body"))

        page.keyboard.type("12abc")
        press(page, "Enter", "“Total” must be a number, and “12abc” is not", "#problem")
        pause(page)
        page.keyboard.press("Escape")
        page.keyboard.type("213.50")
        expect(cell(page, "Total")).to_have_value("213.50")
        assert not values_in(journal)
        press(page, "Enter", "Labelled", ".standing")
        page.keyboard.press("Tab")
        expect(cell(page, "Vendor")).to_be_focused()
        page.keyboard.type("Elm\n")
        for _ in range(2):
            page.keyboard.press("ArrowDown")
        for _ in range(7):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(cell(page, "Lines, row 3, item")).to_be_focused()
        page.keyboard.type("saw\n1\n")
        page.keyboard.press("PageDown")

        shows(page, "#name", "second")
        expect(cell(page, "Due")).to_be_focused()
        page.keyboard.type("14 March 2026\n")
        expect(page.locator("mark")).to_have_text(["8.75", "10.50"])
        page.keyboard.type("chf 3,081.48\n")
        press(page, "Enter", "Nothing needs a person", "#list")
        with page.expect_download() as download:
            page.get_by_role("button", name="Workbook").dispatch_event("click")
        download.value.save_as(tmp_path / "results.xlsx")
    corrected = {"vendor": "Elm", "total": "213.50", "lines": [NUT, BOLT, {"item": "saw", "quantity": 1}]}
    assert values_in(journal) == {"first": BILL | corrected, "second": BILL | {"total": "3081.48"}}
    header, *rows = openpyxl.load_workbook(tmp_path / "results.xlsx")["results"].values
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    checked = ["vendor; total; lines.2.item; lines.2.quantity", "due; total"]
    assert [(row["value.total"], row["checked"]) for row in rows] == list(zip([213.5, 3081.48], checked, strict=True))


def test_a_form_is_finished_with_the_mouse(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    decide_bill(journal, "bill", TOTALS)
    with reviewing(journal) as server:
        page.goto(server.url)
        page.get_by_role("link", name="bill").click()
        cell(page, "Vendor").fill("Elm")
        page.get_by_role("button", name="8.75").click()
        shows(page, ".standing", "Labelled")
        page.get_by_label("Remove Lines, row 1").click()
        expect(page.locator(".row")).to_have_count(1)
        page.get_by_role("button", name="Next record").click()
        shows(page, "#list", "Nothing needs a person")
    assert values_in(journal) == {"bill": BILL | {"vendor": "Elm", "total": "8.75", "lines": [BOLT]}}


def test_a_pair_and_an_ask_on_a_narrow_dark_screen(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    seats = {"fickle": lambda request: Reply("A", "It came first."), "firm": lambda request: ["new", "old"]}
    texts = {"old": "No. " * 200, "new": "Yes, and here is how."}
    Council(seats, answer=Ranking(top=1), journal=journal).decide_sync("Which helps more?", options=texts)
    guard = Guard([lambda request: "approve", lambda request: Reply("reject", "No WHERE.")], journal=journal)
    ask = guard.review_sync(ToolCall("sql", {"query": "DELETE FROM users"}), messages="Tidy up.")
    with reviewing(journal) as server:
        start(page, server.url, "sql: DELETE FROM users")
        page.keyboard.type("yes\n")
        page.keyboard.press("Escape")
        pause(page)
        page.keyboard.press("2")
        press(page, "Enter", "Which helps more?")
        pause(page)
        old, new = (one.bounding_box() for one in page.locator(".candidates article").all())
        assert old["y"] == new["y"] and old["x"] < new["x"]
        shows(page, ".candidates", texts["new"])
        fickle, firm = (row.locator("b").all_inner_texts() for row in page.locator(".orders tbody tr").all())
        assert (sorted(fickle), firm) == (["new", "old"], ["new", "new"])
        assert [
            re.search(r"A was (\w+)", text)[1] for text in page.locator(".orders td").all_inner_texts()[:2]
        ] == fickle
        page.set_viewport_size({"width": 390, "height": 700})
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 30)")
        assert page.locator("html").evaluate("html => html.scrollWidth") == 390
        press(page, "3", "tie", "#last")
    assert list(values_in(journal).values()) == ["tie"]
    assert guard.settle(ask.id, allow=False, by="Bea").by == "Ada"


def test_a_sample_shows_ballots_only_afterwards_and_text_stays_text(browser_page, tmp_path):
    page, journal = browser_page, tmp_path / "j.db"
    (tmp_path / "scan.png").write_bytes(base64.b64decode(PIXEL))
    council = Council({MARKUP: lambda request: Reply(MARKUP, MARKUP + " secret")}, answer=str, journal=journal)
    assert council.decide_sync(MARKUP, source=tmp_path / "scan.png", id=MARKUP).value == MARKUP
    with reviewing(journal, sample=5) as server:
        start(page, server.url, "scan.png")
        expect(page.locator(".question")).to_have_text(MARKUP)
        expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 1)
        assert "secret" not in page.content()
        page.keyboard.type("sure\n")
        shows(page, "#last", MARKUP + " secret")
        shows(page, "#notice", "the end")
        assert (Labels(journal)[MARKUP].value, Labels(journal)[MARKUP].chosen) == ("sure", "random")
        page.keyboard.press("u")
        pause(page)
        expect(cell(page, "The answer")).to_have_value(MARKUP)
        assert page.title() == "Review" and (page.locator("img").count(), page.locator("script").count()) == (1, 2)
        pause(page)
        press(page, "Enter", "the end", "#notice")
    assert (Labels(journal)[MARKUP].value, Labels(journal)[MARKUP].chosen) == (MARKUP, "contested")


def test_the_reports_search(browser_page, tmp_path):
    decide_tickets(sorters(tmp_path / "j.db"), range(40))
    run("report", tmp_path / "j.db")
    page = browser_page
    page.goto((tmp_path / "j.html").as_uri())
    expect(page.locator("input")).to_be_in_viewport()
    expect(page.locator(".found details")).to_have_count(0)
    page.click("form button")
    expect(page.locator("output")).to_have_text("25 shown.")
    page.click(".more")
    expect(page.locator("output")).to_have_text("40 found.")
    for words, found in (("id:3", 1), ("TICKET expert", 40), ("<b>nothing", 0), ("ticket id:17", 1)):
        page.fill("input", words)
        page.keyboard.press("Enter")
        expect(page.locator("output")).to_have_text(f"{found} found." if found < 25 else "25 shown.")
    page.click(".found summary")
    expect(page.locator(".found pre")).to_contain_text("Ticket 17")
    page.fill("input", "")
    expect(page.locator(".found details")).to_have_count(0)
