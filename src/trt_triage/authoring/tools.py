"""Run a fix's command. Patterns are untrusted, so only these tools and options run, in no shell."""

import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from trt_triage.authoring.running import MODEL_FILE, TIME_LIMIT, FixFailed, NotRun


class Tool(NamedTuple):
    entry_point: str
    """The module whose `main` it is."""
    modules: tuple[str, ...]
    """What has to be installed."""
    options: dict[str, str]
    """Each with a regex for its value, which is empty for a switch."""


_OUTPUT = r"\w+\.onnx"
_SHAPES = r"\w+:[\w:,]+"
TOOLS = {
    "polygraphy surgeon sanitize": Tool(
        "polygraphy.tools",
        ("polygraphy", "onnx_graphsurgeon", "onnxruntime"),
        {"-o": _OUTPUT, "--fold-constants": "", "--override-input-shapes": r"\w+:\[[\w,]+\]"},
    ),
    "trt-triage fix": Tool(
        "trt_triage.cli",
        ("onnxruntime",),
        {"-o": _OUTPUT, "--allow": r"[a-z][a-z-]*"}
        | dict.fromkeys(("--shapes", "--minShapes", "--optShapes", "--maxShapes"), _SHAPES),
    ),
}
_ENVIRONMENT = {"POLYGRAPHY_AUTOINSTALL_DEPS": "0", "ORT_DISABLE_TELEMETRY": "1"}


def run_command(command: str, folder: Path) -> None:
    """In the folder that holds the model. Raises FixFailed and NotRun."""
    tool, arguments = _parse(command)
    for module in tool.modules:
        if find_spec(module) is None:
            raise NotRun(f"{module} is not installed")
    start = f"import sys; from {tool.entry_point} import main; sys.exit(main())"
    try:
        run = subprocess.run(
            [sys.executable, "-c", start, *arguments],
            cwd=folder,
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT,
        )
    except subprocess.TimeoutExpired as error:
        raise NotRun("the command timed out") from error
    if run.returncode:
        said = " ".join((run.stdout + run.stderr).split())[-400:]
        raise FixFailed(f"the command ends with status {run.returncode}: {said}")


def _parse(command: str) -> tuple[Tool, list[str]]:
    """The tool, and every word after its program's name."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise FixFailed(f"the command cannot be read: {error}") from error
    for name, tool in TOOLS.items():
        start = [*name.split(), MODEL_FILE]
        if words[: len(start)] == start:
            _check_options(words[len(start) :], tool)
            return tool, words[1:]
    known = " and ".join(f"`{name} {MODEL_FILE}`" for name in TOOLS)
    raise FixFailed(f"only {known} can be run")


def _check_options(words: list[str], tool: Tool) -> None:
    rest = iter(words)
    for word in rest:
        option, equals, value = word.partition("=")
        expected = tool.options.get(option)
        if expected and not equals:
            value = next(rest, "")
        if expected is None or not re.fullmatch(expected, value, re.ASCII):
            raise FixFailed(f"the command cannot be run with {f'{option} {value}'.strip()}")
