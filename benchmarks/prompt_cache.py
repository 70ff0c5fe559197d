"""How much of a batch's prompts a cache can serve, and a real model's time and accuracy on them.

    python benchmarks/prompt_cache.py receipts.jsonl [--model MODEL --base-url URL] [--question TEXT]

Each line of the file has a receipt's `text`, and its `gold` company, date, address and total. Without a model, only
the prompts are measured. To compare another checkout, put it on PYTHONPATH.
"""

import argparse
import json
import re
import time
from os.path import commonprefix
from pathlib import Path

import anyio
from pydantic import BaseModel, Field

from consensus import Council, Fields
from consensus.adapters.models import OpenAIAgent


class Receipt(BaseModel):
    company: str = Field(description="The name of the business that issued the receipt")
    date: str = Field(description="The date of the sale, exactly as printed, without the time")
    address: str = Field(description="The business's postal address, as printed, on one line")
    total: float = Field(description="The final amount to pay, after tax and rounding")


def plain(name, value):
    """A total is compared as a number, and text by its letters and digits."""
    if name == "total":
        return float(re.sub(r"[^\d.]", "", str(value)))
    return re.sub(r"[\W_]", "", value).lower()


async def extracted(seat, questions):
    council = Council([seat], answer=Fields(Receipt), timeout=900, retries=0)
    return [outcome async for outcome in council.decide_many(questions, concurrency=1)]


def measure_prompts(questions):
    prompts = []

    def listen(request):
        prompts.append(request.prompt)
        return {"company": "", "date": "", "address": "", "total": 0}

    anyio.run(extracted, listen, questions)
    shared = len(commonprefix(prompts))  # noqa: RUF071
    mean = sum(map(len, prompts)) / len(prompts)
    print(f"Common prefix: {shared} of {mean:.0f} characters, {shared / mean:.1%}")


def measure_model(questions, rows, model, base_url):
    seat = OpenAIAgent(model, base_url=base_url, temperature=0, max_tokens=400)
    anyio.run(extracted, OpenAIAgent(model, base_url=base_url, max_tokens=1), ["Load the model."])
    began = time.monotonic()
    outcomes = anyio.run(extracted, seat, questions)
    seconds = time.monotonic() - began
    cells = [
        name in (outcome.partial or {}) and plain(name, outcome.partial[name]) == plain(name, gold)
        for row, outcome in zip(rows, outcomes, strict=True)
        for name, gold in row["gold"].items()
    ]
    written = sum(outcome.usage.output_tokens for outcome in outcomes)
    print(f"{model}: {sum(cells)} of {len(cells)} cells right, in {seconds:.0f} s, with {written} tokens written")
    print("Cells:", "".join("+" if is_right else "-" for is_right in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("receipts", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--base-url", default="http://127.0.0.1:11434/v1")
    parser.add_argument("--question", default="Extract this receipt.")
    given = parser.parse_args()
    rows = [json.loads(line) for line in given.receipts.read_text(encoding="utf-8").splitlines()]
    questions = [f"{given.question}\n\n{row['text']}" for row in rows]
    measure_prompts(questions)
    if given.model:
        measure_model(questions, rows, given.model, given.base_url)


if __name__ == "__main__":
    main()
