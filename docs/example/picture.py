"""Draw answer.svg from the real answer to the log of docs/start.md."""

import io
import re
from pathlib import Path

from rich.console import Console
from rich.text import Text

from trt_triage import triage
from trt_triage.render.terminal import Terminal
from trt_triage.render.text import stream_report

HERE = Path(__file__).parent
LOG = HERE.parents[1] / "corpus/trtexec-8.5/uint8-transpose.log"
WIDTH = 110


def picture() -> str:
    answer = stream_report(triage(LOG), Terminal(colour=True, width=WIDTH, brief=True))
    console = Console(file=io.StringIO(), record=True, width=WIDTH)
    console.print(Text.from_ansi("".join(answer)))
    drawn = console.export_svg(title="trt-triage", unique_id="answer")
    return re.sub(r"(?s)\s*@font-face \{.*?\}", "", drawn)  # Its fonts are on another host.


if __name__ == "__main__":
    (HERE / "answer.svg").write_text(picture(), encoding="utf-8")
