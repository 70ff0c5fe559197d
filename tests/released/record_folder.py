"""Has a release decide a folder of documents, and a person label it. See README.md."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.documents import image, mail, pdf
from support.server import ModelServer

SCHEMA = {"type": "object", "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}}
DOCUMENTS = {
    "alder.txt": b"\xef\xbb\xbfInvoice from Alder.\r\nTotal 1\r\n",
    "2026/birch.pdf": pdf("Invoice from Birch"),
    "cedar.eml": mail("Invoice from Cedar", cte="base64"),
    "damaged.pdf": b"%PDF-1.4 and no more",
    "elm.html": b"<p>Invoice from Elm</p>",
    "fir.png": image(),
    "fir again.png": image(),
    "gone.txt": b"Invoice from a customer who asked to be forgotten",
}
BATCH = ["batch", "invoices", "--schema", "invoice.json", "--fields", "--rounds", "1", "--journal", "journal.sqlite"]
SEATS = ["--model", "1", "--model", "2", "--model", "3"]


def respond(body):
    """The seats agree only about the text files."""
    total = 1 if ".txt" in json.dumps(body) else int(body["model"])
    return json.dumps({"vendor": "Someone", "total": total})


def consensus(*arguments):
    command = [sys.executable, "-P", "-m", "consensus.cli", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def record(folder):
    for name, content in DOCUMENTS.items():
        Path("invoices", name).parent.mkdir(parents=True, exist_ok=True)
        Path("invoices", name).write_bytes(content)
    Path("invoice.json").write_text(json.dumps(SCHEMA))
    with ModelServer(respond) as server:
        consensus(*BATCH, *SEATS, "--base-url", server.url, "--concurrency", "1")
        ids = [json.loads(line)["id"] for line in consensus("show", "journal.sqlite", "--json").splitlines()]
        *kept, gone = ids
        labels = [{"id": id, "label": {"vendor": "Checked", "total": 100 + place}} for place, id in enumerate(kept)]
        Path("labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
        consensus("label", "journal.sqlite", "labels.jsonl")
        consensus("forget", "journal.sqlite", "--id", gone)
    shutil.copytree("invoices", folder / "invoices")
    for name in ("invoice.json", "journal.sqlite"):
        shutil.copy(name, folder)


if __name__ == "__main__":
    target = Path(sys.argv[1], "folder").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(target)
