"""How much of a batch's prompts a cache can serve, and a real model's time and accuracy on them.

    python benchmarks/prompt_cache.py receipts.jsonl [--model MODEL --base-url URL] [--question TEXT]
        [--detailed] [--schema-first]

Each line of the file has a receipt's `text`, and its `gold` company, date, address and total. Without a model, only
the prompts are measured. The library puts the schema last, and `--schema-first` shows what moving it would do.
"""

import argparse
import json
import re
import time
from dataclasses import replace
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


class DetailedReceipt(BaseModel):
    """The main facts of one shop receipt, for an expense claim. The text comes from a scanner, so a line may be broken
    in two, a label may stand apart from its value, and some letters may be wrong. Take every value from the text, and
    invent none. Ignore advertisements, loyalty points, opening hours and notices about returns."""

    company: str = Field(
        description="The name of the business that issued the receipt. It usually stands near the top, and may end in "
        "a legal form such as SDN BHD, S/B or ENTERPRISE, which is part of the name. Leave out a registration number "
        "or a tax number that follows it. A person's name above it is the customer's or the cashier's, and is not the "
        "business. If a brand and its owner are both printed, give the owner."
    )
    date: str = Field(
        description="The date of the sale, exactly as printed, without the time. Keep the order of day, month and "
        "year, keep the separators, and do not add a century that is not there. The date may stand at the top or at "
        "the foot, often on one line with the time, a till's number or a cashier's code, none of which belong here. "
        "Do not give the date on which a voucher or a warranty ends."
    )
    address: str = Field(
        description="The business's postal address, as printed, on one line. It often takes several lines under the "
        "name: a lot or house number, a street, a district, a postcode, a town and a state. Join them in that order, "
        "with a space between. Leave out the business's name, its registration and tax numbers, and its telephone, "
        "fax, e-mail and web site. Do not give the customer's address."
    )
    total: float = Field(
        description="The final amount to pay, after tax and rounding, as a number with no currency. It is not the "
        "subtotal before tax, the tax alone, the cash that was handed over, or the change. If the receipt shows a "
        "total and then a rounded total, give the rounded one. If it was paid in several ways, give the sum of them "
        "all, less any change."
    )


def plain(name, value):
    """A total is compared as a number, and text by its letters and digits."""
    if name == "total":
        return float(re.sub(r"[^\d.]", "", str(value)))
    return re.sub(r"[\W_]", "", value).lower()


def with_schema_first(seat):
    async def reordered(request):
        before, schema = request.prompt.split("JSON that fits this schema: ")
        opening = f"The answer to what follows must fit this JSON Schema: {schema.removesuffix('.')}"
        prompt = f"{opening}\n\n{before}JSON that fits the schema at the start."
        return await seat(replace(request, messages=[{"role": "user", "content": prompt}]))

    return reordered


async def extracted(seat, form, questions):
    council = Council([seat], answer=Fields(form), timeout=900, retries=0)
    return [outcome async for outcome in council.decide_many(questions, concurrency=1)]


def measure_prompts(form, questions, arranged):
    prompts = []

    async def listen(request):
        prompts.append(request.prompt)
        return {"company": "", "date": "", "address": "", "total": 0}

    anyio.run(extracted, arranged(listen), form, questions)
    shared = len(commonprefix(prompts))  # noqa: RUF071
    mean = sum(map(len, prompts)) / len(prompts)
    print(f"Common prefix: {shared} of {mean:.0f} characters, {shared / mean:.1%}")


def measure_model(form, questions, arranged, rows, model, base_url):
    seat = OpenAIAgent(model, base_url=base_url, temperature=0, max_tokens=400)
    anyio.run(extracted, OpenAIAgent(model, base_url=base_url, max_tokens=1), Receipt, ["Load the model."])
    began = time.monotonic()
    outcomes = anyio.run(extracted, arranged(seat), form, questions)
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
    parser.add_argument("--detailed", action="store_true", help="Use a schema with long descriptions.")
    parser.add_argument("--schema-first", action="store_true", help="Move the schema before the question.")
    given = parser.parse_args()
    form = DetailedReceipt if given.detailed else Receipt
    rows = [json.loads(line) for line in given.receipts.read_text(encoding="utf-8").splitlines()]
    questions = [f"{given.question}\n\n{row['text']}" for row in rows]
    arranged = with_schema_first if given.schema_first else lambda seat: seat
    measure_prompts(form, questions, arranged)
    if given.model:
        measure_model(form, questions, arranged, rows, given.model, given.base_url)


if __name__ == "__main__":
    main()
