"""The README's extraction job on a real server. The model is tiny, so the invoices are easy and sampling is greedy."""

import re
from pathlib import Path

import openpyxl

from consensus import Council
from consensus.adapters.models.openai import OpenAIAgent
from support.documents import SCAN, mail, pdf, word
from support.manual import BLOCK, Follower, commands_in

README = (Path(__file__).parents[2] / "README.md").read_text()
INVOICES = {
    "birch.pdf": pdf("Invoice from Birch Paper.\nTotal due: 65.20"),
    "cedar.eml": mail("Invoice from Cedar Farms. Total due: 318.75", cte="base64"),
    "elm.docx": word("Invoice from Elm Bakery.", table=[["Total due:", "42.10"]]),
}


def block_with(words):
    return next(block for _, _, block in BLOCK.findall(README) if words in block)


def test_a_real_model_reads_a_folder_of_mixed_documents(ollama_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seat = f'model = "smol360", base_url = "{ollama_url}", temperature = 0, max_tokens = 120'
    council = re.sub(r"model = .*local = true", seat, block_with("# council.toml"))
    Path("council.toml").write_text(f"staged = true\n{council}")  # It spares a third of the calls.
    *setting_up, batch, _review = commands_in(block_with("batch invoices"))
    with Follower({}) as reader:
        for command in setting_up:
            reader.shell(command)
        for name, content in INVOICES.items():
            Path("invoices", name).write_bytes(content)
        reader.shell(batch)
    header, *rows = openpyxl.load_workbook("invoices.xlsx").active.values
    read = [dict(zip(header, row, strict=True)) for row in rows]
    assert [row["value.total"] for row in read] == [129.5, 65.2, 318.75, 42.1]
    assert all('"total": {"start"' in row["evidence"] for row in read)


def test_a_real_model_that_reads_only_text_has_no_ballot_on_a_scan(ollama_url, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf(SCAN))
    council = Council([OpenAIAgent("smol360", base_url=ollama_url, temperature=0)], answer=bool, timeout=240)
    outcome = council.decide_sync("Is it paid?", source=tmp_path / "scan.pdf")
    assert (outcome.ballots, [fault.kind for fault in outcome.faults]) == ((), ["cannot_see"])
