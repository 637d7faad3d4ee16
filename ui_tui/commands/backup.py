"""`backup` and `restore`. The database goes through the socket, so neither needs root."""

import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click
import pyrage

from edgetone.files.text import reading
from firmware_app.protocol import RESTORE_CHUNK_BYTES, BackupChunk, ReadBackup, Restore, Restored
from ui_tui.client import WHOLE_DATABASE_TIMEOUT_S, Client, Connection, Unreachable
from ui_tui.commands.dialogue import can_ask, command
from ui_tui.commands.output import PATH, Failure, say
from ui_tui.report.deliver import whole_file
from ui_tui.words import count

_AGE_HEADER = b"age-encryption.org/"
_LEAST_PASSPHRASE_CHARS = 12


@command
@click.argument("file", type=PATH)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option("--even-if-damaged", is_flag=True, help="Copy a database in which some rows are damaged.")
@click.option("--encrypt", is_flag=True, help="Under a passphrase, which is asked for or read from stdin.")
def backup(daemon: Client, file: Path, force: bool, even_if_damaged: bool, encrypt: bool) -> None:
    """Copy every exam and calibration to FILE, even during an exam.

    Every row is checked first. The file appears whole or not at all, and only you can read it.
    """
    target = Path(os.path.realpath(file))
    _refuse_to_replace(target, force)
    passphrase = _passphrase(twice=True) if encrypt else ""
    if encrypt and len(passphrase) < _LEAST_PASSPHRASE_CHARS:
        raise Failure(f"a passphrase needs {_LEAST_PASSPHRASE_CHARS} characters, so no backup was written")
    with whole_file(target) as draft:
        parts = _download(daemon, even_if_damaged)
        draft.writelines([pyrage.passphrase.encrypt(b"".join(parts), passphrase)] if encrypt else parts)
        size_bytes = draft.tell()
        _refuse_to_replace(target, force)
    if encrypt:
        say(f"Wrote {file}, {size_bytes:,} bytes. It is encrypted, and is lost if its passphrase is.")
        return
    say(f"Wrote {file}, {size_bytes:,} bytes. It holds patients' data and is not encrypted.")
    if target.stat().st_mode & 0o077:
        say("This file system keeps no permissions, so other users can read the file.")


def _passphrase(twice: bool = False) -> str:
    if can_ask():
        typed = click.prompt("The backup's passphrase", hide_input=True, confirmation_prompt=twice, err=True)
        return str(typed)
    return sys.stdin.buffer.readline().decode().rstrip("\r\n")


def _decrypted(backup: IO[bytes]) -> IO[bytes]:
    """In memory, so that the plain text reaches no disk but the daemon's."""
    encrypted = backup.read(len(_AGE_HEADER)) == _AGE_HEADER
    backup.seek(0)
    try:
        return io.BytesIO(pyrage.passphrase.decrypt(backup.read(), _passphrase())) if encrypted else backup
    except pyrage.DecryptError as error:
        raise Failure(f"nothing was restored: a wrong passphrase, or a damaged backup ({error})") from None


def _refuse_to_replace(target: Path, force: bool) -> None:
    if target.exists() and not target.is_file():
        raise Failure(f"{str(target)!r} is not a file: name the file to write")
    if target.exists() and target.stat().st_size and not force:
        raise Failure(f"{str(target)!r} exists: choose another name, or replace it with --force")


def _download(daemon: Client, even_if_damaged: bool) -> Iterator[bytes]:
    offset = 0
    with Connection(daemon.path, WHOLE_DATABASE_TIMEOUT_S) as connection:
        while True:
            chunk = connection.ask(ReadBackup(offset, even_if_damaged), BackupChunk)
            yield chunk.data
            if (offset := offset + len(chunk.data)) >= chunk.total_bytes:
                return
            if not chunk.data:
                raise Failure("the daemon's copy ended early, so no backup was written")


@command
@click.argument("file", type=PATH)
@click.option("--even-if-damaged", is_flag=True, help="Take a backup in which some rows are damaged.")
def restore(daemon: Client, file: Path, even_if_damaged: bool) -> None:
    """Add what is missing or damaged from the backup FILE.

    Later exams, answers, corrections and deletions stay, and so do the calibration and lowered ceilings.
    The daemon must be running, as it will even with a damaged or missing database.
    An encrypted backup's passphrase is asked for, or read from standard input.
    """
    with reading(file):
        if file.exists() and not file.is_file():
            raise Failure(f"{str(file)!r} is not a file: name a backup")
        with file.open("rb") as stored, _decrypted(stored) as backup, _connect(daemon) as connection:
            total_bytes, offset = backup.seek(0, os.SEEK_END), backup.seek(0)
            reply = Restored(done=False)
            while not reply.done:
                data = backup.read(RESTORE_CHUNK_BYTES)
                if offset and not data:
                    raise Failure(f"nothing was restored: {str(file)!r} changed while it was read")
                reply = connection.ask(Restore(offset, data, total_bytes, even_if_damaged), Restored)
                offset += len(data)
    say(f"Restored {count(reply.added, 'exam')} from {file}. The database now holds {reply.exams:,}.")
    if reply.renumbered:
        say("They have new numbers, since theirs were taken.")
    if reply.updated:
        say(f"The backup mended or completed {count(reply.updated, 'exam')}.")
    if reply.erased:
        say(f"Left out as deleted: {count(reply.erased, 'exam')}.")
    if reply.deleted_elsewhere:
        kept = count(reply.deleted_elsewhere, "exam")
        say(f"Kept here, though deleted where the backup was made: {kept}. To remove any: edgetone delete")
    if reply.differ:
        say(f"Keep the backup: it has other answers than the database for {count(reply.differ, 'exam')}.")
    if reply.kept_as:
        say(f"The damaged database is kept as {reply.kept_as}.")
    if not reply.carried_over:
        say("Ceilings lowered since the backup may be lost: ask each patient, and repeat any correction.")
        say("Check the calibration with: edgetone doctor")


def _connect(daemon: Client) -> Connection:
    try:
        return Connection(daemon.path, WHOLE_DATABASE_TIMEOUT_S)
    except Unreachable as error:
        raise Failure(
            f"nothing was restored: {error} The daemon does the restoring, and runs even with a damaged "
            "database. If it is stopped: sudo systemctl start edgetoned"
        ) from None
