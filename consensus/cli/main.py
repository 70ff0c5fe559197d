"""The entry point. Exit 0 is decided, 3 undecided, 2 bad usage, and 1 a failed check.

The library is imported only once a command is named, so that `--help` and `--version` are quick.
"""

import gc
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from consensus.cli.catalogue import COMMANDS, EXPERIMENTS, RESEARCH
from consensus.cli.interrupts import (
    INTERRUPTED,
    leave_without_teardown,
    leaving_at_once,
    stop_watching_for_ctrl_c,
    watch_for_ctrl_c,
)

_SERVERS = {"serve", "mcp", "worker"}  # Their event loops handle Ctrl-C, but only if nothing else does.


def _resume_collector() -> None:
    """`main` pauses it while the command is imported. What that made never becomes garbage, so is not looked at."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


class _Commands(TyperGroup):
    """Lists the commands of a table, and imports only the one that is run."""

    table = COMMANDS
    path = "consensus"

    def list_commands(self, ctx: Any) -> list[str]:
        return [*self.table, *self.commands]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """As the help of a group whose commands have only a name and a summary."""
        stand_ins = [TyperCommand(name, help=row.help, rich_help_panel=row.job) for name, row in self.table.items()]
        listing = TyperGroup(
            help=self.help,
            params=self.params,
            commands=[*stand_ins, *self.commands.values()],
            rich_markup_mode=self.rich_markup_mode,
        )
        listing.format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.table:
            return self.commands.get(cmd_name)
        listed = self.table[cmd_name]
        with leaving_at_once():
            from consensus.cli.command import command_of

            command = command_of(cmd_name, listed.load())
        _resume_collector()
        command.help = listed.help
        command.epilog = f"Example:\n\n{self.path} {cmd_name} {listed.example}"
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, *words = args
        if name in self.table and any(word.startswith("--plugin") for word in words):
            self._import_plugins(ctx, name, words)
        resolved = super().resolve_command(ctx, args)
        if name in _SERVERS:
            stop_watching_for_ctrl_c()
        return resolved

    def _import_plugins(self, ctx: Any, name: str, words: list[str]) -> None:
        """Plug-ins bring flags of their own, so they are imported before the command line is read in earnest."""
        with leaving_at_once():
            from consensus.plugins.registry import brought

        lenient = {"resilient_parsing": True, "ignore_unknown_options": True, "allow_extra_args": True}
        first_look = self.get_command(ctx, name).make_context(name, words, ctx, **lenient)
        brought(first_look.params["plugin"] or ())

    def invoke(self, ctx: Any) -> Any:
        from consensus.cli.failures import explaining_errors, showing_notices

        with explaining_errors(), showing_notices():
            return super().invoke(ctx)


class _Experiments(_Commands):
    table = EXPERIMENTS
    path = "consensus experiment"


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(
    typer.Typer(cls=_Experiments, no_args_is_help=True, help="Compare protocols, and measure what faults do."),
    name="experiment",
    rich_help_panel=RESEARCH,
)


def _version() -> str:
    from importlib.metadata import version

    return version("agent-consensus")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(_version())
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Decisions that an application can rely on, from groups of LLM agents.

    A council of seats, each a model, votes on a question. Every command's --help ends with an example.
    """


def main() -> None:
    try:
        watch_for_ctrl_c()
        if sys.argv[1:] == ["--version"]:  # To parse the flag, typer would import pydantic.
            print(_version())
            return
        gc.disable()
        app(prog_name="consensus")
    except KeyboardInterrupt:  # Before the command began, or a second one while the first was being handled.
        leave_without_teardown()
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            leave_without_teardown()
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # All that is left is to close the journal and exit.
