from itertools import product

from consensus.experiments.game.report import against_liars, against_size
from consensus.experiments.summary import Rate, Summary
from consensus.report import Plot


def titles(blocks):
    return {block.title for block in blocks if isinstance(block, Plot)}


def test_every_combination_has_its_plot():
    by = ["protocol", "honest", "byzantine", "attack", "prompt"]
    cells = product(["unaided", "median", "lottery"], range(4, 11), [0, 2, 4], ["uniform", "extreme"], ["warned"])
    rows = [dict(zip(by, cell, strict=True), outcome="valid", valid=True, calls=1) for cell in cells]
    rows = [row for row in rows if row["protocol"] != "median" or row["honest"] == 10]  # It skips small groups.
    assert len(titles(against_size(rows))) == 18 + 1  # The last is of calls.
    assert len(titles(against_liars(rows, Summary(rows, by, [Rate("valid")])))) == 14 + 1
