"""Labelled, wrapped paragraphs for a terminal. Nothing that passes through can control it."""

import shutil
import textwrap
from dataclasses import dataclass, field
from typing import Literal

from trt_triage.log.mangling import printable

LABEL_WIDTH = 11
MAX_WIDTH = 110

Style = Literal["bold", "dim", "red", "green", "yellow"]
_CODES: dict[Style, str] = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}


@dataclass(frozen=True)
class Terminal:
    colour: bool = False
    width: int = field(default_factory=lambda: shutil.get_terminal_size((MAX_WIDTH, 0)).columns)
    brief: bool = False
    """Show the short answer: one cause and one fix."""

    def paint(self, text: str, *styles: Style) -> str:
        text = printable(text)
        codes = ";".join(_CODES[style] for style in styles)
        return f"\x1b[{codes}m{text}\x1b[0m" if self.colour and codes else text

    def paragraph(self, label: str, text: str, style: Style = "bold") -> str:
        """`text`, wrapped, with `label` in the margin."""
        lines = textwrap.wrap(
            printable(text),
            max(min(self.width, MAX_WIDTH) - LABEL_WIDTH, 30),
            break_long_words=False,
            break_on_hyphens=False,
        )
        margin = self.paint(label, style) + " " * max(LABEL_WIDTH - len(label), 1)
        return margin + f"\n{' ' * LABEL_WIDTH}".join(lines) + "\n"

    def code(self, text: str, mark: str = "", *styles: Style) -> str:
        """Lines to paste: indented under a paragraph, and never wrapped."""
        indent = " " * (LABEL_WIDTH + 2)
        return "".join(
            f"{indent}{self.paint(mark + line, *styles)}".rstrip() + "\n"
            for line in text.splitlines()
        )
