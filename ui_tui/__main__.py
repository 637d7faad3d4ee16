"""`python -m ui_tui` is `edgetone`."""

from ui_tui.cli import main

main(prog_name="edgetone")
