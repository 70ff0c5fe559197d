import runpy

from support.cli import run
from support.paths import EXAMPLES


def test_the_guide_quotes_what_the_report_says_of_the_scripted_judges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "variants" / "scripted.py"))
    guide = (EXAMPLES.parent / "docs/guide/judge.md").read_text("utf-8")
    (quoted,) = [line.removeprefix("> ") for line in guide.splitlines() if line.startswith("> ")]
    assert quoted in run("report", "variants.db").stdout.splitlines()
