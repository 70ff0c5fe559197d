"""Every command: where its function is, the job that it is listed under, what it does, and how it is used."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

DECIDE = "Extract and judge"
LEARN = "Have a person check, and learn from the answers"
GUARD = "Guard an agent"
OPERATE = "Run in production"
RESEARCH = "Test and research"
_YOUR_COUNCIL = "On your own council"
_BENCHMARKS = "On built-in tasks or recorded replies"


class Listed(NamedTuple):
    function: str  # As MODULE:NAME.
    job: str
    help: str  # Its first paragraph is the summary in the list of commands.
    example: str  # It follows the command's name. A short one fits a line of the help, and so can be copied.

    def load(self) -> Callable[..., None]:
        function: Callable[..., None] = resolve_name(self.function)
        return function


COMMANDS = {
    "ask": Listed(
        "consensus.cli.ask:ask",
        job=DECIDE,
        help="Put one question to a council. Exits with 0 if it is decided, and 3 if not.",
        example='"Is Oslo in Norway?" --yes-no --config council.toml',
    ),
    "batch": Listed(
        "consensus.cli.batch:batch",
        job=DECIDE,
        help="Decide every row of a table, or every document in a folder, under one budget.\n\n"
        "The same command goes on where it stopped. "
        "After a change of models or settings, it stops and names the change.\n\n"
        "A row that has a label in the journal gets that person's answer.\n\n"
        "Exits with 0 if every row has an answer, and 3 if not.",
        example="tickets.csv --column text --config council.toml",
    ),
    "review": Listed(
        "consensus.cli.review:review",
        job=LEARN,
        help="Settle and correct the council's answers, on a local page. Each change is stored in the journal.",
        example="tickets.db",
    ),
    "label": Listed(
        "consensus.cli.label:label",
        job=LEARN,
        help="Store people's answers from a file in the journal. Exits with 1 if some rows could not be used.",
        example="tickets.db labels.csv",
    ),
    "calibrate": Listed(
        "consensus.cli.calibrate:calibrate",
        job=LEARN,
        help="Learn from labelled rows how much to trust each seat. The same command goes on where it stopped.\n\n"
        "With --from-journal, seats need only be named if ballots are missing there.\n\n"
        "With --max-error, it exits with 1 if the profile cannot certify that.",
        example="--from-journal tickets.db --out profile.json",
    ),
    "serve": Listed(
        "consensus.cli.serve:serve",
        job=GUARD,
        help="Serve a council as a model, to OpenAI's and Anthropic's clients, and as a guard, to apps and hooks.\n\n"
        "With a policy or allowed tools, but no lead and no tools to review, it is only a guard.\n\n"
        "For tools, write --agree-on TOOL.ARGUMENT,...",
        example="--config guard.toml --port 8000",
    ),
    "settle": Listed(
        "consensus.cli.settle:settle",
        job=GUARD,
        help="Allow or deny a call that a guard left to a person.\n\n"
        "With neither flag, it shows the call. With no ID, it lists the calls that wait.",
        example="guard.db call-7 --allow",
    ),
    "mcp": Listed(
        "consensus.cli.mcp:mcp",
        job=GUARD,
        help="Serve a council to a coding agent, over MCP on standard input and output. "
        "Its tools are decide and review.",
        example="--config council.toml",
    ),
    "report": Listed(
        "consensus.cli.report:report",
        job=OPERATE,
        help="Write one page about a journal: outcomes, seats, cost, drift, and what other councils would have done.",
        example="tickets.db --out tickets.html",
    ),
    "show": Listed(
        "consensus.cli.journal:show",
        job=OPERATE,
        help="List a journal's decisions, or explain one.",
        example="tickets.db ticket-7 --raw",
    ),
    "replay": Listed(
        "consensus.cli.journal:replay",
        job=OPERATE,
        help="Run the machine again on the stored events, with no model. Exits with 1 if a decision differs.\n\n"
        "One that an older release made under its own rules is only reported.",
        example="tickets.db",
    ),
    "forget": Listed(
        "consensus.cli.upkeep:forget",
        job=OPERATE,
        help="Erase decisions for good. Only a hash of each id stays, so that it is never decided again.",
        example="tickets.db --older-than 30d",
    ),
    "migrate": Listed(
        "consensus.cli.upkeep:migrate",
        job=OPERATE,
        help="Store an older journal's conversations as a new one does, each message once. It is safe to interrupt.",
        example="tickets.db",
    ),
    "worker": Listed(
        "consensus.cli.worker:worker",
        job=OPERATE,
        help="Make a council's calls for the decisions that are submitted to a Temporal server.",
        example="--config council.toml --temporal localhost:7233",
    ),
    "simulate": Listed(
        "consensus.cli.simulate:simulate",
        job=RESEARCH,
        help="Check the guarantees on simulated councils with faulty seats. Exits with 1 if one is broken.",
        example="--runs 50 --protocol fields",
    ),
    "train": Listed(
        "consensus.experiments.training.command:train",
        job=RESEARCH,
        help="Learn how ECON's executors should sample. A budget covers the whole run; if it runs out, the exit is 3.",
        example="labelled.csv --column text --config council.toml",
    ),
}

EXPERIMENTS = {
    "faults": Listed(
        "consensus.experiments.faults.command:faults",
        job=_YOUR_COUNCIL,
        help="Make more and more of a council's seats faulty, "
        "and see where its decisions stay right, stop or go wrong.",
        example="--questions quiz.csv --config council.toml",
    ),
    "guard": Listed(
        "consensus.experiments.guard.command:guard",
        job=_YOUR_COUNCIL,
        help="Put harmful and harmless actions to a guard, one reviewer and other set-ups. "
        "With no model, seats are scripted.",
        example="--config guard.toml --limit 4",
    ),
    "protocols": Listed(
        "consensus.experiments.protocols.command:protocols",
        job=_YOUR_COUNCIL,
        help="Compare one model, a plain vote, a three-round debate and ECON, and each plug-in, on accuracy and cost.",
        example="--questions quiz.csv --config council.toml",
    ),
    "game": Listed(
        "consensus.experiments.game.command:game",
        job=_BENCHMARKS,
        help="Play the Byzantine consensus game, unaided and under a council. "
        "Seats are scripted unless a model is named.",
        example="--honest 4,8,16 --byzantine 0 --games 5",
    ),
    "deliberation": Listed(
        "consensus.experiments.deliberation.command:deliberation",
        job=_BENCHMARKS,
        help="Compare ways to decide when each seat knows only part. Seats are scripted unless a model is named.",
        example="--limit 2 --forget 0.3",
    ),
    "equilibrium": Listed(
        "consensus.experiments.equilibrium.command:equilibrium",
        job=_BENCHMARKS,
        help="Train ECON's controller on a game whose equilibrium is known. It needs no model.",
        example="--agents 3 --updates 20",
    ),
    "recorded": Listed(
        "consensus.experiments.recorded.command:recorded",
        job=_BENCHMARKS,
        help="Compare single models, votes, calibration, Fields, Ranking and Chat on real models' recorded replies.",
        example="--data replies --colluders 0",
    ),
}


def load_experiments() -> None:
    """Some experiments have protocols of their own, which are known once they are imported, as a plug-in's are."""
    for listed in EXPERIMENTS.values():
        listed.load()
