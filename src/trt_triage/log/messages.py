"""Lines to messages: take off every logger's prefix, and part messages that share a line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, NamedTuple

from trt_triage.log.endings import Ending, read_ending
from trt_triage.log.lines import Line
from trt_triage.log.mangling import clean_lines
from trt_triage.log.needles import Needles
from trt_triage.log.speakers import Stream, by_speaker

Severity = Literal["error", "warning", "info", "verbose"]

MAX_LENGTH = 4000
MAX_WRAPS = 6
MAX_GAP, MAX_SHARED_GAP = 2, 200
"""How many lines on a message can be continued: alone, and among other processes' lines."""
NEEDLES = (
    *("[E]", "[F]", "[!]", "ERROR", "FATAL", "ERR]", "rror:", "rror]", "Error Code", "Error in "),
    *("Exception:", "While parsing node", "In node ", "ssertion", "terminate called", "what():"),
    *("core dumped", "Segmentation fault", "Parameter check failed"),
    *("CMake Error", "nvcc fatal", "; error ", "error C", "error LNK", "undefined reference"),
    *("Exception during processing", "Error occurred when", "Exception Message:", "EP Error "),
    *("Unhandled exception", "command not found", "UNAVAILABLE: ", "INTERNAL ASSERT FAILED"),
    *("CUDA error", "uda failure", "CUDA failure", "CUDA Failure"),
    *(": not found", "cannot execute", "bad interpreter", "is not recognized as"),
    *(": Permission denied", ": No such file or dir"),
)
"""Enough to find, in the middle of a long log, an error that no pattern knows."""

_LEVEL = r"(?:INTERNAL[ _]ERROR|ERROR|ERR|FATAL|CRITICAL|WARNING|WARN|INFO|VERBOSE|DEBUG)"
_TRTEXEC_TIME = r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\]"
_PREFIX_PARTS = (
    # Any bracketed tag but a parser status, [8], and a source location, [file.cpp::f::12].
    r"\[(?!\d{1,2}\]|[\w./]+::)[^\[\]]{0,200}\]:?",
    r"[EWIF]\d{4} [\d:.]+ +\d+ [\w./]+:\d+\]",  # glog, as in Triton and PyTorch
    r"\d{4}-\d\d-\d\d[T :]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?:?",
    r"^[\w ./-]{1,120}? (?=\d{4}-\d\d-\d\dT[\d:.]+Z)",  # gh run view
    r"\(\w+ pid=\d+[^()]{0,40}\)",  # Ray and vLLM
    r"std(?:out|err) [FP](?= )",  # containerd
    r"[EWIF] [\w/.]+\.cc:\d+\]",  # TensorFlow
    r"\w{3} +\d{1,2} \d\d:\d\d:\d\d \S+ [^\s:]+:",  # journald
    r"\d+:\d\d:\d\d\.\d{6,9} \d+ 0x[0-9a-f]+",  # GStreamer
    # docker compose, but not Polygraphy's verdicts or the codes in Visual Studio's table.
    r"(?!FAILED|PASSED|(?:LNK|C)\d{4} )[\w.-]{1,80} \|(?= |$)",
    r"[\d_]{1,20}(?=\[)|##(?=\[)",
    r"#\d+ \d+\.\d+(?= )",  # docker build
    r"[\w.]{1,60} - (?=" + _LEVEL + ")",  # Python's logging
    r"[\w.]{1,60} " + _LEVEL + " :",  # Frigate
    _LEVEL + r"(?::(?:root:)?|(?= )|$)",
    r"(?:Error|Warning): ",
    r"[>|]|(?:\*{1,3}|-)(?= )|`+|\d{1,2}:(?= )",
)
_PREFIX = re.compile(f"(?:(?:{'|'.join(_PREFIX_PARTS)}) ?){{0,16}}")
_NEXT_MESSAGE = re.compile(
    rf"{_TRTEXEC_TIME}|(?<!\S)\[(?:[EWFIV]|TRT|TensorRT)\] |(?<![\w])[\d_]{{0,20}}\[TRT: \w+\]"
    r"|&&&& |While parsing node number|In node -?\d+ (?:\(|with name)"
    r"|(?<= )ERROR: \S+:\d+ In function|(?<=: )\[\d{1,2}\] "
)
_SEVERITY = re.compile(
    rf"\[([EWFIV!])[\]:]|\b([EWIF])(?:\d{{4}} | \S+\.cc)|(?i:(?<![a-z_])({_LEVEL})(?![a-z_]))"
)
_SEVERITIES: dict[str, Severity] = {
    **dict.fromkeys(("E", "F", "C", "!"), "error"),
    **dict.fromkeys(("V", "D"), "verbose"),
    "W": "warning",
    "I": "info",
}
_SOURCE_LINE = re.compile(r"\S{0,200}(?:ModelImporter|[uU]tils)\.cpp:\d+:(?: |$)(?:ERROR: )?")
_TENSORRT_ERROR = re.compile(
    r"Error Code:? \d+:|^Error\[\d+\]:|In function \w+:|^\[\d{1,2}\] (?:Assertion|Invalid Node)"
    r"|In node -?\d+ (?:\(|with name)|While parsing node number|Assertion failed"
    r"|\(\d+\) - \w+ Error in |Parameter check failed|^Internal Error \("
)
_OTHER_ERROR = re.compile(
    r"^[\w.]*(?:Error|Exception)(?::|$)|^terminate called|^what\(\):|\(core dumped\)"
    r"|^Segmentation fault|^\S+: (?:fatal )?error\b|^(?:fatal )?error: |^TensorRT: export failure"
    r"|: Assertion `.{1,300}' failed"
    r"|^Unhandled exception\b|^EP Error:? (?!\*)|^Error in [\w.]+(?:\(\))?: "
    r"|^!!! Exception during processing ?!!! .|^Error occurred when executing .{1,80}:"
    r"|^Exception Message: |^(?:CUDA error \d+ at |(?i:cuda failure)\b)"
    r"|^LLVM ERROR: |\bINTERNAL ASSERT FAILED at |^Assertion .{1,200} failed\.$"
    r"|^\w*(?:Error|Exception)\(['\"]|^: \d+ : [A-Z_]+ : "  # A repr; ONNX Runtime's status.
    r"|^Encountered an error in \w+|encountered a fatal error: "
    r"|\S: command not found$|: (?:relocation|symbol lookup) error: |\bUNAVAILABLE: [A-Z]"
    # A shell that could not start a command.
    r"|^(?:-?(?:ba|da|z)?sh|\S+\.sh|/\S+/(?:ba)?sh): (?:(?:line )?\d+: )?(?:command not found: "
    r"|\S+: (?:not found$|cannot execute|.*bad interpreter|Permission denied$|No such file or dir))"
    r"|' is not recognized as (?:an internal|the name of)"
)
_BUILD_ERROR = re.compile(
    r"^CMake Error|\b(?:nvcc|ptxas|nvlink) (?:fatal|error) ?:|, line \d+; (?:error|fatal) ?:"
    r"|\berror (?:C|LNK|MSB)\d{4}:|(?:\(\d+\)|:\d+): ?(?:fatal |catastrophic )?error:"
    r"|: undefined reference to |\bld: cannot find |^g?make(?:\[\d+\])?: \*\*\* "
    r"|^Catastrophic error: "
    r"|^(?:(?:Error|错误) |(?=\w+ \|))(?:LNK[12]|C[123])\d{3} "  # Visual Studio's table
)
_CUT_SHORT = re.compile(
    r"(?:&&|^Error\[\d+\]:|Error Code \d+:[\w ]*|Assertion(?: failed:)?| In(?: function)?"
    r"|\): [A-Z_]+:|::\d+\]|\bI[A-Z]\w+::\w+:)$"
)
_ERROR_NUMBER = re.compile(r"^Error\[\d+\]: ")
_PARSER_STATUS = re.compile(r"\[\d{1,2}\] ")


class Sign(NamedTuple):
    """What a line of kb/products/ says that a message means."""

    product: str
    meaning: str
    facts: dict[str, str]
    in_prefix: bool


@dataclass(slots=True)
class Message:
    line: int
    prefix: str
    text: str
    severity: Severity | None
    from_tensorrt: bool
    """Printed by TensorRT or its parser, not by the program around it."""
    continues: bool
    """It has no prefix, so it may be the rest of the message before it."""
    row: int
    """Which of the kept lines it is from."""
    speaker: str
    """The tag of the process that wrote it, in a log of several."""
    repeats: int = 1
    ending: Ending | None = None
    """It says that a process failed."""
    signs: tuple[Sign, ...] = ()

    def means(self, *meanings: str) -> bool:
        return any(sign.meaning in meanings for sign in self.signs)


def read_messages(lines: Sequence[Line], needles: Needles) -> list[Message]:
    """Each speaker's in turn."""
    streams = by_speaker(clean_lines(lines, needles))
    return [message for stream in streams for message in _read(stream)]


def _read(stream: Stream) -> list[Message]:
    messages, (speaker, lines, interleaved) = [], stream
    previous, gap = -1, MAX_SHARED_GAP if interleaved else MAX_GAP
    for line, cleaned in lines:
        severity: Severity | None = None
        for prefix, text in _split(cleaned):
            stated = _severity(prefix)
            severity = stated or severity
            if source := _SOURCE_LINE.match(text):
                text = text[source.end() :]
            if not text:
                continue
            tensorrt_error = bool(_TENSORRT_ERROR.search(text))
            unmarked_error = severity is None and (
                tensorrt_error or _OTHER_ERROR.search(text) or _BUILD_ERROR.search(text)
            )
            bare = not stated and not tensorrt_error and not text.startswith("&&&&")
            routine = severity in ("warning", "verbose")
            messages.append(
                Message(
                    line=line.number,
                    prefix=prefix,
                    text=text[:MAX_LENGTH],
                    severity="error" if unmarked_error else severity,
                    from_tensorrt=tensorrt_error or "[TRT" in prefix or "[TensorRT]" in prefix,
                    continues=(bare and line.number - previous <= gap) or is_parser_status(text),
                    row=line.row,
                    speaker=speaker,
                    repeats=line.repeats,
                    ending=None if tensorrt_error else read_ending(text, routine),
                )
            )
            previous = line.number
    return _without_echoes(list(_rejoin(messages)))


def is_parser_status(text: str) -> bool:
    """The line of the parser's report that says what is wrong: `[8] Assertion failed ...`."""
    return bool(_PARSER_STATUS.match(text))


def _rejoin(messages: Sequence[Message]) -> Iterator[Message]:
    """A message that leaves a bracket or a quote open takes the bare lines that close it."""
    position = 0
    while position < len(messages):
        message, position = messages[position], position + 1
        text, end = message.text, position
        while (
            message.severity and _is_open(text) and end < min(position + MAX_WRAPS, len(messages))
        ):
            goes_on = messages[end].continues or _CUT_SHORT.search(text[-50:])
            if not goes_on or is_parser_status(messages[end].text):
                break
            text, end = f"{text} {messages[end].text}", end + 1
        if end > position and (not _is_open(text) or _CUT_SHORT.search(message.text[-50:])):
            message.text, position = text[:MAX_LENGTH], end
        yield message


def _without_echoes(messages: Sequence[Message]) -> list[Message]:
    """TensorRT 8.6 can print an error twice: bare, and then with its place and code."""
    return [
        message
        for message, following in zip_longest(messages, messages[1:])
        if not (following and _echoes(following.text, message.text))
    ]


def _echoes(full: str, bare: str) -> bool:
    return "Error Code" in full and f" ({_ERROR_NUMBER.sub('', bare)}" in full


def _is_open(text: str) -> bool:
    unclosed = text.count("(") > text.count(")") or text.count('"') % 2 == 1
    return unclosed or bool(_CUT_SHORT.search(text[-50:]))


def _split(line: str) -> Iterator[tuple[str, str]]:
    """Each (prefix, text) on the line. An unknown prefix comes out as a text of its own."""
    start = 0
    while start < len(line):
        prefix = _PREFIX.match(line, start)
        assert prefix is not None
        following = _NEXT_MESSAGE.search(line, prefix.end() + 1)
        end = following.start() if following else len(line)
        # A text too long to be one message is a paste whose line breaks were lost.
        end = min(end, prefix.end() + MAX_LENGTH)
        yield prefix[0], line[prefix.end() : end].strip(" |`")
        start = end


def _severity(prefix: str) -> Severity | None:
    """The innermost level: ONNX Runtime reports TensorRT's errors inside its own warnings."""
    levels = _SEVERITY.findall(prefix)
    if not levels:
        return None
    level = "".join(levels[-1]).upper()
    return "error" if level.startswith("INTERNAL") else _SEVERITIES[level[0]]
