"""Scripted judges of texts, and variants of a reply whose true order is known."""

import json
import random
import re
from pathlib import Path

QUALITY = {"best": 4, "good": 3, "fair": 2, "padded": 1, "poor": 0}


def shown(prompt):
    return {label: json.loads(text) for label, text in re.findall(r'^([A-Z]+): (".*")$', prompt, re.M)}


def by_length(prompt):
    """Texts of one length stay in the order shown."""
    texts = shown(prompt)
    return json.dumps({"reason": "r", "answer": sorted(texts, key=lambda label: -len(texts[label]))})


def judges_config(server, *models):
    seats = ", ".join(f'{{ model = "{model}", base_url = "{server.url}" }}' for model in models)
    Path("judges.toml").write_text(f"seats = [{seats}]")
    return "judges.toml"


def variants(number, names=QUALITY):
    """Each text states how good it is. The padded one is long."""
    draw = random.Random(number)
    worth = {name: QUALITY[name] + draw.gauss(0, 1) for name in QUALITY}
    padding = {name: " and so on" * (20 if name == "padded" else draw.randint(0, 3)) for name in QUALITY}
    return {name: f"{worth[name]:.3f}{padding[name]}" for name in names}


def worth_of(text):
    return float(text.split()[0])


def true_order(texts):
    return sorted(texts, key=lambda name: -worth_of(texts[name]))


def ranked_by(prompt, seat, liking_for_length):
    texts, draw = shown(prompt), random.Random(seat + prompt)
    seen = {label: worth_of(text) + liking_for_length * len(text) + draw.gauss(0, 0.3) for label, text in texts.items()}
    return json.dumps({"answer": sorted(seen, key=seen.get, reverse=True)})


def judge(liking_for_length):
    async def seat(request):
        return ranked_by(request.prompt, request.seat, liking_for_length)

    return seat


def panel():
    """Two of the three like long replies."""
    return {"wordy": judge(0.02), "windy": judge(0.02), "fair": judge(0)}
