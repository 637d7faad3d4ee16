"""Ceilings as the technician types them, and the confirmation that a high one needs."""

import click

from dsp.stimuli import Ceiling
from ui_tui.commands.dialogue import require_consent
from ui_tui.commands.output import Failure

CONFIRM = "--confirm-ceiling"

confirm_option = click.option(
    CONFIRM, "confirmed", is_flag=True, help="Allow a high ceiling without being asked."
)


def spelled(ceiling: Ceiling) -> str:
    return f"tone {ceiling.tone_db_hl:g} dB HL, noise {ceiling.noise_db_spl:g} dB SPL"


def changed(usual: Ceiling, tone_db_hl: float | None, noise_db_spl: float | None) -> Ceiling:
    try:
        return Ceiling(
            usual.tone_db_hl if tone_db_hl is None else tone_db_hl,
            usual.noise_db_spl if noise_db_spl is None else noise_db_spl,
        )
    except ValueError as error:
        raise Failure(str(error)) from None


def confirm_rise(wanted: Ceiling, before: Ceiling, whose: str, confirmed: bool) -> None:
    """Returns only if `wanted` is no louder than `before`, or the technician has agreed to it."""
    if wanted.exceeds(before) and not confirmed:
        require_consent(f"Raise the ceilings from {whose} ({spelled(before)}) to {spelled(wanted)}?", CONFIRM)
