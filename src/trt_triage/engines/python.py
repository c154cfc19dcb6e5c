"""TensorRT's Python bindings, in a worker process that stays warm from job to job."""

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from trt_triage.engines.base import (
    OLD_WORKSPACE,
    START_LIMIT,
    Engine,
    EngineInfo,
    EngineUnavailable,
    Job,
    Run,
)
from trt_triage.engines.child import Child
from trt_triage.engines.command import PLUGIN_FLAGS, flag_name
from trt_triage.engines.outcome import discount_cuda_errors, start_failure
from trt_triage.processes import describe_exit

WORKER = Path(__file__).with_name("worker.py")
EMBEDDED_MODULE = "tensorrt_rtx_bindings"
MODULES = ("tensorrt", "tensorrt_bindings", "tensorrt_rtx", EMBEDDED_MODULE)
"""The names that TensorRT goes by. A `_bindings` wheel also works without its front package."""
LIGHTENED = "[I] Building with the large weights as inputs, to save memory."

# trt.Logger's prefix: `[time] [TRT] [E] `, or in 8.0 `[TensorRT] ERROR: `.
_PREFIX = re.compile(
    r"\[[\d/:-]{19}\] \[TRT\] \[([FEWI])\] |^\[TensorRT\] (?:INTERNAL )?([EWI])[A-Z]+: "
)


def normalize(line: str) -> str:
    """Give a logger message the prefix that it has in trtexec, whatever the release."""
    return _PREFIX.sub(lambda found: f"[{found[1] or found[2]}] [TRT] ", line, count=1)


class PythonEngine(Engine):
    """The first of `modules` that `python` has. Starts at once, without waiting."""

    def __init__(self, python: Path, modules: Sequence[str] = MODULES) -> None:
        self._mark = os.urandom(16).hex()  # No text in a model can pass for an answer.
        self._command = [str(python.absolute()), "-u", "-B", str(WORKER), self._mark, *modules]
        self._worker: Child | None = None
        self._greeted = False
        self._info: EngineInfo | None = None
        self._plugin_errors: dict[str, str] = {}
        with suppress(EngineUnavailable):  # Raised again when the engine is first used.
            self._worker = Child(self._command)

    @property
    def info(self) -> EngineInfo:
        if self._info is None:
            self._ready_worker()
        assert self._info
        return self._info

    def run(self, job: Job) -> Run:
        broken = {option: error for option in job.options if (error := self._plugin_error(option))}
        job = replace(job, options=tuple(option for option in job.options if option not in broken))
        run = self._run(job, lighten=job.stage == "build" and isinstance(job.model, Path))
        if LIGHTENED in run.log and run.status not in ("ok", "timeout"):
            # Only the real weights may condemn a model. Most failures come before they are read.
            run = self._run(job, lighten=False)
        return replace(run, left_out=run.left_out | broken)

    def _plugin_error(self, option: str) -> str:
        """Each library is first loaded with no model, so that its crash is not blamed on one."""
        if flag_name(option) in PLUGIN_FLAGS and option not in self._plugin_errors:
            run = self._run(Job(b"", options=(option,), time_limit=START_LIMIT), lighten=False)
            self._plugin_errors[option] = run.detail
        return self._plugin_errors.get(option, "")

    def _run(self, job: Job, lighten: bool) -> Run:
        worker = self._ready_worker()
        if self.info.rtx and job.stage == "run":
            return Run("unsupported", "", "TensorRT-RTX is used to build, not to run an engine")
        log: list[str] = []
        answer = None
        try:
            worker.send(_request(job, lighten))
            answer = self._receive(worker, log, job.time_limit)
            if answer is None:
                run = Run("crashed", "".join(log), describe_exit(worker.wait()))
            else:
                run = Run(log="".join(log), **answer)
        except TimeoutError as error:
            run = Run("timeout", "".join(log), str(error))
        finally:
            if answer is None:  # Also on Ctrl-C: a late answer must not go to the next job.
                self.close()
        verdict = discount_cuda_errors(run, self.info.rtx)
        if verdict.status != run.status:  # A CUDA error can stick to its process.
            self.close()
        return verdict

    def close(self) -> None:
        if self._worker:
            self._worker.kill()
        self._worker, self._greeted = None, False

    def _ready_worker(self) -> Child:
        if self._greeted and self._worker and self._worker.alive:
            return self._worker
        if self._greeted or not self._worker:
            self._worker, self._greeted = Child(self._command), False
        log: list[str] = []
        try:
            greeting = self._receive(self._worker, log, START_LIMIT)
            if greeting is None:
                raise start_failure("".join(log), self._worker.wait())
            self._info, self._greeted = EngineInfo(**greeting), True
            return self._worker
        except TimeoutError as error:
            raise EngineUnavailable(str(error)) from None
        finally:
            if not self._greeted:
                self.close()

    def _receive(self, worker: Child, log: list[str], time_limit: float) -> dict[str, Any] | None:
        """The next answer, or None if the worker ends first. What precedes it goes to `log`."""
        for line in worker.lines(time_limit):
            text, mark, answer = line.partition(self._mark + "{")
            log.append(normalize(text))
            if mark:
                return dict(json.loads("{" + answer))
        return None


def _request(job: Job, lighten: bool) -> bytes:
    path = str(job.model.absolute()) if isinstance(job.model, Path) else None
    model = b"" if isinstance(job.model, Path) else job.model
    extra = {
        "model": None,
        "path": path,
        "size": len(model),
        "old_workspace": OLD_WORKSPACE,
        "lighten": lighten and LIGHTENED,
    }
    return json.dumps(vars(job) | extra, default=int).encode() + b"\n" + model


def embedded_engine() -> Engine:
    """The TensorRT-RTX that is installed with trt-triage. It needs no GPU."""
    return PythonEngine(Path(sys.executable), [EMBEDDED_MODULE])
