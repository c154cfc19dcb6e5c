"""ONNX Runtime as the reference for what a model computes, and at which shapes it can.

It runs in a child process. An integer division by zero kills the process that it happens in, and
the switch for telemetry is an environment variable, which must not reach the user's programs.
"""

import os
import pickle
import re
import subprocess
import sys
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trt_triage.graph.protos import copy_of
from trt_triage.graph.runtime.samples import Arrays, sample_inputs
from trt_triage.graph.source import Source
from trt_triage.processes import describe_exit, end_with_parent
from trt_triage.shapes import Shape

WORKER = Path(__file__).with_name("worker.py")
LARGEST_RUN = 1 << 29
"""ONNX Runtime is not run where the tensors that are alive at once take more bytes than this."""
_OLDEST_LIMIT = 9
"""Each release refuses IR versions newer than itself, though they only add types and metadata."""
_NO_KERNEL = re.compile("Could not find an implementation|ValidateOpsetForDomain")


class ReferenceFailure(Exception):
    """ONNX Runtime cannot load the model, or cannot run it on these inputs."""

    def __init__(self, error: Exception | str) -> None:
        message = " ".join(str(error).split())
        message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message)
        super().__init__(message)
        self.lacks_kernel = bool(_NO_KERNEL.search(message))


class _Worker:
    """Started when it is needed, and again after a crash. It holds one model at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.holder: object = None

    def ask(self, *request: object) -> Any:
        process = self._process if self._process and self._process.poll() is None else self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result, problem = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.holder = None
            raise ReferenceFailure(f"it crashed: {describe_exit(process.wait())}") from error
        if problem is not None:
            raise ReferenceFailure(problem)
        return result

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = subprocess.Popen(
            [sys.executable, WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
            preexec_fn=end_with_parent if sys.platform == "linux" else None,
        )
        weakref.finalize(self, self._process.kill)
        return self._process


_worker = _Worker()


def runtime_problem() -> str | None:
    """What to tell a user who has no ONNX Runtime that works. Any build of it will do."""
    try:
        unload()
    except ReferenceFailure as failure:
        return (
            f"ONNX Runtime cannot be imported ({failure}). In trt-triage's folder, run "
            '`pip install ".[models]"`; if you use onnxruntime-gpu, install that instead'
        )
    return None


def unload() -> None:
    """Give back the memory of the model that was run last."""
    _worker.holder = None
    _worker.ask("unload")


class Reference:
    """A model that ONNX Runtime has accepted."""

    def __init__(self, source: Source) -> None:
        self._source, self._token = source, object()
        self._load()

    def _load(self) -> None:
        model = copy_of(self._source.proto)
        model.ir_version = min(model.ir_version, _OLDEST_LIMIT)
        _worker.holder = None
        _worker.ask("load", model.SerializeToString(), str(self._source.folder))
        _worker.holder = self._token

    def run(self, inputs: Arrays) -> Arrays:
        """The outputs by name."""
        if _worker.holder is not self._token:
            self._load()
        return _worker.ask("run", inputs)  # type: ignore[no-any-return]

    def run_at(self, shapes: Mapping[str, Shape]) -> Arrays:
        return self.run(sample_inputs(self._source.proto.graph, shapes))
