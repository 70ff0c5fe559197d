"""The manual's examples run, in Python and in the shell, and its pages keep to their parts."""

import json
import re
import socket
import sys
import types
import zlib
from pathlib import Path
from typing import get_args

import pytest
import typer

from consensus import Choice, Council, Guard
from consensus.cli.main import app
from consensus.machine.verdict import Reason
from consensus.protocols.tools import ToolCall
from consensus.report import Page
from support.judges import shown
from support.manual import BLOCK, Follower, commands_in, note_endings, words_of
from support.schemas import fitting
from support.server import ModelServer

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
GUIDE, REFERENCE, RESULTS = (sorted(ROOT.glob(f"docs/{part}/*.md")) for part in ("guide", "reference", "results"))
SKIPPED = ("api.md", "evals.md")  # test_evals_page.py follows the second, with judges of its own.
FOLLOWED = [
    page for page in (README, *GUIDE, *REFERENCE) if BLOCK.search(page.read_text()) and page.name not in SKIPPED
]
LABELS = ["refund", "deny", "escalate"]


def name_of(page):
    return str(page.relative_to(ROOT))


def respond(body):
    """Any schema is met. Models differ on labels, so that there is something to review and to learn."""
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
    answer = schema.get("properties", {}).get("answer", {})
    if ranked := answer.get("items", {}).get("enum"):
        texts = shown(body["messages"][-1]["content"])
        return json.dumps({"answer": sorted(ranked, key=lambda label: texts.get(label, label))})
    labels = answer.get("enum", [None])[:2]
    return json.dumps(fitting(schema, labels[zlib.crc32(body["model"].encode()) % len(labels)]))


def block_saved_as(name, page):
    return re.search(rf"```toml\n(# {name}\n.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def give_files_of_the_guide(localised):
    Path("council.toml").write_text(localised(block_saved_as("council.toml", "guide/first-decision.md")))
    rows = (ROOT / "examples/variants/variants.csv").read_text().splitlines()
    Path("variants.csv").write_text("\n".join(rows[:7]))


def give_files_of_the_reference(localised):
    """Those that the reference takes for granted."""
    rows = [(f"ticket-{n}", f"Parcel {n} was lost.", LABELS[n % 2]) for n in range(3, 9)]
    seats = localised(block_saved_as("council.toml", "guide/first-decision.md"))
    council = f"options = {LABELS}\n" + seats.replace(" }", ", input_price = 1, output_price = 1 }")
    recorded = [{"id": n, "gold": "7", "replies": [{"agent": seat, "text": "7"} for seat in "ab"]} for n in range(10)]
    rule = next(block for _, _, block in BLOCK.findall((ROOT / "docs/reference/extending.md").read_text()))
    files = {
        "council.toml": council,
        "my_agent.py": "import openai\nopenai.OpenAI(api_key='unused').models.list()",
        "guard.toml": localised(block_saved_as("guard.toml", "reference/reviewed-turns.md")),
        **dict.fromkeys(["tickets.csv", "inbox.csv"], "text\n" + "\n".join(row[1] for row in rows)),
        "labelled.csv": "text,label\n" + "\n".join(",".join(row[1:]) for row in rows),
        "quiz.csv": "question,label\nIt was lost.,refund\n",
        "labels.csv": "id,label\n" + "\n".join(f"{id},{label}" for id, _, label in rows),
        "review.csv": "id,label\nticket-7,deny\n",
        **dict.fromkeys(["question.txt", "ann.txt", "bob.txt"], "Some text."),
        "myrules.py": rule.partition("def voting")[0],
        "replies/sums.jsonl": "\n".join(map(json.dumps, recorded)),
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    agents = dict.fromkeys(["ann", "bob", "cy"], lambda request: "refund")
    earlier = Council(agents, answer=Choice(LABELS), journal="tickets.db", wait_for_all=True)
    for id, text, _ in rows:
        assert earlier.decide_sync(text, id=id).value == "refund"
    Guard([lambda request: "unsure"], journal="guard.db").review_sync(ToolCall("sql", {}), id="call-7")


@pytest.mark.parametrize("page", FOLLOWED, ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch, request):
    """The README gets an empty folder and a real shell."""
    text = page.read_text()
    temporal = request.getfixturevalue("temporal_address") if "localhost:7233" in text else ""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    for name in ("invoice", "models"):  # Other tests have modules of these names.
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]
    monkeypatch.setattr(Page, "save", lambda *_, **__: None)  # Other tests draw the plots.
    with ModelServer(respond) as server, socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
        spare.close()

        def localised(text):
            text = re.sub(r"(--port |127\.0\.0\.1:)8000", rf"\g<1>{port}", text).replace("localhost:7233", temporal)
            text = text.replace("local = true,", f'base_url = "{server.url}",')  # test_local.py runs a real one.
            return re.sub(r"https?://[^\s\"']+:11434/v1\b", server.url, text)

        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for variable in re.findall(r'api_key_env = "(\w+)"', text):
            monkeypatch.setenv(variable, "example")
        if page in GUIDE:
            give_files_of_the_guide(localised)
        elif page in REFERENCE and "```sh" in text:
            give_files_of_the_reference(localised)
        log = note_endings(tmp_path / ".endings", monkeypatch)
        with Follower(vars(module), in_shell=page == README) as reader:
            reader.follow(localised(text))
    endings = set(log.read_text().split())
    assert "decided" in endings or not endings, "The page's examples ask a council, and it decides nothing."


@pytest.mark.parametrize("page", RESULTS, ids=name_of)
def test_the_long_commands_behind_the_results_exist(page):
    text, group = page.read_text(), typer.main.get_command(app)
    assert [path for path in re.findall(r"\b(?:benchmarks|scripts)/[\w.]*\w", text) if not (ROOT / path).exists()] == []
    for name, flags in re.findall(r"consensus experiment (\w+)((?:\\\n|[^`\n])*)", text):
        command = group.get_command(None, "experiment").get_command(None, name)
        assert set(re.findall(r"--[\w-]+", flags)) <= {flag for given in command.params for flag in given.opts}


def test_a_shell_block_is_split_into_its_commands():
    block = "pip install x\n# Note\ncat > a <<'END'\nb\n\nEND\nconsensus ask 'a b' \\\n    --yes-no  # Why\n"
    written, asked = commands_in(block)
    assert (written, words_of(asked)) == ("cat > a <<'END'\nb\n\nEND", ["consensus", "ask", "a b", "--yes-no"])


@pytest.mark.parametrize("page", [README, ROOT / "CONTRIBUTING.md", *GUIDE, *REFERENCE, *RESULTS], ids=name_of)
def test_links_lead_somewhere(page):
    """As plain Markdown. `make docs` checks the anchors too."""
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("pages", [GUIDE, REFERENCE, RESULTS], ids=lambda pages: pages[0].parent.name)
def test_each_part_lists_its_pages(pages):
    index = pages[0].with_name("README.md").read_text()
    assert [page.name for page in pages if f"]({page.name})" not in index] == ["README.md"]


def test_pages_that_the_source_names_exist():
    sources = (path for folder in ("consensus", "adapters", "faults") for path in (ROOT / folder).rglob("*.py"))
    named = {page for path in sources for page in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_guide_is_short():
    assert sum(len(page.read_text().split()) for page in GUIDE) < 5000


def test_the_reference_is_short():
    written = [page for page in REFERENCE if page.name not in ("api.md", "commands.md")]
    assert sum(len(page.read_text().split()) for page in written) <= 24_000


def test_one_table_explains_every_reason_for_no_decision():
    section = (ROOT / "docs/reference/council.md").read_text().partition("\n## Undecided\n")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", section, re.M)) == sorted(get_args(Reason))


def test_measured_figures_stand_only_in_the_results():
    figure = re.compile(r"(?<![\d.])\d+\.\d+(?:%| ms\b)")
    assert [name_of(page) for page in GUIDE + REFERENCE if figure.search(page.read_text())] == []
    measured = {found for page in RESULTS for found in re.findall(r"\d+\.\d+", page.read_text())}
    repeated = {re.match(r"[\d.]+", found)[0] for found in figure.findall(README.read_text())}
    assert repeated and repeated <= measured
