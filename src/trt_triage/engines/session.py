"""One command's work on one model.

Importing onnx takes about as long as TensorRT needs to fail, so this module imports nothing
heavy: the engine starts on the model first, and the caller imports the rest meanwhile.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING

from trt_triage.engines import Engine, Job, Run
from trt_triage.engines.progress import Progress
from trt_triage.shapes import Profile

if TYPE_CHECKING:
    from trt_triage.catalog import Catalog

TIME_LIMIT = 600.0


@dataclass(frozen=True)
class Session:
    path: Path
    profile: Profile
    engine: Engine
    catalog: "Catalog"
    first_run: "Future[Run]"
    """The build of the model as it is. The engine is busy until this is done."""
    progress: Progress
    scratch: Path
    time_limit: float
    """For that build, and again for the search after it."""


def start_build(path: Path, profile: Profile, engine: Engine, time_limit: float) -> "Future[Run]":
    first_run: Future[Run] = Future()

    def run() -> None:
        try:
            first_run.set_result(engine.run(Job(path, profile, time_limit=time_limit)))
        except Exception as error:  # Raised again in the thread that asks for the result.
            first_run.set_exception(error)

    Thread(target=run, daemon=True).start()
    return first_run


@contextmanager
def open_session(
    path: Path,
    profile: Profile,
    engine: Engine,
    catalog: "Catalog",
    time_limit: float = TIME_LIMIT,
    first_run: "Future[Run] | None" = None,
) -> Iterator[Session]:
    """`first_run` is from `start_build`, if the caller had the engine before the catalogue."""
    first_run = first_run or start_build(path, profile, engine, time_limit)
    with Progress() as progress, TemporaryDirectory(prefix="trt-triage-") as scratch:
        progress(f"building {path.name}")
        yield Session(
            path, profile, engine, catalog, first_run, progress, Path(scratch), time_limit
        )
