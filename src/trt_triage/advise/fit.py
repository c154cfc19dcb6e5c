"""Whether a fix suits a run, judged by what it gives to paste."""

import re
from enum import IntEnum

from trt_triage.report import Environment, Fix

_START = r"(?m)(?:^|\| |&& |; )"
_LINUX = re.compile(
    _START
    + r"(?:[A-Z_]+=\S* |/usr/|(?:sudo|export|source|unset|apt|apt-get|dpkg|ldconfig|ldd|gdb|nm"
    r"|dmesg|grep|find|ls|ln|cp|mv|rm|head|tail|xxd|od|sed|file|strings|readelf|chmod|df|du|free"
    r"|ulimit|which|sha256sum|valgrind) )"
)
_WINDOWS = re.compile(_START + r"(?:where|dumpbin|move|del|setx?|\S+\.(?:exe|bat)|\$env:\w+) ")
_PIP_TENSORRT = re.compile(r"""pip3? install (?:\S+ )*["']?tensorrt(?:[_-]cu\d+)?(?![\w-])""")
_ONNX = re.compile(r"\.onnx\b|\bimport onnx\b|\bonnx\.")
_PYTHON_API = re.compile(r"\b(?:trt|builder|network|config|parser|runtime|engine|context)\.\w")
# By the catalogue's custom, an edit of a model's source assigns to x or y.
_PYTORCH = re.compile(r"(?m)\b(?:torch|nn|F)\.\w|^\s*[xy] = ")


class Fit(IntEnum):
    GOOD = 0
    OTHER_LANGUAGE = 1
    """The user can do it, once they have put it into their own program's terms."""
    IMPOSSIBLE = 2


def fit(fix: Fix, environment: Environment, *, for_its_product: bool, uses_api: bool) -> Fit:
    """A fix that was written for the run's product is only held to the machine."""
    traits, code = environment.traits, "\n".join(filter(None, (fix.before, fix.after, fix.code)))
    python = code if fix.language == "python" else ""
    api = bool(_PYTHON_API.search(python))
    if (
        ("windows" in traits and _LINUX.search(fix.command))
        or (environment.linux and _WINDOWS.search(fix.command))
        or ("jetson" in traits and _PIP_TENSORRT.search(fix.command))
    ):
        return Fit.IMPOSSIBLE
    if for_its_product:
        return Fit.GOOD
    if ("onnx" not in traits and _ONNX.search(f"{code}\n{fix.command}")) or (
        "pytorch" not in traits and ("torch." in python if api else _PYTORCH.search(python))
    ):
        return Fit.IMPOSSIBLE
    language = "python" if api else "cpp" if code and fix.language in ("cpp", "cmake") else None
    foreign = language and (environment.language not in (None, language) or not uses_api)
    return Fit.OTHER_LANGUAGE if foreign else Fit.GOOD
