"""What the commands that take a model have in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Annotated

import typer

from trt_triage.engines import Engine, EngineChoice, EngineUnavailable
from trt_triage.engines.command import BuildCommand, flag_name
from trt_triage.engines.memory import memory_limit
from trt_triage.engines.session import Session, open_session
from trt_triage.errors import InputError
from trt_triage.shapes import Profile

if TYPE_CHECKING:
    from trt_triage.catalog import Catalog

TAKES_TRTEXEC_FLAGS = {"ignore_unknown_options": True}

Arguments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="MODEL [TRTEXEC FLAGS]",
        help="An ONNX file, or --onnx=FILE; and any of trtexec's flags, such as --fp16.",
    ),
]
OutputOption = Annotated[
    Path, typer.Option("-o", "--output", metavar="OUT", help="The new file to write.")
]
TimeLimitOption = Annotated[
    float,
    typer.Option(
        "--time-limit", metavar="SECONDS", min=1, help="For the first build, and for the search."
    ),
]
MemoryLimitOption = Annotated[
    float | None,
    typer.Option(
        "--memory-limit", metavar="GB", min=0.1, help="By default, twice the model plus 2 GB."
    ),
]


@dataclass(frozen=True)
class Request:
    """A model command's arguments, read."""

    models: list[Path]
    command: BuildCommand
    load_catalog: Callable[[], "Catalog"]
    time_limit: float
    gigabytes: float | None

    @property
    def model(self) -> Path:
        if len(self.models) > 1:
            raise InputError(f"give one model, not {' and '.join(map(str, self.models))}")
        return self.models[0]

    @contextmanager
    def started(self, model: Path, profile: Profile, engine: Engine) -> Iterator[Session]:
        """A session whose engine is at work on the model already. Import heavy modules inside."""
        options = self.load_catalog, self.time_limit, self.command
        try:
            with (
                memory_limit(model, engine, self.gigabytes),
                open_session(model, profile, engine, *options) as session,
            ):
                yield session
        except EngineUnavailable as error:
            raise InputError(f"no TensorRT could start: {error}") from error


def read_request(
    context: typer.Context,
    arguments: list[str] | None,
    choice: EngineChoice,
    patterns: Sequence[Path] | None,
    time_limit: float,
    gigabytes: float | None,
) -> Request:
    words = arguments or []
    if words and PureWindowsPath(words[0]).name in ("trtexec", "trtexec.exe"):
        words = words[1:]
    words = [word.removeprefix("--onnx=") for word in words if word != "--onnx"]
    chosen = tuple(f"--{option}={path}" for option, path in vars(choice).items() if path)
    command = BuildCommand(tuple(word for word in words if word.startswith("-")), chosen)
    load_catalog = cache(partial(_catalog, tuple(patterns or ())))
    for flag in map(flag_name, command.words):
        if flag not in (known := load_catalog().kb.flags):
            own = [name for parameter in context.command.params for name in parameter.opts]
            near = get_close_matches(flag, [*own, *known], n=1, cutoff=0.75)
            hint = "".join(f": did you mean {name}?" for name in near)
            raise InputError(f"neither trtexec nor this command has the option {flag}{hint}")
    _ = command.pools, command.input_files  # Bad values are refused before any work.
    models = [word for word in words if not word.startswith("-")] or command.values("--loadEngine")
    if not models:
        raise InputError("give an ONNX file, as MODEL or as --onnx=MODEL")
    return Request(
        list(map(Path, dict.fromkeys(models))), command, load_catalog, time_limit, gigabytes
    )


def _catalog(patterns: Sequence[Path]) -> "Catalog":
    from trt_triage.catalog import open_catalog

    return open_catalog(patterns)
