"""A reproduction, with its trtexec arguments, as a job for any engine."""

import math
import re

from trt_triage.confirm.models import SynthesisError, model_bytes
from trt_triage.engines import Job
from trt_triage.errors import InputError
from trt_triage.log.facts import command_flags
from trt_triage.report import Reproduction
from trt_triage.shapes import SHAPE_FLAGS, parse_shapes, profile_from_flags

MAX_VOLUME = 1 << 40
_UNITS = {"B": 0, "K": 10, "M": 20, "G": 30, "": 20}
_WORKSPACE = re.compile(r"workspace:(\d+)([BKMG]?)")


def is_carried(argument: str) -> bool:
    """Whether a job holds all that this argument says. Of most flags it keeps only the name."""
    name, _, value = argument.partition("=")
    if name == "--memPoolSize":
        return bool(_WORKSPACE.fullmatch(value))
    return name.startswith("--") and bool(value) == (name[2:] in SHAPE_FLAGS)


def job_for(reproduction: Reproduction) -> Job:
    """Raises SynthesisError."""
    flags = command_flags(reproduction.trtexec_args)
    try:
        profile = profile_from_flags(flags)
        run_shapes = parse_shapes(flags["shapes"]) if "shapes" in flags else {}
    except InputError as error:
        raise SynthesisError(str(error)) from error
    if any(abs(math.prod(shape)) > MAX_VOLUME for shapes in profile.values() for shape in shapes):
        raise SynthesisError("the log's shapes are too large to stage")
    workspace = _WORKSPACE.fullmatch(flags.get("memPoolSize", ""))
    return Job(
        model=model_bytes(reproduction),
        profile=profile,
        stage=reproduction.stage,
        flags=tuple(f for f in flags if f not in (*SHAPE_FLAGS, "memPoolSize")),
        workspace=int(workspace[1]) << _UNITS[workspace[2]] if workspace else None,
        run_shapes=run_shapes,
        override_shapes=reproduction.override_shapes,
    )
