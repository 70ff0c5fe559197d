"""A report's table, as text for a terminal."""

from consensus.explain import printable
from consensus.report import Table
from consensus.report.page import cell_text


def table_text(table: Table) -> str:
    lines = [[printable(cell_text(cell), 60) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
