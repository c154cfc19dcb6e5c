"""A Jupyter notebook's outputs. Its code and its prose say nothing of what happened."""

import re
from collections.abc import Iterator

from trt_triage.errors import InputError
from trt_triage.log.formats.builder import ChunkBuilder
from trt_triage.log.formats.json_stream import Item, read_items
from trt_triage.log.lines import Chunk
from trt_triage.log.mangling import printable

# IPython shows the source around each frame's line, which it marks with an arrow.
_SOURCE_AROUND = re.compile(r"(?m)^ +\d+(?: .*)?\n")
_ARROW = re.compile(r"(?m)^-*> *\d+ ")


def read_notebook(texts: Iterator[str]) -> Iterator[Chunk]:
    """Cells are counted from 1, whatever their kind."""
    builder, cell, exception = ChunkBuilder(), None, ""
    for items in read_items(texts):
        for item in items:
            match item.path:
                case ("cells", int(index), "outputs", _, *field) if item.value:
                    if index + 1 != cell:
                        yield builder.take(cell)
                    cell = index + 1
                    exception = item.value if field == ["ename"] else exception
                    builder.add(_text(item, field, exception), item.line)
        yield builder.take(cell)
    if cell is None:
        raise InputError("the notebook has no outputs: run it, and save it with them")


def _text(item: Item, field: list[str | int], exception: str) -> str:
    text: str = item.value
    match field:
        case ["text", *_]:  # A stream's line can go on in the next output.
            return text
        case ["data", "text/plain", *_]:
            return text.removesuffix("\n") + "\n"
        case ["ename"]:
            return "\n"
        case ["traceback", _]:
            text = _ARROW.sub("", _SOURCE_AROUND.sub("", printable(text) + "\n"))
            return "ERROR: " * text.startswith((f"{exception}:", f"{exception}\n")) + text
    return ""
