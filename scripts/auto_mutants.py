"""Draw a seeded sample of mutmut's mutants of the machine and the scripts, and run the two property suites on each.

Needs `pip install mutmut`. Prints every survivor as a diff, and exits with 1 if under 85% are caught.
"""

import argparse
import difflib
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

from mutmut.mutation.file_mutation import create_mutations, deep_replace
from suites import ROOT, changed_copy, failure

WANTED = 0.85
PACKAGE = ROOT / "consensus"


def sample(size: int, seed: int) -> tuple[list[tuple[str, str]], int]:
    """Each mutant's module and source, and how many there were to draw from. mutmut mutates inside functions only."""
    found = []
    for path in sorted([*PACKAGE.glob("machine/*.py"), *PACKAGE.glob("*/*/script.py")]):
        tree, mutations, *_ = create_mutations(str(path), path.read_text(encoding="utf-8"))
        module = path.relative_to(PACKAGE).as_posix()
        found += [(module, tree, mutation) for mutation in mutations if mutation.contained_by_top_level_function]
    drawn = random.Random(seed).sample(found, min(size, len(found)))
    return [(module, deep_replace(tree, m.original_node, m.mutated_node).code) for module, tree, m in drawn], len(found)


def trial(mutant: tuple[str, str]) -> str | None:
    with changed_copy(*mutant) as copy:
        return failure(copy, mutant[0], "safety", "liveness")


def change(module: str, source: str) -> str:
    lines = difflib.unified_diff((PACKAGE / module).read_text(encoding="utf-8").splitlines(), source.splitlines(), n=0)
    return "\n".join(f"    {line[0]} {line[1:].strip()}" for line in list(lines)[3:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    os.chdir(ROOT)  # mutmut reads its settings from pyproject.toml.
    mutants, total = sample(options.size, options.seed)
    if unchanged := trial(("errors.py", (PACKAGE / "errors.py").read_text(encoding="utf-8"))):
        sys.exit(f"The suites fail with no mutant at all: {unchanged}")
    caught = by_invariant = hung = 0
    with ThreadPoolExecutor(options.workers) as pool:
        for mutant, story in zip(mutants, pool.map(trial, mutants), strict=True):
            if story is None:
                print(f"SURVIVED  {mutant[0]}\n{change(*mutant)}", flush=True)
            caught += story is not None
            by_invariant += story is not None and " is broken: " in story and "the machine raised" not in story
            hung += story is not None and story.startswith("it still runs")
    print(f"{caught} of {len(mutants)} mutants, drawn from {total:,}, were caught.")
    print(f"Of those, {by_invariant} broke an invariant, {hung} hung, and the rest raised or failed an assertion.")
    sys.exit(caught < WANTED * len(mutants))


if __name__ == "__main__":
    main()
