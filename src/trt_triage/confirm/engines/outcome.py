"""Reading how a child process ended, and what its output is worth."""

import re
import signal
from dataclasses import replace

from trt_triage.confirm.engines.base import Run

# TensorRT-RTX looks for a GPU (35: no driver, 100: no device) and then builds without one.
_NO_GPU_PROBE = re.compile(r"^.*catchCudaError.*cudaError (?:35|100)\b.*\n?", re.MULTILINE)
_CUDA_ERROR = re.compile(
    r"^\[[EF]\].*(?:catchCudaError|Cuda (?:Runtime|Driver) \(|CUDA initialization failure).*",
    re.MULTILINE,
)


def describe_exit(returncode: int) -> str:
    """`Segmentation fault`, as a shell would say, or the exit status."""
    if returncode < 0:
        return signal.strsignal(-returncode) or f"signal {-returncode}"
    return f"exit status {returncode}"


def discount_cuda_errors(run: Run, rtx: bool) -> Run:
    """A failure that comes with a CUDA error is about the machine, not about the model."""
    if rtx:
        run = replace(run, log=_NO_GPU_PROBE.sub("", run.log))
    if run.status != "ok" and (error := _CUDA_ERROR.search(run.log)):
        return Run("unsupported", run.log, f"CUDA failed: {error[0]}")
    return run
