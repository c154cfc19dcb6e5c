"""One command's work on one model.

Importing onnx takes about as long as TensorRT needs to fail, so this module imports nothing
heavy: the engine starts on the model first, and the caller imports the rest meanwhile.
"""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING

from trt_triage.engines.base import Engine, Job, Run
from trt_triage.engines.command import WHOLE_MODEL_FLAGS, BuildCommand, flag_name
from trt_triage.engines.progress import Progress
from trt_triage.shapes import Profile
from trt_triage.stages import Stage

if TYPE_CHECKING:
    from trt_triage.catalog import Catalog
    from trt_triage.engines.builds import Build

TIME_LIMIT = 600.0


@dataclass(frozen=True)
class Session:
    path: Path
    job: Job
    """The build that the user asked for. Every other build has its options too."""
    engine: Engine
    catalog: "Catalog"
    first_run: "Future[Run]"
    """The run of `job`. The engine is busy until this is done."""
    progress: Progress
    scratch: Path
    command: BuildCommand
    earlier: dict[object, Run]
    """Checks for several releases ask for the same builds."""

    @cached_property
    def first_build(self) -> "Build":
        return self.read(self.first_run.result())

    def build(self, path: Path, profile: Profile) -> "Build":
        """Build another model with these inputs and outputs, or this one with other shapes."""
        job = replace(self.job, model=path, profile=profile)
        return self._once(job, "whole") if path == self.path else self.read(self.engine.run(job))

    def build_piece(
        self, path: Path, profile: Profile, stage: Stage = "build", time_limit: float | None = None
    ) -> "Build":
        options = tuple(o for o in self.job.options if flag_name(o) not in WHOLE_MODEL_FLAGS)
        job = replace(self.job, model=path, profile=profile, stage=stage, options=options)
        digest = hashlib.sha256(path.read_bytes()).digest()
        return self._once(replace(job, time_limit=time_limit or job.time_limit), digest)

    def _once(self, job: Job, contents: object) -> "Build":
        key = self.engine, contents, repr(replace(job, time_limit=0))
        if key not in self.earlier or self.earlier[key].status == "timeout":
            self.earlier[key] = self.engine.run(job)
        return self.read(self.earlier[key])

    def read(self, run: Run) -> "Build":
        from trt_triage.engines.builds import Build

        return Build(run, self.catalog)


@contextmanager
def open_session(
    path: Path,
    profile: Profile,
    engine: Engine,
    load_catalog: Callable[[], "Catalog"],
    time_limit: float = TIME_LIMIT,
    command: BuildCommand | None = None,
) -> Iterator[Session]:
    """`time_limit` is for the first build, and again for the search after it."""
    command = command or BuildCommand()
    workspace, first_run = command.pools.get("workspace"), Future[Run]()
    job = Job(path, profile, workspace=workspace, time_limit=time_limit, options=command.options)

    def run() -> None:
        try:
            first_run.set_result(engine.run(job))
        except Exception as error:  # Raised again in the thread that asks for the result.
            first_run.set_exception(error)

    Thread(target=run, daemon=True).start()
    with Progress() as progress, TemporaryDirectory(prefix="trt-triage-") as scratch:
        progress(f"building {path.name}")
        yield Session(
            path, job, engine, load_catalog(), first_run, progress, Path(scratch), command, {}
        )
