"""Whether a build fails only because of a flag."""

from dataclasses import replace
from pathlib import Path

from trt_triage.engines.builds import Build
from trt_triage.engines.command import PLUGIN_FLAGS, WORKSPACE_FLAGS, flag_name
from trt_triage.engines.session import Session
from trt_triage.shapes import Profile

_ABOUT_THE_MODEL = {"sizes", "profile", "channels", "operator", "constants"}


def flags_at_fault(session: Session, model: Path, profile: Profile, build: Build) -> list[str]:
    """Flags without which the model builds: a single one, if that will do."""
    job, failure = session.job, build.failure
    if failure is None or build.stage == "parse" or failure.about & _ABOUT_THE_MODEL:
        return []
    applied = (option for option in job.options if option not in build.run.left_out)
    suspects = [name for name in map(flag_name, applied) if name not in PLUGIN_FLAGS]
    if job.workspace is not None:
        suspects += filter(session.command.has, WORKSPACE_FLAGS)
    suspects = list(dict.fromkeys(suspects))

    def builds_without(*flags: str) -> bool:
        session.progress(f"building without {', '.join(flags)}")
        options = tuple(option for option in job.options if flag_name(option) not in flags)
        workspace = job.workspace if set(flags).isdisjoint(WORKSPACE_FLAGS) else None
        plainer = replace(session, job=replace(job, options=options, workspace=workspace))
        return plainer.build(model, profile).passed

    if not suspects or not builds_without(*suspects):
        return []
    return next(([flag] for flag in suspects if suspects[1:] and builds_without(flag)), suspects)
