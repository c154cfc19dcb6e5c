"""Bytes to chunks of a log's text: unpacked, decoded and unwrapped. Refuses what is not a log."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import webencodings

from trt_triage.errors import InputError
from trt_triage.log.formats.detect import unwrap
from trt_triage.log.lines import CHUNK, Chunk

SAMPLE = 4096
PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY)|(?P<lzma>\xfd7zXZ)|(?P<zip>PK\x03\x04|PK\x05\x06)"
    rb"|(?P<tar>(?s:.){257}ustar[\x00 ])"
)

_NOT_LOGS = (
    (r"\x08[\x01-\x20][\x12\x1a\x22\x28\x3a]", "an ONNX model, not a log: use `trt-triage check`"),
    (r"[fp]trt[\x00-\x08]", "a TensorRT engine, not a log: give the output of the failing command"),
    (r"\(\ufffd/\ufffd|7z\ufffd|Rar!\x1a|\x04\"M\x18", "compressed: unpack it and pipe it in"),
    (r"LPKSHHRH", "a journal: pipe in `journalctl --file FILE`"),
    (r"(?:[^\x00]\x00){16}|(?:\x00[^\x00]){16}", "UTF-16 with no byte-order mark: save as UTF-8"),
)
_BINARY = re.compile(r"[\x00-\x07\x0e-\x1a\x1c\x1d\x1f]")


class EmptyLog(InputError):
    def __init__(self) -> None:
        super().__init__("the log is empty: pipe one in, as in `trtexec ... 2>&1 | trt-triage`")


def read_chunks(source: BinaryIO | Iterator[bytes]) -> Iterator[Chunk]:
    """Each step passes on all that it can before it asks for more, so a live log is never behind.

    Raises InputError.
    """
    raw = iter(partial(source.read, CHUNK), b"") if hasattr(source, "read") else source
    first = next(filter(None, raw), b"")
    raw = chain([first], raw)
    if PACKED.match(first):
        from trt_triage.log.archives import unpack

        yield from unpack(raw)
    else:
        yield from read_text(raw)


def read_text(raw: Iterator[bytes]) -> Iterator[Chunk]:
    """Decode by byte-order mark, else as UTF-8."""
    texts, _ = webencodings.iter_decode(raw, "utf-8")
    start = ""
    while len(start) < CHUNK // 4 and not start.strip():
        if (text := next(texts, None)) is None:
            raise EmptyLog
        start += text
    _refuse_if_not_log(start)
    return unwrap(start, chain([start], texts))


def _refuse_if_not_log(start: str) -> None:
    for signature, what in _NOT_LOGS:
        if re.match(signature, start):
            raise InputError(f"the input is {what}")
    # A log that was rotated while it was open starts with a run of NULs.
    sample = start.lstrip("\x00")[:SAMPLE]
    if not sample or len(_BINARY.findall(sample)) > len(sample) / 20:
        raise InputError("the input is binary data, such as a model or an engine, not a log")
