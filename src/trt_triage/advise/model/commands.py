"""Whole commands for the user's model, with their own flags."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from trt_triage import shells
from trt_triage.advise.commands import for_release
from trt_triage.check.deployment import Deployment
from trt_triage.command_line import CommandLine
from trt_triage.report import Grade
from trt_triage.shapes import Profile, profile_flags, shapes_at, shapes_spec

SHELL: shells.Shell = "cmd" if os.name == "nt" else "sh"


def trtexec_words(model: Path, profile: Profile, deployment: Deployment) -> list[str]:
    return ["trtexec", f"--onnx={model}", *_shapes(profile), *_flags(deployment)]


def build_command(model: Path, profile: Profile, deployment: Deployment) -> str:
    """As the release spells it. Where that has no precision flag, a conversion comes first."""
    words, first = trtexec_words(model, profile, deployment), list[str]()
    if release := deployment.mainline:
        needless = {flag.name for flag in deployment.lacking_flags} & {*deployment.typed_already}
        words, _, first = for_release(CommandLine(words).without(needless), release, deployment.kb)
    return "\n".join(shells.command_line(line, SHELL) for line in (first, words) if line)


def check_command(
    model: Path, profile: Profile, deployment: Deployment, release: str | None
) -> str:
    words = [str(model), *_shapes(profile), *_flags(deployment)]
    words += [*deployment.command.engine_words, *(["--trt-version", release] if release else [])]
    return shells.command_line(["trt-triage", "check", *words], SHELL)


def fix_command(
    model: Path, profile: Profile, deployment: Deployment | None, grades: Iterable[Grade] = ()
) -> str:
    names = (f"fixed{number if number > 1 else ''}.onnx" for number in count(1))
    output = next(name for name in names if not Path(name).exists())
    words = ["trt-triage", "fix", str(model), "-o", output, *_shapes(profile)]
    if deployment:
        words += [*_flags(deployment), *deployment.command.engine_words]
        words += ["--trt-version", deployment.version] if deployment.version else []
    for grade in dict.fromkeys(grade for grade in grades if grade.needs_consent):
        words += ["--allow", grade.value]
    return shells.command_line(words, SHELL)


def _flags(deployment: Deployment) -> list[str]:
    """Of several profiles only one was read, so the flag that numbers them goes."""
    return CommandLine(deployment.command.words).without(["--profile"]).words


def _shapes(profile: Profile) -> list[str]:
    if profile and all(len(set(shapes)) == 1 for shapes in profile.values()):
        return [f"--shapes={shapes_spec(shapes_at(profile, 'opt'))}"]
    return profile_flags(profile)
