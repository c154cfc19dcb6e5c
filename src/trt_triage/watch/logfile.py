"""The log of a watched command. A full disk loses part of the file, and nothing else."""

import io
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from trt_triage.errors import InputError
from trt_triage.log.lines import CHUNK

HELD = 1 << 23
"""What could not be written is held in memory, up to this many bytes at each end."""


class LogFile:
    def __init__(self, path: Path | None) -> None:
        """With no `path`, a new file in the first of two folders that takes one."""
        self.path: Path | None = None
        self.problem: str | None = None
        """Why the file lacks some of the log, or why there is none."""
        self._file: BinaryIO = io.BytesIO()
        self._lock = Lock()
        self._written = self._lost_lines = 0
        self._first, self._last = bytearray(), bytearray()
        self._readable: int | None = None
        if path:
            self._create(path)
        else:
            self._create_somewhere()

    def _create(self, path: Path) -> None:
        try:
            self.path, self._file = path, path.open("x+b", buffering=0)
        except OSError as error:
            raise InputError(f"cannot create the log {path}: {error.strerror}") from error

    def _create_somewhere(self) -> None:
        prefix = time.strftime("trt-triage-%Y%m%d-%H%M%S-")
        for folder in (os.curdir, None):
            try:
                descriptor, name = tempfile.mkstemp(".log", prefix, folder)
            except OSError as error:
                self.problem = error.strerror
            else:
                self.path, self.problem = Path(name), None
                self._file = os.fdopen(descriptor, "r+b", buffering=0)
                return

    def discard(self) -> None:
        self._file.close()
        if self.path:
            self.path.unlink()

    def write(self, data: bytes) -> None:
        with self._lock:
            try:
                self._file.seek(self._written)
                while data and not self.problem:
                    count = self._file.write(data)
                    self._written, data = self._written + count, data[count:]
            except OSError as error:
                self.problem = error.strerror
            self._hold(data)

    def _hold(self, data: bytes) -> None:
        room = HELD - len(self._first)
        self._first += data[:room]
        self._last += data[room:]
        excess = max(len(self._last) - HELD, 0)
        self._lost_lines += self._last.count(b"\n", 0, excess)
        del self._last[:excess]

    @property
    def size(self) -> int:
        """Of the part of the log that is whole."""
        return self._written + len(self._first)

    def stop_reading(self) -> None:
        """What is written from now on goes to the file, and is left out of `pieces`."""
        self._readable = None if self.problem else self.size

    def read(self, offset: int) -> bytes:
        """A piece from the part of the log that is whole, even if the command deleted the file."""
        with self._lock:
            if offset >= self._written:
                start = offset - self._written
                return bytes(self._first[start : start + CHUNK])
            self._file.seek(offset)
            return self._file.read(CHUNK)

    def pieces(self) -> Iterator[bytes]:
        """The log so far. Lines that were lost are empty."""
        offset, end = 0, self.size if self._readable is None else self._readable
        while piece := self.read(offset)[: end - offset]:
            offset += len(piece)
            yield piece
        for done in range(0, self._lost_lines, CHUNK):
            yield b"\n" * min(CHUNK, self._lost_lines - done)
        with self._lock:
            last = bytes(self._last)
        yield last
