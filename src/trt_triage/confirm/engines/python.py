"""TensorRT's Python bindings, in a worker process that stays warm from job to job."""

import json
import secrets
import subprocess
import sys
import weakref
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from trt_triage.confirm.engines.base import Engine, EngineInfo, EngineUnavailable, Job, Run
from trt_triage.confirm.engines.outcome import describe_exit, discount_cuda_errors

WORKER = Path(__file__).with_name("worker.py")
EMBEDDED_MODULE = "tensorrt_rtx_bindings"
START_LIMIT = 60.0


class _Ended(Exception):
    """The worker gave no answer."""

    def __init__(self, run: Run) -> None:
        self.run = run


class _Worker:
    """One worker process, and the thread that collects its output."""

    def __init__(self, python: Path, module: str) -> None:
        self._mark = secrets.token_hex(16)
        self._answers: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        self._lines: list[str] = []
        started: Future[subprocess.Popen[bytes]] = Future()
        command = [str(python), "-u", "-B", str(WORKER), module, self._mark]
        self._thread = Thread(target=self._supervise, args=(command, started), daemon=True)
        self._thread.start()
        self._process = started.result()

    def _supervise(self, command: list[str], started: "Future[subprocess.Popen[bytes]]") -> None:
        # Linux ends the worker with the thread that started it, so that has to be this one.
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            started.set_exception(error)
            return
        started.set_result(process)
        with suppress(OSError), process:
            assert process.stdout
            for line in process.stdout:
                text, mark, answer = line.decode(errors="replace").partition(self._mark)
                self._lines.append(text)
                if mark:
                    self._answers.put(json.loads(answer))
        self._answers.put(None)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It has died, which `receive` will report.
            self._process.stdin.write(request)
            self._process.stdin.flush()

    def receive(self, time_limit: float) -> tuple[dict[str, Any], str]:
        """The next answer, and all that was printed before it."""
        try:
            answer = self._answers.get(timeout=time_limit)
        except Empty:
            raise _Ended(Run("timeout", self._log(), f"no answer in {time_limit:g} s")) from None
        if answer is None:
            raise _Ended(Run("crashed", self._log(), describe_exit(self._process.wait())))
        return answer, self._log()

    def _log(self) -> str:
        lines, self._lines = self._lines, []
        return "".join(lines)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class PythonEngine(Engine):
    """The TensorRT that `python` imports as `module`. Starts at once, without waiting."""

    def __init__(self, python: Path, module: str = "tensorrt") -> None:
        self._python, self._module = python, module
        self._worker: _Worker | None = None
        self._ready = False
        self._info: EngineInfo | None = None
        with suppress(EngineUnavailable):  # Raised again when the engine is first used.
            self._start()

    def _start(self) -> _Worker:
        self.close()
        try:
            self._worker = _Worker(self._python, self._module)
        except OSError as error:
            raise EngineUnavailable(error.strerror) from None
        self._kill = weakref.finalize(self, self._worker.kill)
        return self._worker

    def _await_start(self) -> _Worker:
        worker = self._worker
        if worker is None or (self._ready and not worker.alive):
            worker = self._start()
        if not self._ready:
            try:
                answer, _ = worker.receive(START_LIMIT)
            except _Ended as ended:
                self.close()
                raise EngineUnavailable(ended.run.log.strip() or ended.run.detail) from None
            self._info, self._ready = EngineInfo(**answer), True
        return worker

    @property
    def info(self) -> EngineInfo:
        if self._info is None:
            self._await_start()
        assert self._info
        return self._info

    def run(self, job: Job) -> Run:
        worker = self._await_start()
        if self.info.rtx and job.stage == "run":
            return Run("unsupported", "", "it builds on the CPU, and runs no engine")
        try:
            worker.send(_request(job))
            answer, log = worker.receive(job.time_limit)
            run = Run(log=log, **answer)
        except _Ended as ended:
            self.close()
            run = ended.run
        except BaseException:  # Ctrl-C: this job's answer must not be taken for the next one's.
            self.close()
            raise
        return discount_cuda_errors(run, self.info.rtx)

    def close(self) -> None:
        if self._worker:
            self._kill()
        self._worker, self._ready = None, False


def _request(job: Job) -> bytes:
    path = str(job.model.absolute()) if isinstance(job.model, Path) else None
    model = b"" if isinstance(job.model, Path) else job.model
    header = vars(job) | {"model": None, "path": path, "size": len(model)}
    return json.dumps(header, default=int).encode() + b"\n" + model


def embedded_engine() -> Engine:
    """The TensorRT-RTX that is installed with trt-triage. It needs no GPU."""
    return PythonEngine(Path(sys.executable), EMBEDDED_MODULE)
