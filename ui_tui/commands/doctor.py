"""`doctor`: what is wrong with the appliance, and the remedy."""

import stat
from pathlib import Path

import click
from msgspec import Struct

from firmware_app.protocol import Diagnose, Diagnosis, GetStatus, Status
from ui_tui.client import Unreachable, ask
from ui_tui.commands.output import Failure, json_option, print_json, say
from ui_tui.commands.state import last_check
from ui_tui.commands.summary import field

_START = (
    "Start it with 'sudo systemctl restart edgetoned'. If it does not stay up, 'journalctl -u edgetoned' "
    "says why."
)


class Line(Struct, frozen=True):
    """A finding of the daemon's, or one about the daemon."""

    part: str
    ok: bool
    detail: str
    remedy: str = ""


@click.command()
@json_option
@click.pass_obj
def doctor(socket: Path, as_json: bool) -> None:
    """Name what is wrong with the appliance, and the remedy.

    It looks at the daemon, card, pins, tables, calibration, database, disk and clock, and plays nothing.
    The exit status is 1 if anything is wrong.
    """
    try:
        findings = ask(socket, Diagnose(), Diagnosis).findings
        status = ask(socket, GetStatus(), Status)
    except Unreachable as error:
        lines = [Line("daemon", False, *_why_unreachable(socket, error))]
    else:
        lines = [Line("daemon", True, f"answers at {socket}{', SIMULATED' * status.simulated}")]
        lines += [Line(found.part, found.ok, found.detail, found.remedy) for found in findings]
        if status.state == "fault" and all(line.ok for line in lines):
            lines.append(
                Line("last fault", False, status.message, "Once it is mended, run 'edgetone resume'.")
            )
        if not status.simulated:
            failed = status.health.checked_at is not None and not status.health.check_passed
            remedy = "Mend what failed, and run 'edgetone check' again." if failed else ""
            lines.append(Line("daily check", not failed, last_check(status.health), remedy))
    wrong = dict.fromkeys(line.part for line in lines if not line.ok)
    if as_json:
        print_json({"ok": not wrong, "findings": lines})
    else:
        for line in lines:
            say("\n".join(field(line.part, f"{'ok' if line.ok else 'WRONG'}: {line.detail}")))
            if line.remedy:
                say("\n".join(field("", f"Remedy: {line.remedy}")))
    if wrong:
        raise Failure(f"something is wrong with: {', '.join(wrong)}")


def _why_unreachable(socket: Path, error: Unreachable) -> tuple[str, str]:
    cause = error.__context__
    if isinstance(cause, PermissionError):
        return (
            f"you may not use {socket}",
            "Run 'sudo usermod --append --groups edgetone $USER', then log out and in again.",
        )
    if isinstance(cause, FileNotFoundError):
        return (
            f"there is no socket at {socket}: the daemon is not running, or listens elsewhere",
            f"{_START} If the settings name another socket, give it with --socket. "
            "To try Edgetone without an appliance, run 'edgetone demo'.",
        )
    if isinstance(cause, ConnectionRefusedError):
        if stat.S_ISSOCK(socket.stat().st_mode):
            return f"nothing listens at {socket}: the daemon has ended", _START
        return (
            f"{socket} is not a socket",
            "Give --socket the path that is 'socket' in the daemon's settings.",
        )
    if isinstance(cause, TimeoutError):
        return "the daemon is there, but does not answer", _START
    return str(error), _START
