"""What the FP16 check found, with the cure that the user's release has."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from trt_triage import shells
from trt_triage.advise.model.commands import SHELL, fix_command, trtexec_words
from trt_triage.advise.model.context import in_model
from trt_triage.advise.model.terms import named
from trt_triage.check.findings import CheckResult
from trt_triage.check.half import HalfCheck, HalfFault, Inputs
from trt_triage.command_line import CommandLine
from trt_triage.graph.protos import label
from trt_triage.report import Confirmation, Diagnosis, Fix, Grade, Note
from trt_triage.shapes import shapes_spec
from trt_triage.versions import in_range

_TRTEXEC = "https://github.com/NVIDIA/TensorRT/blob/release/10.3/samples/common/sampleOptions.cpp"
_AUTOCAST = "https://nvidia.github.io/Model-Optimizer/guides/8_autocast.html"
_LAYER_FLAGS = ("--layerPrecisions", "--layerOutputTypes")
_INPUTS: dict[Inputs, str] = {
    "yours": "your inputs",
    "random": "random inputs",
    "zeros": "inputs of zeros, such as silence or a black frame",
}
_STRONG_TYPES = (
    "On TensorRT 9 and 10, build the result with --stronglyTyped in place of --fp16, or the builder"
    " may undo it."
)
_OWN_DATA = "Real data can reach larger values: give yours with --loadInputs=NAME:FILE."


def fault_title(fault: HalfFault) -> str:
    first = named(fault.first[0])
    if not fault.floor:
        return f"{first} reaches {fault.peak:,.0f}, and FP16 ends at 65,504"
    floor = f"The {fault.floor.value:.3g}" if fault.floor.value else "The floor"
    return f"{floor} in {first} is 0 in FP16"


def describe_half(result: CheckResult) -> Iterator[Diagnosis]:
    half = result.half
    for fault in half.faults if half else ():
        assert half
        site, context = fault.first[0], in_model(half.traced, fault.first[0])
        context.kind, context.count = "fp16", len(fault.first)
        context.nodes = [label(site.node) for site in fault.first]
        yield Diagnosis(
            pattern=None,
            title=fault_title(fault),
            cause=_cause(fault, half),
            phase="run",
            node=label(site.node),
            op=site.node.op_type,
            confirmation=Confirmation(
                detail="No engine was run. ONNX Runtime showed this in FP32, with FP16's range "
                f"imposed, at {shapes_spec(half.shapes)}."
            ),
            fixes=list(_fixes(fault, half, result)),
            in_model=context,
        )


def _cause(fault: HalfFault, half: HalfCheck) -> str:
    harm = f"is off by {fault.error:.0%}" if np.isfinite(fault.error) else "has NaN or infinity"
    text = "Past that a value is infinite."
    if floor := fault.floor:
        sink = named(half.traced.graph.site(floor.path[-1]))
        text = (
            f"It is there to keep 0 away from {sink}, but half precision turns any number under "
            "3e-08 into 0" + ", as it has done in this file already" * (not floor.value) + "."
        )
    text += f" On {_INPUTS[fault.inputs]}, the output {fault.output} then {harm}."
    if others := len(fault.first) - 1:
        text += f" The same starts at {others} more node{'s' * (others > 1)}."
    return text + " The builder is free to run these layers in FP16." * (not half.is_half)


def _fixes(fault: HalfFault, half: HalfCheck, result: CheckResult) -> Iterator[Fix]:
    """Every fix keeps the nodes of all faults, so that any one command cures the model."""
    deployment, path = result.deployment, result.source.path
    sites = sorted({site.at: site for each in half.faults for site in each.keep}.items())
    names = [label(site.node) for _, site in sites]
    nodes = f"{len(names)} nodes" if names[1:] else "that node"
    release, build = deployment.mainline, trtexec_words(path, result.profile, deployment)
    if not fault.keep:
        yield Fix(
            summary="Export in float32, since an output itself is too large for float16",
            code='torch.onnx.export(model.float(), inputs, "model.onnx")',
        )
        return
    if half.is_half:
        yield Fix(
            summary=f"Keep {nodes} in FP32, in the ONNX file",
            command=fix_command(path, result.profile, deployment, [Grade.ASSUMED]),
            detail=_STRONG_TYPES * (not release or in_range(release, "<11")),
        )
        if release and in_range(release, ">=8.4,<9") and not half.lost_floors:
            yield _layer_flags(CommandLine(build).setting(["--fp16"]), names, nodes, known=True)
    else:
        if not release or in_range(release, ">=8.4,<11"):
            yield _layer_flags(CommandLine(build), names, nodes, known=bool(release))
        if not release or in_range(release, ">=9"):
            yield _autocast(CommandLine(build), path, names, nodes, release)
        if release and in_range(release, "<8.4"):
            yield _layer_precisions(names, nodes)
    yield from _in_pytorch(fault, half)


def _layer_flags(build: CommandLine, names: list[str], nodes: str, known: bool) -> Fix:
    spec = ",".join(f"{name}:fp32" for name in names)
    flags = [f"{flag}={','.join(filter(None, (build.value(flag), spec)))}" for flag in _LAYER_FLAGS]
    words = build.setting(["--precisionConstraints=obey", *flags]).words
    return Fix(
        summary=f"Keep {nodes} in FP32",
        versions=">=8.4,<11",
        applies=known or None,
        command=shells.command_line(words, SHELL),
        sources=[_TRTEXEC],
    )


def _autocast(
    build: CommandLine, path: Path, names: list[str], nodes: str, release: str | None
) -> Fix:
    output = path.with_suffix(".mixed.onnx")
    convert = ["python", "-m", "modelopt.onnx.autocast", "--onnx_path", str(path)]
    convert += ["--output_path", str(output), "--low_precision_type", "fp16", "--keep_io_types"]
    convert += ["--nodes_to_exclude", *(f"{re.escape(name)}$" for name in names)]
    gone = ("--fp16", "--best", "--precisionConstraints", *_LAYER_FLAGS)
    words = build.without(gone).setting([f"--onnx={output}", "--stronglyTyped"]).words
    return Fix(
        summary=f"Convert the model with ModelOpt's AutoCast, leaving {nodes} in FP32",
        versions=">=9",
        applies=bool(release) or None,
        command="\n".join(shells.command_line(line, SHELL) for line in (convert, words)),
        detail='AutoCast comes with `pip install "nvidia-modelopt[onnx]"`.',
        sources=[_AUTOCAST],
    )


def _layer_precisions(names: list[str], nodes: str) -> Fix:
    return Fix(
        summary=f"Keep {nodes} in FP32, in a build script",
        versions="<8.4",
        applies=True,
        code=(
            "config.set_flag(trt.BuilderFlag.STRICT_TYPES)\n"
            "for layer in network:\n"
            f"    if layer.name in {names!r}:\n"
            "        layer.precision = trt.float32\n"
            "        layer.set_output_type(0, trt.float32)"
        ),
    )


def float32_example(fault: HalfFault) -> tuple[str, str]:
    """PyTorch code of the fault's kind, and the same with that part in float32."""
    if fault.floor:
        return "y = x.clamp(min=1e-10).log()", "y = x.float().clamp(min=1e-10).log().to(x.dtype)"
    return (
        "y = x / x.pow(2).mean(-1, keepdim=True).sqrt()",
        "y = (x / x.float().pow(2).mean(-1, keepdim=True).sqrt()).to(x.dtype)",
    )


def _in_pytorch(fault: HalfFault, half: HalfCheck) -> Iterator[Fix]:
    before, after = float32_example(fault)
    if half.is_half:
        summary = "Or compute that part in float32 in PyTorch, as in this example"
        yield Fix(summary=summary, before=before, after=after, detail=_STRONG_TYPES)
    if fault.floor:
        yield Fix(
            summary="Or raise the floor to one that FP16 holds, as in this example",
            kind="workaround",
            before=before,
            after="y = x.clamp(min=1e-5).log()",
            detail="Values under the new floor change, so check your accuracy.",
        )


def all_clear(half: HalfCheck | None) -> str:
    """A sentence to follow the headline, if the check ran and found nothing."""
    if not half or not half.tried or half.faults or half.problem or half.not_finite:
        return ""
    tried = " or ".join("zeros" if kind == "zeros" else _INPUTS[kind] for kind in half.tried)
    text = f" FP16's range spoils no output on {tried}, at {shapes_spec(half.shapes)}."
    return text + f" {_OWN_DATA}" * (half.tried != ["yours"])


def half_notes(half: HalfCheck | None) -> Iterator[Note]:
    if half and half.problem:
        why = {
            "weights": "It has over a billion weights. Give --loadInputs to run it all the same.",
            "memory": "Even its smallest shapes take more than 512 MiB.",
        }.get(str(half.problem), f"ONNX Runtime cannot run it in FP32: {half.problem}")
        yield Note(title="The model was not checked for FP16 overflow", harmless=False, detail=why)
    elif half and half.not_finite:
        inputs, site = half.not_finite
        dropped = half.is_half and inputs != "random"
        yield Note(
            title=f"{named(site)} gives NaN or infinity on {_INPUTS[inputs]}, in FP32 too",
            harmless=False,
            detail="Those outputs could not be checked for FP16 overflow."
            + (
                " If the source adds a number under 3e-08 before it, that was 0 in half precision,"
                " and the exporter dropped it."
            )
            * dropped
            + " Give real data with --loadInputs=NAME:FILE." * (inputs == "random"),
        )
