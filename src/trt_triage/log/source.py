"""Bytes to UTF-8 chunks, refusing what is not a log."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import webencodings

from trt_triage.errors import InputError

CHUNK = 1 << 19  # Small enough to stay in the processor's cache from reading to scanning.
SAMPLE = 4096

_NOT_LOGS = (
    (r"\x08[\x01-\x20][\x12\x1a\x22\x28\x3a]", "an ONNX model, not a log: use `trt-triage check`"),
    (r"[fp]trt[\x00-\x08]", "a TensorRT engine, not a log: give the output of the failing command"),
    (r"\x1f\ufffd\x08|PK\x03\x04|\ufffd7zXZ|BZh\d1AY", "compressed: unpack it and pipe it in"),
    (r"(?:[^\x00]\x00){16}|(?:\x00[^\x00]){16}", "UTF-16 with no byte-order mark: save as UTF-8"),
)
_BINARY = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")


def read_chunks(source: BinaryIO | Iterator[bytes]) -> Iterator[bytes]:
    """Decode by byte-order mark, else as UTF-8. Raises InputError on empty or binary input."""
    raw = iter(partial(source.read, CHUNK), b"") if hasattr(source, "read") else source
    pieces, _ = webencodings.iter_decode(raw, "utf-8")
    first = next(pieces, "")
    _refuse_if_not_log(first)
    for piece in chain([first], pieces):
        yield piece.encode()


def _refuse_if_not_log(start: str) -> None:
    if len(start) < CHUNK // 4 and not start.strip():
        raise InputError("the log is empty: pipe one in, as in `trtexec ... 2>&1 | trt-triage`")
    for signature, what in _NOT_LOGS:
        if re.match(signature, start):
            raise InputError(f"the input is {what}")
    # A log that was rotated while it was open starts with a run of NULs.
    sample = start.lstrip("\x00")[:SAMPLE]
    if not sample or len(_BINARY.findall(sample)) > len(sample) / 20:
        raise InputError("the input is binary data, such as a model or an engine, not a log")
