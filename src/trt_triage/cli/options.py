"""What the commands have in common."""

import os
import sys
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trt_triage.errors import InputError
from trt_triage.shapes import SHAPE_FLAGS, Profile, profile_from_flags

if TYPE_CHECKING:
    from trt_triage.render.terminal import Terminal


class Format(str, Enum):
    text = "text"
    markdown = "markdown"
    json = "json"


class PlainFormat(str, Enum):
    text = "text"
    json = "json"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        emit(f"trt-triage {version('trt-triage')}\n")
        raise typer.Exit


OwnVersionOption = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to write the report.")]
AllOption = Annotated[
    bool, typer.Option("--all", help="Every fix and detail. The default is the short answer.")
]
PlainFormatOption = Annotated[PlainFormat, typer.Option("--format", help="How to write them.")]
TemplateOption = Annotated[
    Path | None,
    typer.Option("--template", exists=True, dir_okay=False, help="Your own Markdown template."),
]
NoRedactOption = Annotated[
    bool, typer.Option("--no-redact", help="Keep folders, hosts and tokens in Markdown.")
]
VersionOption = Annotated[
    list[str] | None,
    typer.Option("--trt-version", metavar="X.Y", help="The TensorRT release to answer for."),
]
PythonOption = Annotated[
    Path | None,
    typer.Option("--python", exists=True, dir_okay=False, help="Use this Python's TensorRT."),
]
TrtexecOption = Annotated[
    Path | None, typer.Option("--trtexec", exists=True, dir_okay=False, help="Use this trtexec.")
]
PatternsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--patterns",
        metavar="DIR",
        envvar="TRT_TRIAGE_PATTERNS",
        help="A folder of your own patterns. Can be repeated.",
    ),
]
NoConfirmOption = Annotated[
    bool, typer.Option("--no-confirm", help="Do not run a reproducer on an engine.")
]
HereOption = Annotated[
    bool, typer.Option("--here", help="The log was made on this machine: look at it.")
]
SaveReproOption = Annotated[
    Path | None,
    typer.Option("--save-repro", metavar="DIR", help="Write the reproducer and its control here."),
]
ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="The log's ONNX model, to find the culprit in."),
]
ShapesOption = Annotated[
    str | None, typer.Option("--shapes", metavar="SPEC", help="As in trtexec: input:1x3x224x224.")
]
MinShapesOption = Annotated[
    str | None, typer.Option("--minShapes", metavar="SPEC", help="The profile's minimum.")
]
OptShapesOption = Annotated[
    str | None, typer.Option("--optShapes", metavar="SPEC", help="The profile's optimum.")
]
MaxShapesOption = Annotated[
    str | None, typer.Option("--maxShapes", metavar="SPEC", help="The profile's maximum.")
]


def profile(*specs: str | None) -> Profile:
    """From the values of --shapes, --minShapes, --optShapes and --maxShapes, in that order."""
    return profile_from_flags(dict(zip(SHAPE_FLAGS, specs, strict=True)))


def releases(versions: list[str] | None) -> list[str]:
    from trt_triage.match import checked_version  # Slow to load, and `reduce` can do without.

    return list(dict.fromkeys(map(checked_version, versions or ())))


def one_release(versions: list[str] | None) -> str | None:
    first, *others = releases(versions) or [""]
    if others:
        raise InputError("give --trt-version once: only `check` answers for several releases")
    return first or None


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def terminal(brief: bool = False) -> "Terminal":
    from trt_triage.render.terminal import Terminal  # Loads pydantic, which an engine would await.

    return Terminal(colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"), brief=brief)


def emit(text: str) -> None:
    """Write to stdout now, so that a reader need not wait for what follows."""
    sys.stdout.write(text)
    sys.stdout.flush()
