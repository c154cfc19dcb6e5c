"""Collect unwrapped text into chunks, with the line of the file that each of its lines is from."""

from trt_triage.log.lines import Chunk


class ChunkBuilder:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._numbers: list[int] = []
        self._streams: list[str] = []
        self._in_line = False

    def add(self, text: str, line: int, stream: str = "", *, verbatim: bool = False) -> None:
        """The line breaks of `verbatim` text are the file's own; others were escaped there."""
        if not text:
            return
        skipped, self._in_line = self._in_line, not text.endswith("\n")
        count = text.count("\n") + self._in_line
        self._texts.append(text)
        self._numbers += (
            range(line + skipped, line + count) if verbatim else [line] * (count - skipped)
        )
        self._streams += [stream] * (count - skipped)

    def take(self, cell: int | None = None) -> Chunk:
        data = "".join(self._texts).encode(errors="replace")
        chunk = Chunk(data, self._numbers, self._streams, cell)
        self._texts, self._numbers, self._streams, self._in_line = [], [], [], False
        return chunk
