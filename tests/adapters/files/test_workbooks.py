import io
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from consensus.adapters.files import unpacking
from consensus.adapters.files.tables import QuestionTable

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def text(value, at=""):
    return f'<c {at and f"r={at!r}"} t="inlineStr"><is><t>{value}</t></is></c>'


HEADER = f"<row>{text('id')}{text('text')}</row>"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.xlsx"


def saved(path, rows, *, formats=(), merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for at, code in dict(formats).items():
        book.active[at].number_format = code
    for merge in merges:
        book.active.merge_cells(merge)
    book.save(path)
    return path


def written(path, rows, *, after="", shared="", before=""):
    """A workbook with this XML below its header, as other programs than openpyxl write it."""
    with zipfile.ZipFile(saved(io.BytesIO(), [])) as empty:
        parts = {name: empty.read(name).decode() for name in empty.namelist()}
    sheet = f"{before}<worksheet {MAIN}><sheetData>{HEADER}{rows}</sheetData>{after}</worksheet>"
    parts |= {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": f"<sst {MAIN}>{shared}</sst>"}
    link = '<Relationship Id="texts" Type="relationships/sharedStrings" Target="sharedStrings.xml"/></Relationships>'
    parts["xl/_rels/workbook.xml.rels"] = parts["xl/_rels/workbook.xml.rels"].replace("</Relationships>", link)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in parts.items():
            packed.writestr(name, content)
    return path


def asked(path, template="{text}"):
    return [row.problem or row.question for row in QuestionTable(path, template=template)]


def test_a_formula_with_no_saved_value_spoils_a_row_only_where_it_is_used(path):
    rows = [["id", "text", "sum"], [1, "=A2", 5], [2, "b", "=A3"], [None, None, "=A4"], [None, "=A5"]]
    first, second, last = asked(saved(path, rows), "{id}: {text}")
    assert first == last
    assert first.startswith("'text' is a formula with no saved value. Open the workbook")
    assert second == "2: b"


@pytest.mark.parametrize(
    ("cell", "question"),
    [
        ('<c t="str"><f>""</f><v></v></c>', "1:"),
        ('<c t="str"><f>"a"</f><v>a</v></c>', "1:a"),
        ("<c><f>1+1</f><v>2</v></c>", "1:2"),
        ('<c t="b"><f>1=2</f><v>0</v></c>', "1:false"),
        ("<c><v>501.0</v></c>", "1:501"),
        ('<c t="d"><v>2026-03-04T00:00:00</v></c>', "1:2026-03-04"),
    ],
)
def test_a_cell_gives_its_saved_value(path, cell, question):
    assert asked(written(path, f"<row><c><v>1</v></c>{cell}</row>"), "{id}:{text}") == [question]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ('<c t="str"><f>A1</f></c>', "no saved value"),
        ("<c><f>1+1</f><v>0</v></c>", "no saved value"),  # As XlsxWriter leaves it.
        ('<c t="e"><f>NA()</f><v>#N/A</v></c>', "the error #N/A"),
    ],
)
def test_a_cell_with_no_value_is_not_asked(path, cell, cause):
    (row,) = QuestionTable(written(path, f"<row><c><v>1</v></c>{cell}</row>"), template="{id}:{text}")
    assert cause in row.problem


def test_a_merged_cell_gives_its_value_to_each_of_its_rows(path):
    rows = [["Tickets"], ["who", "text", "note"], ["Ann", "a"], [None, "b"], [None, "c", "x"], [], [None, "d"]]
    rows += [["Bo", "both"], ["Cy", "tall"], []]
    saved(path, rows, merges=["A1:C1", "A3:A5", "B8:C8", "A9:A10", "B9:B10"])
    assert asked(path, "{who}/{text}/{note}") == ["Ann/a/", "Ann/b/", "Ann/c/x", "/d/", "Bo/both/both", "Cy/tall/"]


def test_a_merged_heading_is_not_asked(path):
    rows = [["text", "about"], [None, "who"], ["a", "Ann"]]
    assert [row.question for row in QuestionTable(saved(path, rows, merges=["A1:A2"]), column="text")] == ["", "a"]
    saved(path, [["id", "text"], ["March"], [1, "a"]], merges=["A2:B2"])
    assert [row.question for row in QuestionTable(path, column="text")] == ["", "a"]


def test_a_code_keeps_its_zeros_and_an_amount_its_value(path):
    phone = r"[<=9999999]###\-####;\(###\)\ ###\-####"
    cases = [
        (501, "00000", "00501"),
        (1234567, "00000", "1234567"),
        (0, "000", "000"),
        (5011234, r"00000\-0000", "00501-1234"),
        (5551234, phone, "555-1234"),
        (2125551234, phone, "(212) 555-1234"),
        (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        (1234567890, r"000\.000\.000\-00", "012.345.678-90"),
        (7, '"INV-0"000;@', "INV-0007"),
        (501.5, "00000", "501.5"),
        (-501, "00000", "-501"),
        (0.15, "0%", "0.15"),
        (1, "00%", "1"),
        (2.6, "0", "2.6"),
        (1234, '"$"#,##0.00', "1234"),
        (1234, r"#\ ##0", "1234"),
        (3, "# ??/??", "3"),
        (date(2026, 3, 4), "d-mmm", "2026-03-04"),
        (datetime(2026, 3, 4, 5, 6), "m/d/yy h:mm", "2026-03-04 05:06:00"),
        (time(5, 6), "h:mm", "05:06:00"),
        (timedelta(hours=5), "[h]:mm", "5:00:00"),
    ]
    formats = {f"A{line}": code for line, (_, code, _) in enumerate(cases, 2)}
    saved(path, [["text"], *([value] for value, _, _ in cases)], formats=formats)
    assert asked(path) == [shown for _, _, shown in cases]


def test_dates_may_count_from_1904(path):
    book = openpyxl.load_workbook(saved(path, [["text"], [date(2026, 3, 4)]]))
    book.epoch = CALENDAR_MAC_1904
    book.save(path)
    assert asked(path) == ["2026-03-04"]


def test_only_excels_own_escapes_are_undone(path):
    cases = {
        "img_x1080_final.png": "img_x1080_final.png",
        "img_x005F_x1080_final.png": "img_x1080_final.png",
        "a_x005f_x000D_b": "a_x000D_b",
        "a_x000D_\nb_x0009_c": "a\nb\tc",
        "max005F_": "max005F_",
        "_xD83D__xDE00_ _xD83D_": "😀 _xD83D_",
    }
    inline = "".join(f"<row><c/>{text(stored)}</row>" for stored in cases)
    indexed = "".join(f'<row><c/><c t="s"><v>{index}</v></c></row>' for index in range(len(cases)))
    written(path, inline + indexed, shared="".join(f"<si><t>{stored}</t></si>" for stored in cases))
    assert asked(path) == [*cases.values()] * 2


def test_a_text_in_several_fonts_is_whole_and_has_no_reading_guide(path):
    shared = "<si><r><rPr><b/></rPr><t>東</t></r>\n<r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>"
    assert asked(written(path, '<row><c/><c t="s"><v>0</v></c></row>', shared=shared)) == ["東京"]


def test_empty_rows_and_columns_cost_nothing(path):
    rows = "".join(f'<row r="{line}">{text("a", f"B{line}")}<c r="XFD{line}"/></row>' for line in range(2, 302))
    rows += f'<row r="2000000000"><c><v>1</v></c>{text("b")}</row>'
    written(path, rows, after='<mergeCells><mergeCell ref="C2:XFD1048576"/></mergeCells>')
    table = QuestionTable(path, column="text")
    assert table.header == ["id", "text"]
    assert [(row.line, row.question) for row in table][-2:] == [(301, "a"), (2_000_000_000, "b")]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (lambda: {"rows": f"<row>{'<c/>' * 1000}</row>" * 1100}, "millions of cells"),
        (lambda: {"rows": f"<row>{'<c/>' * 20_000}</row>"}, "16,384 columns"),
        (lambda: {"rows": "", "shared": f"<si><t>{'a' * 11_000_000}</t></si>"}, "a cell of over"),
        (
            lambda: {
                "rows": '<row><c t="s"><v>0</v></c></row>' * 99,
                "shared": f"<si><t>{'😀' + 'a' * 10**6}</t></si>",
            },
            "unpacks to over",
        ),
        (lambda: {"rows": "", "before": '<!DOCTYPE a [<!ENTITY b "c">]>'}, "DOCTYPE"),
    ],
)
def test_a_small_workbook_that_unpacks_to_too_much_is_refused(path, monkeypatch, parts, cause):
    monkeypatch.setattr(unpacking, "BYTES_FOR_ANY_FILE", 20_000_000)
    with pytest.raises(ValueError, match=cause):
        list(QuestionTable(written(path, **parts()), column="text").lines())
