"""`python -m ui_tui` is `edgetone`."""

from ui_tui.launch import main

main()
