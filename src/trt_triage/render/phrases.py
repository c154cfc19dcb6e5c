"""Wording that text and Markdown share."""

import re

from trt_triage.report import Diagnosis, Environment, Fix, Observed, Phase, Report

_ON_SUCH_A_MODEL = " {} itself was run earlier, on such a model."
_RECORDED = {
    "flags": "",
    "command": _ON_SUCH_A_MODEL,
    "script": _ON_SUCH_A_MODEL,
    "export": " {} itself was run earlier, on a PyTorch export.",
}
_DOING: dict[Phase, str] = {
    "install": "installing or compiling",
    "start": "starting",
    "export": "exporting the model",
    "parse": "parsing the model",
    "build": "building an engine",
    "load": "loading an engine",
    "run": "running an engine",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def error_id(diagnosis: Diagnosis) -> str:
    """The pattern or, with none, what the user's model showed."""
    return diagnosis.pattern or (diagnosis.in_model and diagnosis.in_model.kind) or "unknown"


def environment_line(env: Environment, brief: bool = False, phase: Phase | None = None) -> str:
    product = "TensorRT-RTX" if env.rtx else "TensorRT"
    if env.tensorrt:
        version = f"{product} {env.tensorrt}"
    elif brief:
        version = product * env.rtx
    elif env.inferred and not env.rtx:
        version = f"{product} {env.inferred} (inferred from the log)"
    else:
        version = f"{product} version not stated"
    details = [] if brief else [env.gpu, f"ONNX opset {env.opset}" * bool(env.opset)]
    return ", ".join(filter(None, (version, env.front_end, *details, phase and _DOING[phase])))


def fix_scope(fix: Fix, brief: bool = False) -> str:
    """In brief, the releases are named only where the user has to check them."""
    if brief and (fix.applies or not fix.versions):
        return "verified" * fix.verified
    scope = f"TensorRT {fix.versions}" if fix.versions else "any version"
    return f"for {scope}" if fix.upgrade else scope + "; verified" * fix.verified


def split_fixes(fixes: list[Fix]) -> tuple[list[Fix], list[Fix]]:
    """Those that may fit the log's version, and those that do not."""
    return [f for f in fixes if f.applies is not False], [f for f in fixes if f.applies is False]


def verdict(diagnosis: Diagnosis, brief: bool = False) -> str:
    """What was run, and what it means for the fixes."""
    confirmation = diagnosis.confirmation
    fitting = list(enumerate(split_fixes(diagnosis.fixes)[0], 1))
    for number, fix in fitting[:1] if brief else fitting:
        if fix.verified_by:
            name = "the fix" if brief else f"fix {number}"
            detail = f"builds with {name}".join(confirmation.around_control)
            return detail + _RECORDED[fix.verified_by].format(name.capitalize())
    return confirmation.detail


def on_this_machine(observed: Observed) -> str:
    return f"On this machine: {' '.join(observed.facts)}"


def outcome_line(report: Report) -> str:
    """For a report with no diagnosis."""
    if report.headline:
        return report.headline
    if report.outcome == "inconclusive":
        return "No failure found, and nothing shows that the run finished."
    if any(not note.harmless for note in report.notes):
        return "The run passed, with warnings that are worth reading."
    return "The run passed."


def sentences(text: str) -> list[str]:
    """Split after full stops, though not inside code."""
    return [s.strip() for s in re.findall(r"(?:`[^`]*`|.)+?(?:\.(?= [A-Z`])|$)", text) if s.strip()]
