"""Questions for a comparison that is given none."""

import random

from consensus.experiments.examples import Example


def word_problems(count: int, seed: int = 0) -> list[Example]:
    """Arithmetic of one or two steps, in words. A longer list starts with the shorter."""
    draw = random.Random(seed)
    problems = []
    for number in range(1, count + 1):
        name = draw.choice(["Ana", "Ben", "Chen", "Dara", "Eli", "Femi"])
        things = draw.choice(["apples", "books", "coins", "pens", "shells", "stamps"])
        a, b, c = draw.randint(10, 40), draw.randint(2, 9), draw.randint(2, 9)
        text, answer = draw.choice(
            [
                (f"{name} has {a} {things} and gets {b} more.", a + b),
                (f"{name} has {a} {things} and gives away {b}.", a - b),
                (f"{name} has {b} boxes with {c} {things} in each.", b * c),
                (f"{name} has {a} {things}, gets {b} more and then loses {c}.", a + b - c),
            ]
        )
        problems.append(Example(str(number), f"{text} How many {things} does {name} have now?", answer))
    return problems
