"""What the daemon finds when it examines the appliance, with the remedy for each fault."""

from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from firmware_app.protocol import Diagnose, Diagnosis
from ui_tui.commands.output import plain
from ui_tui.screens.page import Page, job
from ui_tui.widgets.bars import key
from ui_tui.widgets.panel import Reader


class DiagnosisScreen(Page[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "scroll(-1)", "Scroll", "↑↓"),
        key("down", "scroll(1)"),
        key("d", "diagnose", "Diagnose again"),
    ]

    heading = "Diagnosis"

    def body(self) -> ComposeResult:
        yield Reader()

    def on_mount(self) -> None:
        self.action_diagnose()

    def action_scroll(self, lines: int) -> None:
        self.query_one(Reader).move(lines)

    @job
    async def action_diagnose(self) -> None:
        self.say("Looking...")
        findings = (await self.console.link.ask(Diagnose(), Diagnosis)).findings
        table = Table.grid(padding=(0, 2))
        for finding in findings:
            mark = Text("ok", "bright_green") if finding.ok else Text("!!", "bold yellow")
            detail = Text(plain(finding.detail))
            if finding.remedy:
                detail.append(f"\nRemedy: {plain(finding.remedy)}", "bold")
            table.add_row(mark, Text(finding.part.capitalize(), "bold"), detail)
        self.query_one(Reader).show(table)
        self.say("Nothing is wrong." if all(finding.ok for finding in findings) else "")
