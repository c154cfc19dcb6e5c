"""Read a log: bytes to messages, runs, parser reports and facts."""

from trt_triage.log.lines import Chunk
from trt_triage.log.messages import Message
from trt_triage.log.needles import Needles
from trt_triage.log.parser_reports import ParserReport
from trt_triage.log.reader import Log, needles_for, read_log
from trt_triage.log.runs import Run
from trt_triage.log.source import read_chunks

__all__ = [
    "Chunk",
    "Log",
    "Message",
    "Needles",
    "ParserReport",
    "Run",
    "needles_for",
    "read_chunks",
    "read_log",
]
