"""Build the user's own model with the flags of a corrected trtexec command."""

from collections.abc import Sequence
from pathlib import Path

from trt_triage.engines import Engine, Job
from trt_triage.engines.command import BuildCommand, flag_name
from trt_triage.errors import InputError
from trt_triage.log.facts import command_flags
from trt_triage.shapes import SHAPE_FLAGS, profile_from_flags

_IN_A_JOB = ("--memPoolSize", "--workspace", *(f"--{name}" for name in SHAPE_FLAGS))


def builds_with(
    corrected: Sequence[str], failed: Sequence[str], model: Path, engine: Engine, time_limit: float
) -> bool | None:
    """None where a build would not test the correction, or gave no result.

    A job holds only the flags that bear on a build, so none of the user's files is written.
    """
    command = BuildCommand(tuple(word for word in corrected if word.startswith("-")))
    try:
        profile, options = profile_from_flags(command_flags(corrected)), command.options
        workspace = command.pools.get("workspace")
    except InputError:
        return None
    added = set(corrected[1:]) - set(failed[1:])
    carried = all(word in options or flag_name(word) in _IN_A_JOB for word in added)
    if command.never_tried or not carried or list(corrected[1:]) == list(failed[1:]):
        return None
    run = engine.run(
        Job(model, profile, workspace=workspace, time_limit=time_limit, options=options)
    )
    return None if run.left_out else {"ok": True, "failed": False}.get(run.status)
