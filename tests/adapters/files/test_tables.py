import json
import sqlite3
from datetime import date

import openpyxl
import pytest

from consensus.adapters.files import text_tables
from consensus.adapters.files.tables import QuestionTable

CLEAN = [("1", "Café, please"), ("2", 'Two\n"lines"')]


@pytest.fixture
def read(tmp_path):
    def read(content, **keywords):
        path = tmp_path / "rows.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(QuestionTable(path, **(keywords if "template" in keywords else {"column": "text", **keywords})))

    return read


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Café, please"\n2,"Two\n""lines"""\n',
        'id;text\n1;Café, please\n2;"Two\n""lines"""',
        'id\ttext\n1\tCafé, please\n2\t"Two\n""lines"""\n',
        '\ufeff"id","text"\r\n1,"Café, please"\r\n2,"Two\r\n""lines"""\r\n',
        'id,text\r1,"Café, please"\r2,"Two\r""lines"""\r',
        'Tickets, March\n\n ID ; Text ;;\n;;;\n1;Café, please ;;\n\n2; "Two\n""lines"""\n\n',
        'sep=;\nid;text\n1;Café, please\n2;"Two\n""lines"""',
        '\ufeff{"id": 1, "text": "Café, please"}\r\n\r\n{"ID": "2", "Text": "Two\\n\\"lines\\""}',
    ],
)
def test_files_as_people_save_them(read, content):
    assert [(row.id, row.question) for row in read(content, id_column="id")] == CLEAN


def test_a_lone_column_keeps_its_commas(read):
    assert [row.question for row in read('text\nyes, please; now\n"a, b"\n')] == ["yes, please; now", "a, b"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(read, encoding):
    content = "text\nCafé\n".encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding)[0].question == "Café"


@pytest.mark.parametrize("encoding", ["utf-8", "UTF8", "utf-8-sig"])
def test_excels_utf_8_is_utf_8(read, encoding):
    assert read("text\nCafé\n".encode("utf-8-sig"), encoding=encoding)[0].question == "Café"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_with_no_header_another_encoding_is_still_no_question(read, encoding):
    content = ("Café\n" if encoding == "cp1252" else "Tea\n").encode(encoding)
    with pytest.raises(ValueError, match=r"encoding.*UTF-8|UTF-8.*encoding"):
        read(content, column="1", has_header=False)


def test_ids_are_not_kept_in_the_temporary_folder(read, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda name, **more: opened.append(name) or connect(name, **more))
    read("text\na\n", id_column="text")
    assert opened == [":memory:"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('2,"never closed', "quote"),
        ('2,"closed" early', "quote"),
        ("2,one,too many", "3 cells"),
        ("2,", "'text' is empty"),
        ("2", "'text' is empty"),
        (",no id", "'id' is empty"),
        ("1,again", "already on line 2"),
    ],
)
@pytest.mark.parametrize("last", ["d", '"d"'])
def test_a_bad_row_costs_only_itself(read, bad, cause, last):
    rows = read(f'id,text\n1,"a\na"\n{bad}\n3,c\n4,{last}\n', id_column="id")
    assert [(row.line, row.question) for row in rows] == [(2, "a\na"), (4, ""), (5, "c"), (6, "d")]
    assert cause in rows[1].problem


def test_a_bad_json_line_costs_only_itself(read):
    rows = read('{"text": \n{"text": "a"}\n[1]\n' + "[" * 100_000 + '\n{"other": 1}\n{"text": 0}\n')
    assert [row.line for row in rows if row.problem] == [1, 3, 4, 5]
    assert [row.question for row in rows if not row.problem] == ["a", "0"]


def test_json_lines_are_known_by_their_name_too(tmp_path):
    (tmp_path / "a.jsonl").write_text('# exported today\n{"text": "a"}\n')
    assert [row.question for row in QuestionTable(tmp_path / "a.jsonl", column="text")] == ["", "a"]


def test_a_template_fills_in_columns_once(read):
    (row,) = read("a,Due date,c\n{c},,x\n", template="{{{a}}} by {due_date}: {c}")
    assert row.question == "{{c}} by : x"


def test_gold_options_and_messages(read):
    messages = [{"role": "user", "content": "hi"}]
    (row,) = read(json.dumps({"text": messages, "g": False, "o": ["a", 2]}), gold="g", options_column="o")
    assert (row.question, row.gold, row.options) == (messages, False, ["a", "2"])
    rows = read('text;o\n?;a, b|c\n?;a, b\n?;["a", "b"]\n?;a\n', options_column="o")
    assert [row.options for row in rows] == [["a, b", "c"], ["a", "b"], ["a", "b"], None]


def test_ids_without_a_column_are_distinct_and_survive_edits_elsewhere(read):
    before, after = read("text\na\nb\na\n"), read("text\nnew\nb\na\n")
    assert len({row.id for row in before}) == 3
    assert (after[1].id, after[2].id) == (before[1].id, before[0].id)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Title\nid;body\n1;x\n", "no column 'text'.*id, body"),
        ('{"body": 1}', "no column 'text'.*body"),
        ('[\n{"text": 1},', "not a whole JSON array"),
        ("text,Text\na,b\n", "two columns"),
        ("text\na\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_an_unusable_file_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_long_cells_are_read_up_to_the_limit(read, monkeypatch):
    content = "text\n" + "x" * 200_000
    assert len(read(content)[0].question) == 200_000
    monkeypatch.setattr(text_tables, "MAX_ROW_CHARS", 1000)
    with pytest.raises(ValueError, match="line 2: over 1,000"):
        read(content)


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            'id\ttext\n1\t"Best buy\n2\tA cable\n3\tA screen, 27"\n4\tA desk\n',
            ['"Best buy', "A cable", 'A screen, 27"', "A desk"],
        ),
        (
            'id\ttext\n1\t"Great" is not the word\n2\t"never closed\n3\tx\n',
            ['"Great" is not the word', '"never closed', "x"],
        ),
        ('text\tsize\n"Wide\t27"\n', ['"Wide']),
        ('id\ttext\n1\t"def f():\n\treturn 1\n\t\tpass"\n', ["def f():\n\treturn 1\n\t\tpass"]),
    ],
)
def test_a_quote_in_a_tsv_may_be_text(read, content, texts):
    assert [row.question for row in read(content)] == texts


def test_a_tsv_that_reads_either_way_names_the_flag(read):
    content = 'id\ttext\tnote\n1\t"Best buy\tx\n2\tA cable\n3\tA screen, 27"\tx\n'
    assert "--no-quotes" in read(content)[0].problem
    assert [row.question for row in read(content, quotes=False)] == ['"Best buy', "A cable", 'A screen, 27"']
    assert len(read(content, quotes=True)) == 1


def test_a_json_array_with_nested_fields(read):
    items = [{"Ticket": {"body": "a"}, "turns": [{"text": "b"}]}, 7, {"ticket.body": "c"}]
    rows = read(json.dumps(items, indent=2), template="{ticket.body}{turns.0.text}")
    assert [(row.line, row.question) for row in rows] == [(1, "ab"), (2, ""), (3, "c")]


@pytest.mark.parametrize("content", ['1,"a, b"\n2,c\n', "1;a, b\n\n2;c\n", "1\ta, b\n2\tc"])
def test_a_file_with_no_header(read, content):
    assert [row.question for row in read(content, column="2", has_header=False)] == ["a, b", "c"]


def test_a_headerless_file_whose_separator_is_unclear_is_refused(read):
    with pytest.raises(ValueError, match="Add a header"):
        read("1;a, b\n2;c, d\n", column="2", has_header=False)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_as_people_keep_it(tmp_path):
    rows = [
        ["Tickets"],
        [],
        [None, " ID", "Text"],
        [None, 1, date(2026, 3, 4), "note"],
        [],
        [None, "2_x000D_", 2.5],
        [None, 3],
    ]
    path = workbook(tmp_path / "a.XLSX", notes=[["Read me"]], march=rows)
    found = [(row.line, row.id, row.question) for row in QuestionTable(path, column="text", id_column="id")]
    assert found == [(4, "1", "2026-03-04"), (6, "2", "2.5"), (7, "", "")]


def test_no_sheet_of_questions_is_passed_over_in_silence(tmp_path):
    path = workbook(tmp_path / "a.xlsx", march=[["text"], ["a"]], april=[["text"], ["b"]])
    with pytest.raises(ValueError, match=r"march, april.*--sheet"):
        QuestionTable(path, column="text")
    assert [row.question for row in QuestionTable(path, column="text", sheet="April")] == ["b"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.xls"])
def test_a_misnamed_file_names_the_cause(tmp_path, name):
    (tmp_path / name).write_text("text\na\n")
    with pytest.raises(ValueError, match=r"cannot be read.*Save it"):
        QuestionTable(tmp_path / name, column="text")
