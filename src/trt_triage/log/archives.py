"""Stream the logs out of a compressed file or an archive. Nothing is extracted."""

import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING

import stringzilla

from trt_triage.errors import InputError
from trt_triage.log.lines import CHUNK, Chunk
from trt_triage.log.mangling import printable
from trt_triage.log.source import PACKED, EmptyLog, read_text

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_UNPACKED = 1 << 32
MAX_MEMBERS = 10_000
MAX_DEPTH = 3
"""Enough for a .gz in a .tar.gz."""

_DAMAGE = (
    EOFError,
    OSError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    NotImplementedError,
    UnicodeDecodeError,
)
_LOG_NAME = re.compile(
    r"(?i)(?:^[^.]+|\.(?:txt|log|out|err|stdout|stderr|json|jsonl|ndjson|csv|tsv|ipynb|html?"
    r"|[oe]?\d+|log[.-][\w-]+))(?:\.(?:gz|bz2|xz))?$|\.(?:gz|bz2|xz|tgz|tar|zip)$"
)
# GitHub Actions has each job's log twice: whole, as 0_job.txt, and in steps, as job/1_step.txt.
_JOB, _STEP = re.compile(r"-?\d+_([^/]+)\.txt"), re.compile(r"([^/]+)/\d+_[^/]+\.txt")
_NOT_LOGS = {"data.pkl": "a PyTorch model", "[Content_Types].xml": "an Office document"}


class _TooLarge(InputError):
    def __init__(self, excess: str) -> None:
        super().__init__(f"the archive {excess}: unpack the log and pipe it in")


class _File(io.RawIOBase):
    """Pieces of bytes as a file, for the libraries that read one."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        rest, target = self._rest or memoryview(next(self._pieces, b"")), memoryview(buffer)
        # A short read keeps a live stream moving, but gzip wants its few bytes of magic whole.
        while len(rest) < len(target) <= 16 and (more := next(self._pieces, b"")):
            rest = memoryview(bytes(rest) + more)
        count = min(len(rest), len(target))
        target[:count], self._rest = rest[:count], rest[count:]
        return count


def unpack(raw: Iterator[bytes]) -> Iterator[Chunk]:
    """What comes before any damage is read. Raises InputError if that is nothing."""
    archive, found = _Unpacker(), False
    try:
        for chunk in archive.read(raw, depth=0):
            found = True
            yield chunk
    except EmptyLog:
        pass
    except _DAMAGE as error:
        archive.damage = str(error)
    if not found:
        problem = f"is damaged ({archive.damage})" if archive.damage else "holds no log"
        raise InputError(f"the archive {problem}")
    if archive.damage:
        yield Chunk(b"", warning=f"It is damaged or cut short ({archive.damage}).")
    if archive.unread:
        warning = f"Members that are not logs, or are encrypted: {archive.unread}."
        yield Chunk(b"", warning=warning)


class _Unpacker:
    def __init__(self) -> None:
        self.damage: str | None = None
        self.unread = 0
        self._unpacked = self._members = 0

    def read(self, raw: Iterator[bytes], depth: int) -> Iterator[Chunk]:
        first = next(raw, b"")
        raw = chain([first], raw)
        if not (packed := PACKED.match(first)):
            yield from read_text(raw)
        elif depth >= MAX_DEPTH:
            raise _TooLarge(f"is nested more than {MAX_DEPTH} deep")
        elif packed.lastgroup == "zip":
            yield from self._zip(raw, depth + 1)
        elif packed.lastgroup == "tar":
            yield from self._tar(raw, depth + 1)
        else:
            with import_module(str(packed.lastgroup)).open(_File(raw)) as file:
                yield from self.read(self._pieces(file), depth + 1)

    def _pieces(self, file: IO[bytes]) -> Iterator[bytes]:
        """Damage ends the pieces and nothing else, so that the text before it is all read."""
        try:
            for piece in iter(partial(file.read1, CHUNK), b""):  # type: ignore[attr-defined]
                self._unpacked += len(piece)
                if self._unpacked > MAX_UNPACKED:
                    raise _TooLarge(f"unpacks to more than {MAX_UNPACKED >> 30} GiB")
                yield piece
        except _DAMAGE as error:
            self.damage = str(error)

    def _zip(self, raw: Iterator[bytes], depth: int) -> Iterator[Chunk]:
        with tempfile.SpooledTemporaryFile(1 << 24) as copy:  # A zip's index is at its end.
            for piece in raw:
                copy.write(piece)
            with zipfile.ZipFile(copy) as archive:
                files = {info.filename: info for info in archive.infolist() if not info.is_dir()}
                for name, job in _in_reading_order(list(files)):
                    info = files[name]
                    # zipfile unpacks its other methods with no bound on memory.
                    plain = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                    if self._takes(name, plain and not info.flag_bits & 1):
                        with archive.open(info) as file:
                            yield from self._member(name, job, file, depth)

    def _tar(self, raw: Iterator[bytes], depth: int) -> Iterator[Chunk]:
        with tarfile.open(fileobj=io.BufferedReader(_File(raw)), mode="r|") as archive:
            for info in archive:
                if not info.isfile():
                    self._count_member()
                elif self._takes(info.name) and (file := archive.extractfile(info)):
                    yield from self._member(info.name, info.name, file, depth)

    def _takes(self, name: str, readable: bool = True) -> bool:
        self._count_member()
        base = PurePosixPath(name).name
        if base in _NOT_LOGS:
            raise InputError(f"the input is {_NOT_LOGS[base]}, not a log")
        if base.startswith("."):  # Such as the copies of attributes that macOS adds.
            return False
        taken = readable and bool(_LOG_NAME.search(base))
        self.unread += not taken
        return taken

    def _count_member(self) -> None:
        self._members += 1
        if self._members > MAX_MEMBERS:
            raise _TooLarge(f"has more than {MAX_MEMBERS:,} members")

    def _member(self, name: str, job: str, file: IO[bytes], depth: int) -> Iterator[Chunk]:
        name, number = printable(name.encode(errors="replace").decode()), 1
        try:
            for chunk in self.read(self._pieces(file), depth):
                count = stringzilla.count(chunk.data, b"\n")
                numbers = chunk.numbers or range(number, number + count + 1)
                member = "/".join(filter(None, (name, chunk.member)))
                yield chunk._replace(numbers=numbers, member=member, job=f"{job}/{chunk.job}")
                number += count
        except _TooLarge:
            raise
        except InputError as error:
            self.unread += not isinstance(error, EmptyLog)


def _in_reading_order(names: list[str]) -> Iterator[tuple[str, str]]:
    """Each member with the job that it is a part of."""
    whole = {job[1] for name in names if (job := _JOB.fullmatch(name))}
    for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)):
        step = _STEP.fullmatch(name)
        if not (step and step[1] in whole):
            yield name, step[1] if step else name
