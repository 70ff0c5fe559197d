"""The entry point. Exit 0 is decided, 3 undecided, 2 bad usage, and 1 a failed check."""

import logging
import signal
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from consensus.cli.catalogue import COMMANDS, EXPERIMENTS, RESEARCH
from consensus.cli.command import command_of
from consensus.cli.interrupts import leave_without_teardown, leaving_at_once, was_pressed, watch_for_ctrl_c
from consensus.cli.terminal import BAD_USAGE, INTERRUPTED, warn
from consensus.errors import JournalError
from consensus.output import NOTICES, cause_and_cure
from consensus.plugins.registry import brought

_SERVERS = {"serve", "mcp", "worker"}  # Their event loops handle Ctrl-C, but only if nothing else does.


class _Commands(TyperGroup):
    """Imports only the command that is run."""

    table, path = COMMANDS, "consensus"

    def list_commands(self, ctx: Any) -> list[str]:
        return [*self.table, *self.commands]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.table:
            return self.commands.get(cmd_name)
        listed = self.table[cmd_name]
        with leaving_at_once():
            command = command_of(cmd_name, resolve_name(f"consensus.cli.{listed.function}"))
        command.rich_help_panel, command.epilog = listed.job, f"Example:\n\n{self.path} {cmd_name} {listed.example}"
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Plug-ins bring flags of their own, so they are imported before the command line is read in earnest."""
        if args[0] in self.table and any(word.startswith("--plugin") for word in args):
            lenient = {"resilient_parsing": True, "ignore_unknown_options": True, "allow_extra_args": True}
            first_look = self.get_command(ctx, args[0]).make_context(args[0], args[1:], ctx, **lenient)
            brought(first_look.params["plugin"] or ())
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """The library's errors already name their cause and cure, so a traceback would only bury them."""
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, typer.Exit):
            raise
        except Exception as error:
            if was_pressed():
                raise typer.Exit(INTERRUPTED) from None
            if not isinstance(error, ValueError | JournalError | ImportError | OSError):
                raise
            warn(f"Error: {_in_words(error)}")
            raise typer.Exit(BAD_USAGE) from None


def _in_words(error: Exception) -> str:
    if not isinstance(error, OSError) or error.errno is None:
        return str(error)
    if error.filename is None:
        return f"The command cannot go on: {cause_and_cure(error)}"
    return f"{error.filename} cannot be used: {cause_and_cure(error)}"


class _Experiments(_Commands):
    table, path = EXPERIMENTS, "consensus experiment"


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(
    typer.Typer(cls=_Experiments, no_args_is_help=True, help="Compare protocols, and measure what faults do."),
    name="experiment",
    rich_help_panel=RESEARCH,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("agent-consensus"))
        raise typer.Exit


def _show_instead(notice: logging.LogRecord) -> bool:
    warn(notice.getMessage())
    return False


@app.callback()
def _options(
    context: typer.Context,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Decisions that an application can rely on, from groups of LLM agents.

    A council of seats, each a model, votes on a question. Every command's --help ends with an example.
    """
    NOTICES.addFilter(_show_instead)
    context.call_on_close(lambda: NOTICES.removeFilter(_show_instead))


def main() -> None:
    try:
        if _SERVERS.isdisjoint(sys.argv[1:2]):
            watch_for_ctrl_c()
        app(prog_name="consensus")
    except KeyboardInterrupt:  # Before the command began, or a second one while the first was being handled.
        leave_without_teardown()
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            leave_without_teardown()
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # All that is left is to close the journal and exit.
