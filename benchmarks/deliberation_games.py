"""Solvers, reference policies and one liar, on files of Wang et al.'s games. The seats are scripted.

Usage: python benchmarks/deliberation_games.py MENUS.json ALLOCATIONS.json
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from consensus import Council, Deliberation, Fact
from consensus.experiments.deliberation import load_tasks
from consensus.faults.injectors.deliberation import misreport


def with_one_liar(task, witnesses, merge):
    """The first worker's capacities are overstated by half, by the first of their `witnesses`."""
    watched = [fact for fact in task.facts if fact.startswith("worker1/") and fact in task.limits]
    seen = {fact: task.truth[fact] for fact in watched}
    views = {seat: {**view, **(seen if n < witnesses else {})} for n, (seat, view) in enumerate(task.views.items())}

    async def faithful(request):
        return request.brief["proposals"][0]["id"] if request.phase == "vote" else views[request.seat]

    facts = {**task.facts, **dict.fromkeys(watched, Fact(merge, int))}
    council = Council(
        {**dict.fromkeys(views, faithful), "worker1": misreport(faithful, watched)},
        answer=task.schema,
        protocol=Deliberation(facts, check=task.violations, solve=task.best),
    )
    return council.decide_sync(task.question)


def main(menus, allocations):
    for path in (menus, allocations):
        tasks, published = load_tasks(path), json.loads(Path(path).read_text())
        pairs = zip(tasks, published, strict=True)
        found = sum(abs(task.optimum / task.unit - game["upstream_max_reward"]) < 1e-6 for task, game in pairs)
        alone = fmean(task.score(task.best(task.views[task.decider])) for task in tasks[:60])
        greedy = fmean(task.score(task.greedy(task.truth)) for task in tasks[:60])
        print(f"{tasks[0].setting}: optimum found in {found} of {len(tasks)}")
        print(f"  first 60: own view solved exactly {alone:.1f}, greedy on the truth {greedy:.1f}")
    for witnesses, merge in ((1, "minimum"), (2, "minimum"), (3, "median")):
        outcomes = [with_one_liar(task, witnesses, merge) for task in tasks]
        scores = [task.score(outcome.value) for task, outcome in zip(tasks, outcomes, strict=True)]
        named = sum(list(outcome.details["ledger"]["outvoted"]) == ["worker1"] for outcome in outcomes)
        print(
            f"a liar among {witnesses}, {merge}: score {fmean(scores):.1f} (first 60: {fmean(scores[:60]):.1f}), "
            f"optimal {scores.count(100)}, named {named}, of {len(tasks)}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
