"""What a log says about its run: version, GPU, flags, shapes, opset."""

import re
from collections.abc import Sequence
from datetime import date

from trt_triage.errors import InputError
from trt_triage.log.jetson import is_jetson
from trt_triage.log.messages import Message
from trt_triage.report import Environment
from trt_triage.shapes import Profile, Shape, ShapeRange, profile_from_flags
from trt_triage.versions import from_banner, is_rtx, shorten

VALUED = ("TensorRT version", "TensorRT Version", "Opset version")
NEEDLES = (
    *VALUED,
    *("TensorRT-RTX", "Producer name", "Producer version"),
    "ONNX IR version",  # Padded with spaces, so a guard on its value would not keep the line.
)

_VERSION = r"([0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]{1,2})?)"
_BANNER = re.compile(r"\[TensorRT(?:-RTX)? v(\d{4,6})\]|TensorRT version: (\d{4,6})\b(?!\.)")
_STATED_VERSIONS = [
    re.compile(statement.replace("VERSION", _VERSION), re.IGNORECASE)
    for statement in (
        r"TensorRT(?:[- _]RTX)? version ?(?:is|[:=])? ?\[?v?(?:TensorRT[- ]?)?VERSION",
        r"expecting library version VERSION",
        r"libnvinfer_builder_resource\w*\.so\.VERSION",
        r"^TensorRT:? VERSION",
        r"(?:Using cached|Downloading) tensorrt[\w-]{0,20}?-VERSION",
        r"(?:DIT/release|helpers/rel)[/-]VERSION",
        r"\b(?:I am|I'm|we are|we're) (?:using|on|running) TensorRT v?VERSION",
    )
]
# Each mark of a format, with the first release that has it and the first that no longer does.
_FORMATS = (
    ("has a newer ir_version", None, "7"),
    ("[TensorRT] ", None, "8.2"),
    ("../rtSafe/", None, "8"),
    ("../rtExt/", None, "8"),
    ("../builder/", None, "8"),
    ("Error Code ", "8", None),
    ("[MemUsageChange]", "8", None),
    ("[TRT] [E] ", "8.2", None),
    ("[TRT] [W] ", "8.2", None),
    ("generated with INT64 weights", None, "9"),
    (" and operator: ", "9.1", None),
    ("builtin_op_importers.cpp", None, "10"),
    ("onnx2trt_utils.cpp", None, "10"),
    ("onnxOpImporters.cpp", "10", None),
    ("onnxOpCheckers.cpp", "10", None),
    ("importerUtils.cpp", "10", None),
)
# Its module, and errors that only it prints.
_RTX = re.compile(
    r"tensorrt_rtx|TensorRT-RTX (?:does not|only|imports|MultiHead)|NonZero plugin creator"
    r"|operator: DeformConv \(importFallback"
)
_OLD_NODE_HEADER = re.compile(r"While parsing node number \d+ \[\w+\]")
_FAILED_CALL = re.compile(r" I[A-Z]\w+::\w+: Error Code ")
_TIMESTAMP = re.compile(r"(\d\d)/\d\d/(20\d\d)-\d\d:|(20\d\d)-(\d\d)-\d\d[ T]\d\d:")
_WINDOWS = re.compile(
    r"\b[A-Za-z]:\\{1,2}\w|(?<![\w/])[A-Z]:/\w|\.(?:dll|exe)\b|\[WinError "
    r"|nvinfer1::\w+::[\w`' :-]{1,200}::\d+\]|' is not recognized as "
)
_POWERSHELL = re.compile(
    r"(?<!\S)PS [A-Z]:\\|name of a cmdlet|\+ CategoryInfo|FullyQualifiedErrorId"
)
_LINUX = re.compile(r"/(?:home|usr|opt|root|tmp)/|\.so\b|\(core dumped\)")
_COMMAND = re.compile(r"^&&&& \w+ \S+ (?:\[[^]]*\] )*# (.+)", re.M)
# The banner has no quotes, so the program's path and a file's run on over their spaces.
_ARGUMENT = re.compile(
    r"^[^=]{1,300}?trtexec(?:\.exe)?(?= -)"
    r"|--\w+=(?:(?! -\S|\.onnx )[^=]){1,300}\.\w+(?= -|\s*$)|\S+"
)


def read_environment(messages: Sequence[Message], raw: str) -> Environment:
    """`raw` is the same lines with their prefixes, which tell the release."""
    text = "\n".join(message.text for message in messages)
    said = [sign.facts for message in messages for sign in message.signs if sign.facts]
    first = {name: value for facts in reversed(said) for name, value in facts.items()}
    gpu, windows = first.get("gpu"), bool(_WINDOWS.search(text) or _POWERSHELL.search(text))
    made_up = {f["input"]: _shape(f["made_up"]) for f in said if {"input", "made_up"} <= f.keys()}
    opset = _first(r"Opset version: ?(\d{1,3})\b", text)
    producer = _first(r"Producer name: (\S+)", text), _first(r"Producer version: (\d\S*)", text)
    version = _version(text, first.get("release"))
    arguments = banner_command(text)
    return Environment(
        tensorrt=version,
        inferred=None if version else _inferred_range(raw),
        rtx=is_rtx(version) if version else bool(_RTX.search(raw)),
        logged=_last_month(messages),
        gpu=gpu,
        compute_capability=first.get("capability"),
        jetson=is_jetson(gpu, text),
        windows=windows,
        linux=not windows and bool(_LINUX.search(text)),
        shell="powershell" if windows and _POWERSHELL.search(text) else "cmd" if windows else "sh",
        opset=int(opset) if opset else None,
        producer=" ".join(filter(None, producer)) or None,
        command=arguments,
        shapes={
            name: list(s)
            for name, s in _profile(said, arguments).items()
            if {*s} != {made_up.get(name)}
        },
        made_up_shapes=made_up,
    )


def banner_command(text: str) -> list[str]:
    return _ARGUMENT.findall(_first(_COMMAND, text) or "")


def announced_release(message: Message) -> str | None:
    """The major and minor version that a program gives as it starts. A person's word is not one."""
    text = message.text
    announces = text.startswith(("&&&& ", "TensorRT version", "Using TensorRT version"))
    logged = message.severity == "info" and text.startswith("TensorRT Version")
    started = (sign.facts.get("release") for sign in message.signs if sign.meaning == "started")
    version = _version(text) if announces or logged else next(started, None)
    return version and shorten(version, 2)


def command_flags(arguments: Sequence[str]) -> dict[str, str]:
    """A command's flags by name, without dashes. A switch has an empty value."""
    parts = (argument[2:].partition("=") for argument in arguments if argument.startswith("--"))
    return {name: value for name, _, value in parts}


def _first(pattern: str | re.Pattern[str], text: str) -> str | None:
    found = re.search(pattern, text)
    return found[found.lastindex or 0] if found else None


def _version(text: str, printed: str | None = None) -> str | None:
    """`printed` is the one that a product's own line gives."""
    if banner := _first(_BANNER, text):
        return from_banner(banner)
    if printed:
        return printed
    # An issue form puts a field's name and its value on lines of their own.
    text = re.sub(r"(?im)^#+ (TensorRT version)\n", r"\1: ", text)
    lines = [line for line in text.splitlines() if re.search(r"\d\.\d", line)]
    stated = (_first(statement, line) for statement in _STATED_VERSIONS for line in lines)
    return next(filter(None, stated), None)


def _inferred_range(raw: str) -> str | None:
    marks = [(first, end) for mark, first, end in _FORMATS if mark in raw]
    if _OLD_NODE_HEADER.search(raw):
        marks.append((None, "8"))
    if _FAILED_CALL.search(raw):
        marks.append(("10", None))
    first = max((first for first, _ in marks if first), key=float, default=None)
    end = min((end for _, end in marks if end), key=float, default=None)
    if first and end and float(first) >= float(end):
        return None  # A paste from more than one release.
    return ",".join(filter(None, (first and f">={first}", end and f"<{end}"))) or None


def _last_month(messages: Sequence[Message]) -> date | None:
    """The first day of the month of the last timestamp."""
    for message in reversed(messages):
        if found := _TIMESTAMP.search(message.prefix):
            month = int(found[1] or found[4])
            return date(int(found[2] or found[3]), month, 1) if 1 <= month <= 12 else None
    return None


def _shape(text: str) -> Shape:
    return tuple(map(int, re.findall(r"\d+", text)))


def _profile(said: Sequence[dict[str, str]], arguments: Sequence[str]) -> Profile:
    printed = {
        facts["input"]: ShapeRange(*(_shape(facts[point]) for point in ShapeRange._fields))
        for facts in said
        if {"input", *ShapeRange._fields} <= facts.keys()
    }
    try:
        return profile_from_flags(command_flags(arguments)) | printed
    except InputError:
        return printed  # Malformed shapes are among the failures that a log can show.
