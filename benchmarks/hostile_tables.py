"""Small workbooks and Parquet files that stand for huge ones: how long each takes to read or refuse, in 1 GB.

python benchmarks/hostile_tables.py
"""

import io
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from consensus.adapters.files.tables import QuestionTable

MEMORY_BYTES = 1_000_000_000
TEXT = '<c t="inlineStr"><is><t>question</t></is></c>'
SHARED = '<c t="s"><v>0</v></c>'


def workbook(path: Path, rows: Iterable[str], texts: Iterable[str] = (), merge: str = "") -> None:
    import openpyxl

    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as packed:
        parts: dict[str, Iterable[str]] = {name: [packed.read(name).decode()] for name in packed.namelist()}
    merges = merge and f'<mergeCells><mergeCell ref="{merge}"/></mergeCells>'
    start, end = f"<worksheet><sheetData><row>{TEXT}</row>", f"</sheetData>{merges}</worksheet>"
    parts["xl/worksheets/sheet1.xml"] = chain([start], rows, [end])
    parts["xl/texts.xml"] = chain(["<sst>"], texts, ["</sst>"])
    link = '<Relationship Id="texts" Type="sharedStrings" Target="texts.xml"/></Relationships>'
    links = "xl/_rels/workbook.xml.rels"
    parts[links] = ["".join(parts[links]).replace("</Relationships>", link)]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, pieces in parts.items():
            with packed.open(name, "w") as part:
                part.writelines(map(str.encode, pieces))


def workbooks() -> dict[str, tuple[Any, ...]]:
    long = f"<si><t>{'a' * 32_000}</t></si>"
    return {
        "row 2,000,000,000": ([f'<row r="2000000000">{TEXT}</row>'],),
        "300 empty cells in XFD": (repeat(f'<row>{TEXT}<c r="XFD1"/></row>', 300),),
        "100,000 values in XFD": (repeat(f'<row>{TEXT}<c r="XFD1"><v>1</v></c></row>', 100_000),),
        "100 million empty cells": (repeat(f"<row>{'<c/>' * 10_000}</row>", 10_000),),
        "a million empty cells": (repeat(f"<row>{'<c/>' * 10_000}</row>", 100),),
        "a merge of the whole sheet": ([f"<row>{TEXT}</row>"], (), "A2:XFD1048576"),
        "a shared text of 200 MB": ([f"<row>{SHARED}</row>"], ["<si><t>", *repeat("a" * 10**6, 200), "</t></si>"]),
        "shared texts of 240 MB": ([f"<row>{SHARED}</row>"], repeat(long, 7500)),
        "20 million shared texts": ([f"<row>{SHARED}</row>"], repeat("<si><t>ab</t></si>" * 1000, 20_000)),
        "a long text in 200,000 rows": (repeat(f"<row>{SHARED}</row>", 200_000), [long]),
    }


def parquet_columns() -> Iterator[tuple[str, Any, dict[str, Any]]]:
    import pyarrow

    def repeated(text: str, times: int) -> Any:
        return pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(pyarrow.scalar(0, "int8"), times), [text])

    def listed(items: Any) -> Any:
        return pyarrow.ListArray.from_arrays([0, len(items)], items)

    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY", "data_page_size": 1 << 30}
    yield "100 million rows", pyarrow.chunked_array([repeated("a", 10**6)] * 100), {}
    yield "1 MB in 100,000 rows", repeated("a" * 10**6, 100_000), {}
    yield "20 MB in 1,000 rows", repeated("a" * 20_000_000, 1000), {}
    yield "1 MB in 600 rows, as prefixes", pyarrow.chunked_array([pyarrow.array(["a" * 10**6] * 10)] * 60), delta
    yield "a text of 200 MB", ["a" * 200_000_000], {}
    yield "a list of 100,000 texts of 1 MB", listed(repeated("a" * 10**6, 100_000)), {}
    yield "a list of 50 million nulls", listed(pyarrow.nulls(50_000_000)), {}
    yield "a list of 8 million objects", listed(pyarrow.StructArray.from_arrays([repeated("a", 8 * 10**6)], "a")), {}


def files(folder: Path) -> Iterator[tuple[str, Path]]:
    import pyarrow
    from pyarrow import parquet

    for name, parts in workbooks().items():
        workbook(folder / "a.xlsx", *parts)
        yield name, folder / "a.xlsx"
    for name, column, options in parquet_columns():
        table = pyarrow.table({"question": column})
        parquet.write_table(table, folder / "a.parquet", compression="zstd", store_schema=False, **options)
        yield name, folder / "a.parquet"


def read(path: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        result = f"read {sum(1 for _ in QuestionTable(path, column='question')):,} rows"
    except ValueError as error:
        result = "refused:" + str(error).removeprefix(path).partition(". ")[0]
    print(f"{time.process_time():.1f} CPU s, {result}")


if __name__ == "__main__":
    if sys.argv[1:]:
        read(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for name, path in files(Path(scratch)):
                print(f"{path.suffix}, {name}, {path.stat().st_size:,} bytes: ", end="", flush=True)
                subprocess.run([sys.executable, __file__, path], check=True)
