"""What the commands that take a model have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trt_triage.engines import EngineChoice, EngineUnavailable, open_engine
from trt_triage.engines.memory import memory_limit
from trt_triage.engines.session import Session, open_session
from trt_triage.errors import InputError
from trt_triage.shapes import Profile
from trt_triage.versions import is_rtx

if TYPE_CHECKING:
    from trt_triage.catalog import Catalog

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file.")]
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


@contextmanager
def started(
    model: Path,
    profile: Profile,
    choice: EngineChoice,
    near: str | None,
    patterns: Sequence[Path] | None,
    time_limit: float,
    gigabytes: float | None,
) -> Iterator[Session]:
    """A session whose engine is at work on the model already. Import the heavy modules inside."""

    def load_catalog() -> "Catalog":
        from trt_triage.catalog import open_catalog

        return open_catalog(patterns or ())

    try:
        with (
            open_engine(choice, near, rtx=is_rtx(near)) as engine,
            memory_limit(model, engine, gigabytes),
            open_session(model, profile, engine, load_catalog, time_limit) as session,
        ):
            yield session
    except EngineUnavailable as error:
        raise InputError(f"no TensorRT could start: {error}") from error
