"""Has LibreOffice open, edit and save a batch's workbook, as tests/fixtures/edited-in-libreoffice.xlsx.

It needs `soffice`, and a Python with LibreOffice's `uno`, such as Debian's with python3-uno:

    .venv/bin/python scripts/libreoffice_fixture.py /usr/bin/python3
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURE = ROOT / "tests/fixtures/edited-in-libreoffice.xlsx"
PIPE = "pipe,name=consensus_fixture;urp;"

# What is typed into each cell. LibreOffice makes numbers, dates and booleans of these, as it does for a person.
RESULTS = {"C2": "Elm", "D3": "42", "E3": "2026-05-20", "F3": "3,081.48", "G4": "FALSE"}


def type_into(sheet, cells):
    for name, text in cells.items():
        sheet.getCellRangeByName(name).FormulaLocal = text


def edit(book):
    results, lines = book.Sheets.getByName("results"), book.Sheets.getByName("lines")
    type_into(results, RESULTS)
    type_into(lines, {"E8": "=4*10"})  # The quantity of the third bill's disputed row.
    lines.Rows.removeByIndex(3, 1)  # The second bill's first line.
    lines.Rows.insertByIndex(2, 1)  # Between the first bill's two.
    type_into(lines, {"D3": "saw", "E3": "4"})


def in_libreoffice(source: Path) -> None:
    import uno
    from com.sun.star.beans import PropertyValue
    from com.sun.star.connection import NoConnectException

    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
    profile = f"-env:UserInstallation={(source.parent / 'profile').as_uri()}"
    with subprocess.Popen(["soffice", "--headless", profile, f"--accept={PIPE}"]) as office:
        context = None
        while context is None and office.poll() is None:
            time.sleep(0.2)
            with contextlib.suppress(NoConnectException):
                context = resolver.resolve(f"uno:{PIPE}StarOffice.ComponentContext")
        desktop = context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", context)
        try:
            book = desktop.loadComponentFromURL(source.as_uri(), "_blank", 0, ())
            edit(book)
            book.storeToURL(FIXTURE.as_uri(), (PropertyValue(Name="FilterName", Value="Calc MS Excel 2007 XML"),))
            book.close(True)
        finally:
            desktop.terminate()


def main(python: str) -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    from support.bills import batch

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        batch("out.xlsx")
        subprocess.run(
            [python, Path(ROOT, "scripts", Path(__file__).name), "--edit", Path(folder, "out.xlsx")], check=True
        )


if __name__ == "__main__":
    if sys.argv[1] == "--edit":
        in_libreoffice(Path(sys.argv[2]))
    else:
        main(sys.argv[1])
