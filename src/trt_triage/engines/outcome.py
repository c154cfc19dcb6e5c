"""What an engine's output is worth."""

import re
from dataclasses import replace

from trt_triage.engines.base import EngineUnavailable, Run
from trt_triage.processes import crashed, describe_exit

# TensorRT-RTX looks for a GPU (35: no driver, 100: no device) and then builds without one.
# Before 1.6 the line has no code; a CUDA error that matters also has a line of its own.
_NO_GPU_PROBE = re.compile(
    r"^.*Cuda Runtime \(In (?:\S+::)?catchCudaError at \S+(?: \(cudaError (?:35|100):.*)?\)$\n?",
    re.MULTILINE,
)
_CUDA_ERROR = re.compile(
    r"(?:Cuda Runtime|Cuda Driver|Cudnn|Cublas) \(.*|(?:CUDA initialization|Cuda) failure.*"
    r"|CHECK\(status == CUDA_SUCCESS\) failed"
)
_CUDA_HINTS = {
    "error: 35": "no NVIDIA driver, or one too old for this TensorRT",
    "error: 100": "no GPU is visible",
}
_REASON_LENGTH = 300


def discount_cuda_errors(run: Run, rtx: bool) -> Run:
    """A failure that comes with a CUDA error is about the machine, not about the model."""
    if rtx:
        run = replace(run, log=_NO_GPU_PROBE.sub("", run.log))
    if run.status != "ok" and (error := _CUDA_ERROR.search(run.log)):
        return replace(run, status="unsupported", detail=f"CUDA failed: {error[0]}")
    return run


def start_failure(log: str, returncode: int) -> EngineUnavailable:
    """Say in one line why an engine did not start: CUDA's error if any, else its last words."""
    if error := _CUDA_ERROR.search(log):
        reason = error[0].partition(". ")[0]
        hints = [hint for code, hint in _CUDA_HINTS.items() if reason.endswith(code)]
        return EngineUnavailable(f"{reason} ({hints[0]})" if hints else reason)
    said = [line for line in log.splitlines() if line.strip() and not line.startswith("&&&&")]
    if crashed(returncode) or not said:
        return EngineUnavailable(f"it ended without an answer ({describe_exit(returncode)})")
    if said[-1].endswith("No module named 'tensorrt_rtx_bindings'"):
        return EngineUnavailable("it is not installed; NVIDIA makes it for Linux and Windows only")
    return EngineUnavailable(said[-1].strip()[:_REASON_LENGTH])
