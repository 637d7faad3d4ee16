"""What the commands print. Every line passes through `plain`, so users' text cannot drive the terminal."""

import os
import sys
import textwrap
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import click
import msgspec

from ui_tui.client import DaemonError
from ui_tui.words import plain


def say(text: str = "") -> None:
    """A result, on standard output."""
    write(plain(text) + "\n")


def note(text: str = "") -> None:
    """Progress or advice, on standard error. A terminal that has gone away ends nothing."""
    lines = plain(text).split("\n")
    with suppress(OSError):
        if sys.stderr.isatty():
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            lines = [textwrap.fill(line, width, subsequent_indent="  ") for line in lines]
        click.echo("\n".join(lines), err=True)


def print_json(struct: object) -> None:
    write(msgspec.json.format(msgspec.json.encode(struct)) + b"\n")


def write(result: str | bytes) -> None:
    """To standard output, as it is."""
    try:
        click.echo(result, nl=False)
    except OSError:
        sys.stdout = None  # or Python would try again as it exits
        raise


def at_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


PATH = click.Path(path_type=Path, readable=False)
"""Whoever opens it names any fault."""

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def one_of(choices: Iterable[str]) -> click.Choice[str]:
    return click.Choice(list(choices), case_sensitive=False)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


class Failure(click.ClickException):
    """One message on standard error, and exit status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(plain(message))


class Commands(click.Group):
    """What a user can put right ends a command with one line, and no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UnicodeError:  # A path may hold any bytes, but text is stored and sent as UTF-8.
            raise Failure("a name or other text holds a byte that is not UTF-8") from None
        except (DaemonError, ValueError) as error:
            raise Failure(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader has seen enough
        except OSError as error:  # A file that cannot be read has raised `FormatError`.
            raise Failure(f"cannot write {error.filename or 'the output'}: {error.strerror}") from None
