"""What a file that should be an engine or a model really is, from its first bytes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

ENGINE_SUFFIXES = (".engine", ".plan", ".trt")
Kind = Literal[
    "engine", "old-engine", "onnx", "empty", "lfs-pointer", "zip", "pickle", "web-page", "unknown"
]
_STARTS: dict[bytes, Kind] = {
    b"version https://git-lfs": "lfs-pointer",
    b"PK\x03\x04": "zip",
    b"\x80\x02": "pickle",
    b"<!doctype html": "web-page",
    b"<html": "web-page",
}
_HEADER = 28
_MAX_PREFIX = 1 << 24


@dataclass(frozen=True)
class Contents:
    path: Path
    kind: Kind
    size: int
    expected: int | None = None
    """The size that the file's own header gives, where its layout is known."""
    release: str | None = None
    """The TensorRT that built it."""
    rtx: bool = False
    prefix: int = 0
    """The length of a wrapper's header, in front of the engine."""
    ultralytics: bool = False

    @property
    def is_whole(self) -> bool:
        return self.expected == self.size


def is_meant_as_engine(path: Path) -> bool:
    """By its name, or by its first bytes unless it is named as a model."""
    contents = None if path.suffix == ".onnx" else read_contents(path)
    return bool(contents and (path.suffix in ENGINE_SUFFIXES or "engine" in contents.kind))


def read_contents(path: Path) -> Contents | None:
    """None unless it is a regular file that can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return _identify(path, file, path.stat().st_size)
    except OSError:
        return None


def _identify(path: Path, file: BinaryIO, size: int) -> Contents:
    head = file.read(256)
    length = int.from_bytes(head[:4], "little")
    if head[4:6] == b'{"' and length < min(size, _MAX_PREFIX):
        file.seek(4)
        metadata, header = file.read(length), file.read(_HEADER)
        if header[1:4] == b"trt":
            return _engine(path, header, size, 4 + length, b"ultralytics" in metadata.lower())
    if head[1:4] == b"trt":
        return _engine(path, head, size)
    for start, kind in _STARTS.items():
        if head.lstrip().lower().startswith(start.lower()):
            pointed = re.search(rb"\nsize (\d{1,15})\b", head) if kind == "lfs-pointer" else None
            return Contents(path, kind, size, int(pointed[1]) if pointed else None)
    # A model starts with its IR version, and goes on to a string or to its graph.
    if re.match(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", head):
        return Contents(path, "onnx", size, _protobuf_size(file, size))
    return Contents(path, "unknown" if size else "empty", size)


def _engine(
    path: Path, header: bytes, size: int, prefix: int = 0, ultralytics: bool = False
) -> Contents:
    """NVIDIA does not promise the layout, so numbers that make no sense are not reported."""
    rtx, counted = header[:4] == b"vtrt", int.from_bytes(header[16:24], "little")
    release = header[24:_HEADER]
    major = release[0] if len(release) == 4 else 0
    known = (rtx and 1 <= major < 8) or (header[:4] == b"ftrt" and 8 <= major < 30)
    if not (known and _HEADER < counted < 1 << 42):
        return Contents(path, "old-engine", size, prefix=prefix, ultralytics=ultralytics)
    version = ".".join(map(str, release))
    return Contents(path, "engine", size, prefix + counted, version, rtx, prefix, ultralytics)


def _protobuf_size(file: BinaryIO, size: int) -> int | None:
    """Where the last of the top-level fields ends."""
    file.seek(0)
    for _ in range(10_000):
        if file.tell() >= size:
            return file.tell()
        tag, value = _varint(file), _varint(file)
        if tag is None or value is None or tag & 7 not in (0, 2) or value >> 42:
            return None
        file.seek(value if tag & 7 else 0, 1)
    return None


def _varint(file: BinaryIO) -> int | None:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            return None
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    return None
