"""After `run -- trtexec --onnx=...`: find the culprit in that model, and try the flags of a fix."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from shutil import which
from time import monotonic

from trt_triage.engines.command import BuildCommand
from trt_triage.errors import InputError
from trt_triage.pipeline import Case, Triager
from trt_triage.probes.machine.process import program_name

TIME_LIMIT = 180.0


def model_of(command: Sequence[str]) -> Path | None:
    """The ONNX file that a trtexec command builds."""
    is_trtexec = program_name(command[0]) == "trtexec"
    models = BuildCommand(tuple(command[1:])).values("--onnx") if is_trtexec else []
    return Path(models[0]) if len(models) == 1 and Path(models[0]).is_file() else None


def use_model(triager: Triager, case: Case, command: Sequence[str], time_limit: float) -> Case:
    """The case with what the model shows; or as it was, if the model is not at fault."""
    model, findings = model_of(command), case.analysis.findings
    if not (model and findings and triager.confirming):
        return case
    first, deadline = case.report.diagnoses[0], monotonic() + time_limit
    if first.phase not in (None, "start", "parse", "build") or (
        first.observed and first.observed.status == "confirmed" and first.phase != "start"
    ):
        return case
    triager.trtexec = triager.trtexec or Path(which(command[0]) or command[0])
    looked = Case(case.analysis, case.report.model_copy(deep=True))
    in_model = first.phase != "start" or findings[0].about
    if not (in_model or any(fix.has_flags for fix in first.fixes)):
        return case
    print(f"Trying {model} itself, for up to {time_limit:g} s. Ctrl-C skips that.", file=sys.stderr)
    with suppress(InputError, KeyboardInterrupt):
        if in_model:
            # A session's limit holds for its first build, and again for its search.
            triager.add_model(looked, model, {}, time_limit / 3)
        else:
            triager.finish(looked)
        triager.try_flags(looked, model, command, deadline)
        return looked
    triager.close()
    triager.confirming = False
    return case
