"""Questions to the technician. They go to standard error, which leaves standard output to the result."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from ui_tui.commands.output import Failure, note, plain


def ask_text(question: str) -> str:
    """A line, which may be empty. Ctrl-C or the end of input raises `click.Abort`."""
    text: str = click.prompt(plain(question), default="", show_default=False, prompt_suffix=" ", err=True)
    return text.strip()


def ask_choice(question: str, choices: Sequence[str]) -> str:
    """One of the choices, or any beginning that only one has. There is no default to press through."""
    while True:
        typed = ask_text(f"{question} [{'/'.join(choices)}]").casefold()
        matches = [choice for choice in choices if choice.casefold().startswith(typed)]
        if typed and len(matches) == 1:
            return matches[0]
        note(f"Type one of: {', '.join(choices)}.")


def ask_yes(question: str) -> bool:
    return ask_choice(question, ("yes", "no")) == "yes"


def require_consent(question: str, option: str) -> None:
    """Asks at a terminal. A script has to give `option` instead."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise Failure(f"{question} To confirm, give {option}")
    if not ask_yes(question):
        raise Failure("not confirmed, so nothing was changed")


@contextmanager
def hangup_interrupts() -> Iterator[None]:
    """Makes a closed terminal and SIGTERM unwind as Ctrl-C does. Under nohup a hang-up stays ignored."""
    numbers = [n for n in (signal.SIGHUP, signal.SIGTERM) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
