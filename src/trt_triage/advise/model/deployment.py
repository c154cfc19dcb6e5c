"""What a report says of the user's release and flags, and of what could not be tried for them."""

from collections.abc import Iterator
from dataclasses import replace

from trt_triage.advise.model.commands import build_command, check_command
from trt_triage.advise.model.groups import counted
from trt_triage.check.deployment import Deployment, RtxOnly
from trt_triage.check.findings import CheckResult
from trt_triage.engines.builds import Build
from trt_triage.engines.command import PLUGIN_FLAGS, flag_name
from trt_triage.report import Confirmation, Diagnosis, Fix, InModel
from trt_triage.versions import in_range, shorten


def describe_flags(result: CheckResult) -> Iterator[Diagnosis]:
    deployment = result.deployment
    if not (flags := deployment.lacking_flags) or not (release := deployment.mainline):
        return
    histories = [
        f"{flag.name} was removed in {flag.removed}."
        if flag.removed and in_range(release, f">={flag.removed}")
        else f"{flag.name} came in {flag.since}."
        for flag in flags
    ]
    needless = "The model has those types itself, so it needs no such flag."
    advice = (needless if f.name in deployment.typed_already else f.advice for f in flags)
    command = build_command(result.source.path, result.profile, deployment)
    tool = 'The first tool comes with `pip install "nvidia-modelopt[onnx]"`.' * ("\n" in command)
    summary = "Run the command as this release spells it"
    names = ", ".join(flag.name for flag in flags)
    yield Diagnosis(
        pattern="trtexec-unknown-flag",
        title=f"The trtexec of TensorRT {shorten(release, 3)} has no {names}",
        cause=" ".join([*histories, *dict.fromkeys(advice)]).strip(),
        confirmation=Confirmation(detail="From the knowledge base's table of trtexec's flags."),
        fixes=[Fix(summary=summary, applies=True, command=command, detail=tool)],
        in_model=InModel(kind="flags", count=0),
    )


def add_bad_flags(diagnosis: Diagnosis, names: list[str], result: CheckResult) -> None:
    deployment, them = result.deployment, ", ".join(names)
    words = tuple(word for word in deployment.command.words if flag_name(word) not in names)
    without = replace(deployment, command=replace(deployment.command, words=words))
    known = f" {diagnosis.cause}" * bool(diagnosis.pattern)
    diagnosis.title, diagnosis.guesses = f"The build fails only with {them}", []
    diagnosis.cause = f"The model builds on {result.engine} without {them}.{known}"
    diagnosis.in_model = InModel(kind="flags")
    command = build_command(result.source.path, result.profile, without)
    diagnosis.fixes.insert(0, Fix(summary=f"Build without {them}", applies=True, command=command))


def add_rtx_only(diagnosis: Diagnosis, cause: RtxOnly, count: int, result: CheckResult) -> None:
    assert diagnosis.in_model
    (subject, since, needs_gpu), deployment = cause, result.deployment
    has_it = f"has had it since {since}" if since else "has it"
    diagnosis.in_model.kind, diagnosis.guesses = "rtx-only", []
    diagnosis.title = f"TensorRT-RTX lacks {subject}; TensorRT {has_it}"
    diagnosis.cause = (
        f"The model has {count} such node{'s' * (count > 1)}. This is a limit of TensorRT-RTX "
        f"alone, which the check was built on: mainline TensorRT {has_it}, so it is no blocker "
        "there."
    )
    if needs_gpu:
        diagnosis.pattern, diagnosis.fixes = None, []
        diagnosis.title = f"TensorRT-RTX cannot check {subject} without a GPU"
        diagnosis.cause = (
            f"The plugin for {subject} asks CUDA about the GPU while the model is parsed, so this "
            f"says nothing against the model. Mainline TensorRT {has_it}."
        )
    release = Fix(
        summary="Name the release that you deploy on, and the check goes around these nodes",
        command=check_command(result.source.path, result.profile, deployment, deployment.kb.newest),
    )
    edits = [fix for fix in diagnosis.fixes if fix.after]
    diagnosis.fixes = [*edits, release] if deployment.version else [release, *edits]


def what_was_built(build: Build, engine: object) -> str:
    if (part := build.part) is None:
        return f"The model builds on {engine}."
    parsed, untried = part.parsed - part.built, part.total - part.parsed - len(part.skipped)
    return (
        f"On {engine}, {part.built:,} of its {part.total:,} nodes were built"
        + f", {parsed:,} only parsed, since their sizes are unknown" * (parsed > 0)
        + f", {untried:,} not tried, since their inputs' types are unknown" * (untried > 0)
        + f", and these left out: {counted(part.skipped)}."
    )


def untried_flags(deployment: Deployment) -> Iterator[tuple[str, str]]:
    """A title and a detail for each kind of thing that the command asks and no build had."""
    command, lacking = deployment.command, {flag.name for flag in deployment.lacking_flags}
    names = map(flag_name, (*deployment.left_out, *command.never_tried))
    flags = [name for name in dict.fromkeys(names) if name not in (*PLUGIN_FLAGS, *lacking)]
    if flags and not command.from_log:
        yield (
            f"The build was made without {', '.join(flags)}",
            f"A failure that hangs on {'them' if flags[1:] else 'it'} is not seen on "
            f"{deployment.engine}. Give --trtexec PATH to build with your own."
            + " Only the last profile was read."
            * ("--profile" in flags),
        )
    errors = {option.partition("=")[2]: error for option, error in deployment.left_out.items()}
    for library in command.plugins:
        if library not in deployment.unused_libraries:
            if error := errors.get(library):
                yield f"The plugin library {library} did not load", f"{error}."
        elif deployment.can_read(library):
            detail = "An operator counts as supplied if its name is in the library."
            yield f"The plugins of {library} were not run", detail
        else:
            detail = "It is taken to supply the model's custom operators."
            why = "was not opened, since only a log names it" if command.from_log else "is not here"
            yield f"The plugin library {library} {why}", detail
