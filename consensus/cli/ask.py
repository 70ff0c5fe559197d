"""`consensus ask`."""

import json
from typing import Annotated, Any

import typer

from consensus.adapters.files.older_rows import older_question, stored_hash
from consensus.cli.flags import CouncilFlags
from consensus.cli.live import live_seats
from consensus.cli.private import Private, private_texts, with_named_seats
from consensus.cli.table_flags import ABOUT_A_DOCUMENT
from consensus.cli.terminal import UNDECIDED, cure_for, say, warn
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.driver.question import MAX_QUESTION_CHARS
from consensus.explain import printable_lines
from consensus.outcome import Decided, Outcome
from consensus.sources.files import DocumentFile
from consensus.sources.parser_process import ParserProcess
from consensus.sources.source import Source
from consensus.tasks import run_sync


def _piped_question() -> str:
    try:
        text = typer.get_text_stream("stdin", "utf-8-sig").read(MAX_QUESTION_CHARS + 1)
    except UnicodeError:
        raise ValueError("Standard input is not UTF-8 text. Convert it, as with iconv -t utf-8.") from None
    return text.strip()


def _source(question: str, names: list[str]) -> Source:
    files = list(map(DocumentFile.open, names))
    with ParserProcess() as parser:
        documents = tuple(file.parsed(parser) for file in files)
    return Source(documents, stored_hash(older_question(question, files)))


def ask(
    question: Annotated[str, typer.Argument(help="The question, or - to read it from standard input.")],
    id: Annotated[str | None, typer.Option(help="Names the decision, so that the journal can resume it.")] = None,
    retry_undecided: Annotated[
        bool, typer.Option("--retry-undecided", help="Ask again if the stored outcome is undecided.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the outcome, as JSON.")] = False,
    private: Private = None,
    attach: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A document or an image to ask about. Repeatable.")
    ] = None,
    *,
    flags: CouncilFlags,
) -> None:
    if question == "-":
        question = _piped_question()
    texts = private_texts(private or [])
    council = with_named_seats(flags, list(texts))
    if council.plan.reader is None:
        raise ValueError("Say what to rank, as in --rank --options a,b,c.")
    source = _source(question, attach) if attach else None
    if source and not question.strip():
        question = ABOUT_A_DOCUMENT
    case = Case(council.plan, question, source=source, id=id, private=texts, retry_undecided=retry_undecided)
    with live_seats(council.seats) as watchers:
        outcome = run_sync(decide(case, watchers))
    cause = common_failure(outcome)
    if as_json:
        say(outcome.to_json())
    else:
        _say_outcome(outcome, is_prose=case.reader.is_prose, is_brief=cause is not None)
    if cause:
        warn(cause)
    if not outcome.decided:
        raise typer.Exit(UNDECIDED)


def _say_outcome(outcome: Outcome[Any], *, is_prose: bool, is_brief: bool) -> None:
    explanation = outcome.explain()
    headline = explanation.partition("\n")[0]
    say(headline if is_brief else explanation)
    if isinstance(outcome, Decided) and is_prose:
        say("\n" + printable_lines(outcome.value))
    elif isinstance(outcome.partial, dict):
        say("\n" + printable_lines(json.dumps(outcome.partial, indent=2, ensure_ascii=False)))


def common_failure(outcome: Outcome[Any]) -> str | None:
    """The cause and cure, when no seat gave a ballot and all of them ended on one kind of fault."""
    last_faults = {fault.seat: fault for fault in outcome.faults}.values()
    kinds = {fault.kind for fault in last_faults}
    if outcome.ballots or len(kinds) != 1:
        return None
    (kind,) = kinds
    details = list(dict.fromkeys(fault.detail.removesuffix(".") for fault in last_faults))
    listed = ".\n".join(details[:5])
    return f"Every seat failed ({kind}): {listed}.{cure_for(kind)}"
