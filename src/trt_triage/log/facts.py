"""What a log says about its run: version, GPU, flags, shapes, opset."""

import re
from collections.abc import Sequence

from trt_triage.errors import InputError
from trt_triage.log.jetson import is_jetson
from trt_triage.log.messages import Message
from trt_triage.report import Environment
from trt_triage.shapes import Profile, ShapeRange, parse_shapes, profile_from_flags
from trt_triage.versions import from_banner, is_rtx, shorten

EXPORT_START = "starting export with TensorRT"
VALUED = ("TensorRT version", "TensorRT Version", EXPORT_START, "Opset version")
NEEDLES = (
    *VALUED,
    *("TensorRT-RTX", "Selected Device: ", "Compute Capability: ", "Producer name"),
    *("Producer version", "Input build shape"),
    "ONNX IR version",  # Padded with spaces, so a guard on its value would not keep the line.
)

_VERSION = r"([0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]{1,2})?)"
_BANNER = re.compile(r"\[TensorRT(?:-RTX)? v(\d{4,6})\]|TensorRT version: (\d{4,6})\b(?!\.)")
_STATED_VERSIONS = [
    re.compile(statement.replace("VERSION", _VERSION), re.IGNORECASE)
    for statement in (
        r"TensorRT(?:[- _]RTX)? version ?(?:is|[:=])? ?\[?v?(?:TensorRT[- ]?)?VERSION",
        r"expecting library version VERSION",
        r"TensorRT mismatch\. Compiled against version \S+ but loaded VERSION",
        r"libnvinfer_builder_resource\w*\.so\.VERSION",
        r"^[\w: ]{0,40}starting export with TensorRT VERSION|^TensorRT:? VERSION",
        r"(?:Using cached|Downloading) tensorrt[\w-]{0,20}?-VERSION",
        r"(?:DIT/release|helpers/rel)[/-]VERSION",
        r"\b(?:I am|I'm|we are|we're) (?:using|on|running) TensorRT v?VERSION",
    )
]
# Each mark of a format, with the first release that has it and the first that no longer does.
_FORMATS = (
    ("has a newer ir_version", None, "7"),
    ("[TensorRT] ", None, "8.2"),
    ("Error Code ", "8", None),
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
_FRONT_ENDS = {
    "trtexec": r"TensorRT\.trtexec",
    "DeepStream": r"NvDsInfer|gstnvinfer|nvdsinfer_",
    "TensorRT-LLM": r"TensorRT-LLM|TRT-LLM|tensorrt_llm",
    "Torch-TensorRT": r"Torch-TensorRT|torch_tensorrt",
    "torch2trt": r"torch2trt",
    "Triton": r"tritonserver|model_lifecycle\.cc|model_repository_manager",
    "ONNX Runtime": r"onnxruntime:|TensorrtExecutionProvider",
    "TF-TRT": r"tf2tensorrt|TF-TRT|\bDefaultLogger ",
    "mmdeploy": r"mmdeploy|TRTNet: ",
    "Ultralytics": r"[Uu]ltralytics",
    "Polygraphy": r"/polygraphy[/ ]|polygraphy\.exception",
}
_GPU = re.compile(r"(?:Selected Device|GPU Type|NVIDIA GPU) ?: ?([\w][\w .()-]{1,60})$", re.M)
_WINDOWS = re.compile(r"\b[A-Za-z]:\\\w|\.(?:dll|exe)\b|nvinfer1::\w+::[\w`' :-]{1,200}::\d+\]")
_COMMAND = re.compile(r"^&&&& \w+ \S+ (?:\[[^]]*\] )*# (.+)", re.M)
# The banner has no quotes, so the program's path and a file's run on over their spaces.
_ARGUMENT = re.compile(
    r"^[^=]{1,300}?trtexec(?:\.exe)?(?= -)"
    r"|--\w+=(?:(?! -\S|\.onnx )[^=]){1,300}\.\w+(?= -|\s*$)|\S+"
)
_BUILD_SHAPE = re.compile(r"Input build shape(?: \(profile 0\))?: (\S+)=(\S+)\+(\S+)\+(\S+)")


def read_environment(messages: Sequence[Message], raw: str) -> Environment:
    """`raw` is the same lines with their prefixes, which tell the front end and the release."""
    text = "\n".join(message.text for message in messages)
    gpu = _first(_GPU, text)
    opset = _first(r"Opset version: ?(\d{1,3})\b", text)
    producer = _first(r"Producer name: (\S+)", text), _first(r"Producer version: (\d\S*)", text)
    version = _version(text)
    arguments = banner_command(text)
    return Environment(
        tensorrt=version,
        inferred=None if version else _inferred_range(raw),
        rtx=is_rtx(version) if version else bool(_RTX.search(raw)),
        front_end=next((name for name, mark in _FRONT_ENDS.items() if re.search(mark, raw)), None),
        gpu=gpu,
        compute_capability=_first(r"Compute Capability: (\d{1,2}\.\d)", text),
        jetson=is_jetson(gpu, text),
        windows=bool(_WINDOWS.search(text)),
        opset=int(opset) if opset else None,
        producer=" ".join(filter(None, producer)) or None,
        command=arguments,
        shapes={name: list(shapes) for name, shapes in _profile(text, arguments).items()},
    )


def banner_command(text: str) -> list[str]:
    return _ARGUMENT.findall(_first(_COMMAND, text) or "")


def announced_release(message: Message) -> str | None:
    """The major and minor version that a program gives as it starts. A person's word is not one."""
    text = message.text
    announces = text.startswith(("&&&& ", "TensorRT version", "Using TensorRT version"))
    logged = message.severity == "info" and text.startswith("TensorRT Version")
    version = _version(text) if announces or logged or EXPORT_START in text else None
    return version and shorten(version, 2)


def command_flags(arguments: Sequence[str]) -> dict[str, str]:
    """A command's flags by name, without dashes. A switch has an empty value."""
    parts = (argument[2:].partition("=") for argument in arguments if argument.startswith("--"))
    return {name: value for name, _, value in parts}


def _first(pattern: str | re.Pattern[str], text: str) -> str | None:
    found = re.search(pattern, text)
    return found[found.lastindex or 0] if found else None


def _version(text: str) -> str | None:
    if banner := _first(_BANNER, text):
        return from_banner(banner)
    # An issue form puts a field's name and its value on lines of their own.
    text = re.sub(r"(?im)^#+ (TensorRT version)\n", r"\1: ", text)
    lines = [line for line in text.splitlines() if re.search(r"\d\.\d", line)]
    stated = (_first(statement, line) for statement in _STATED_VERSIONS for line in lines)
    return next(filter(None, stated), None)


def _inferred_range(raw: str) -> str | None:
    marks = [(first, end) for mark, first, end in _FORMATS if mark in raw]
    if _OLD_NODE_HEADER.search(raw):
        marks.append((None, "8"))
    first = max((first for first, _ in marks if first), key=float, default=None)
    end = min((end for _, end in marks if end), key=float, default=None)
    if first and end and float(first) >= float(end):
        return None  # A paste from more than one release.
    return ",".join(filter(None, (first and f">={first}", end and f"<{end}"))) or None


def _profile(text: str, arguments: Sequence[str]) -> Profile:
    try:
        printed = {
            name: ShapeRange(*(parse_shapes(f"_:{shape}")["_"] for shape in shapes))
            for name, *shapes in _BUILD_SHAPE.findall(text)
        }
        return printed or profile_from_flags(command_flags(arguments))
    except InputError:
        return {}  # Malformed shapes are among the failures that a log can show.
