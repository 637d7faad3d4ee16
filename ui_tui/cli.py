"""`edgetone`: the technician's console and commands.

A subcommand's module is imported only when it runs, so that `stop` and `status` start fast on a Pi.
"""

import socket as sockets
from importlib import import_module
from pathlib import Path

import click

from firmware_app.protocol import DEFAULT_SOCKET
from ui_tui.commands.output import Commands, Failure, at_terminal

_COMMANDS = {
    "demo": "demo",
    "practice": "practice",
    "run": "run watch",
    "control": "status pause resume stop park skip finish ceiling too-loud",
    "history": "exams show move void comment delete",
    "export": "export compare",
    "export_all": "export-all",
    "backup": "backup restore",
    "audiogram": "audiogram",
    "cards": "cards",
    "calibrate": "calibrate",
    "upkeep": "check buttons doctor",
}
_MODULES = {name: module for module, names in _COMMANDS.items() for name in names.split()}


class _LoadedOnUse(Commands):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"ui_tui.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(
    cls=_LoadedOnUse, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option(
    "--socket",
    type=click.Path(path_type=Path, readable=False),
    default=DEFAULT_SOCKET,
    show_default=True,
    envvar="EDGETONE_SOCKET",
    show_envvar=True,
    help="The daemon's socket.",
)
@click.version_option(package_name="edgetone", prog_name="edgetone")
@click.pass_context
def main(ctx: click.Context, socket: Path) -> None:
    """Find the edge frequency of a cochlear dead region. With no command, open the console.

    Research software, not a certified medical device.
    """
    ctx.obj = socket
    if not hasattr(sockets, "AF_UNIX") and ctx.invoked_subcommand != "practice":
        raise Failure("on Windows only `edgetone practice` runs. The rest needs Linux or macOS")
    if ctx.invoked_subcommand is not None:
        return
    if not at_terminal():
        raise Failure("the console needs a terminal (over SSH, use ssh -t). For scripts, see edgetone --help")
    from ui_tui.console import run_console

    run_console(socket)
