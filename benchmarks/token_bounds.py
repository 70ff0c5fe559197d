"""The least tokens that a seat expects of a prompt, as a share of what real tokenisers make. It must stay below 1.

The prose comes from Debian's licences and message catalogues. Usage: python benchmarks/token_bounds.py
With --likely, it measures the estimate that the proxy gives its clients, which should be near 1.
"""

import base64
import gettext
import json
import random
import sys
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from consensus.adapters.models.token_bounds import least_tokens, likely_tokens

ROOT = Path(__file__).parent.parent
MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM3-3B",
    "ibm-granite/granite-3.3-2b-instruct",
    "allenai/OLMo-2-0425-1B-Instruct",
    "FacebookAI/xlm-roberta-base",
)
LANGUAGES = ("de", "ru", "el", "ar", "he", "hi", "ta", "th", "km", "vi", "ko", "ja", "zh_CN")
CHARS, SAMPLES = 4000, 20


def translations(language: str) -> str:
    lines: list[str] = []
    for path in sorted(Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo")):
        with path.open("rb") as file, suppress(ValueError):
            lines += [text for key, text in vars(gettext.GNUTranslations(file))["_catalog"].items() if key]
    return "\n".join(line for line in lines if len(line) > 20 and "%" not in line)


def texts() -> dict[str, str]:
    draw = random.Random(0)
    rows = [
        {"id": n, "date": f"2026-03-{n % 28 + 1:02}", "city": draw.choice(["Oslo", "Rome"]), "sum": n * 7919 % 9973 / 4}
        for n in range(3000)
    ]
    return {
        "English": "".join(path.read_text() for path in sorted(Path("/usr/share/common-licenses").glob("*"))),
        "Markdown": "".join(path.read_text() for path in sorted(ROOT.glob("docs/**/*.md"))),
        "Python": "".join(path.read_text() for path in sorted(ROOT.glob("consensus/machine/*.py"))),
        "CSV": "\n".join(",".join(map(str, row.values())) for row in rows),
        "JSON": json.dumps(rows),
        "base64": base64.b64encode(draw.randbytes(60_000)).decode(),
        "one word": "word " * 1000,
        **{f"runs of {mark!r}": (mark * 400 + "end ") * 10 for mark in (" ", "\n", "=", "a", "0", "哈")},
        **{language: translations(language) for language in LANGUAGES},
    }


def main() -> None:
    estimate = likely_tokens if "--likely" in sys.argv else least_tokens
    tokenisers = [Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")) for model in MODELS]
    print("| Text | " + " | ".join(model.partition("/")[2] for model in MODELS) + " |")
    print("|---" * (len(MODELS) + 1) + "|")
    for name, text in texts().items():
        starts = range(0, len(text) - CHARS + 1, max(CHARS, len(text) // SAMPLES))
        if not (samples := [text[start : start + CHARS] for start in starts]):
            continue
        cells = []
        for tokeniser in tokenisers:
            shares = [estimate(it) / len(tokeniser.encode(it, add_special_tokens=False)) for it in samples]
            cells.append(f"{min(shares):.2f} to {max(shares):.2f}")
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
