"""Every command: where its function is, the job that it is listed under, and how it is used."""

from typing import NamedTuple

DECIDE = "Extract and judge"
LEARN = "Have a person check, and learn from the answers"
GUARD = "Guard an agent"
OPERATE = "Run in production"
RESEARCH = "Test and research"
_YOUR_COUNCIL, _BENCHMARKS = "On your own council", "On built-in tasks or recorded replies"


class Listed(NamedTuple):
    """An example follows the command's name. Short ones fit a line of the help, and so can be copied."""

    function: str
    job: str
    example: str


COMMANDS = {
    "ask": Listed("ask:ask", DECIDE, '"Is Oslo in Norway?" --yes-no --config council.toml'),
    "batch": Listed("batch:batch", DECIDE, "tickets.csv --column text --config council.toml"),
    "review": Listed("review:review", LEARN, "tickets.db"),
    "label": Listed("review:label", LEARN, "tickets.db labels.csv"),
    "calibrate": Listed("calibrate:calibrate", LEARN, "--from-journal tickets.db --out profile.json"),
    "serve": Listed("serve:serve", GUARD, "--config guard.toml --port 8000"),
    "mcp": Listed("mcp:mcp", GUARD, "--config council.toml"),
    "report": Listed("report:report", OPERATE, "tickets.db --out tickets.html"),
    "show": Listed("journal:show", OPERATE, "tickets.db ticket-7 --raw"),
    "replay": Listed("journal:replay", OPERATE, "tickets.db"),
    "forget": Listed("upkeep:forget", OPERATE, "tickets.db --older-than 30d"),
    "migrate": Listed("upkeep:migrate", OPERATE, "tickets.db"),
    "worker": Listed("worker:worker", OPERATE, "--config council.toml --temporal localhost:7233"),
    "simulate": Listed("simulate:simulate", RESEARCH, "--runs 50 --protocol fields"),
    "train": Listed("train:train", RESEARCH, "labelled.csv --column text --config council.toml"),
}
EXPERIMENTS = {
    "faults": Listed("experiment_faults:faults", _YOUR_COUNCIL, "--questions quiz.csv --config council.toml"),
    "guard": Listed("experiment_guard:guard", _YOUR_COUNCIL, "--config guard.toml --limit 4"),
    "protocols": Listed("experiment_protocols:protocols", _YOUR_COUNCIL, "--questions quiz.csv --config council.toml"),
    "game": Listed("experiment_game:game", _BENCHMARKS, "--honest 4,8,16 --byzantine 0 --games 5"),
    "deliberation": Listed("experiment_deliberation:deliberation", _BENCHMARKS, "--limit 2 --forget 0.3"),
    "equilibrium": Listed("experiment_equilibrium:equilibrium", _BENCHMARKS, "--agents 3 --updates 20"),
    "recorded": Listed("experiment_recorded:recorded", _BENCHMARKS, "--data replies --colluders 0"),
}
