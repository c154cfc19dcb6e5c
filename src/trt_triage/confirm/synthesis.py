"""A finding's reproducer and control, written out from the log's own values."""

import re
from dataclasses import dataclass, replace

from trt_triage.catalog.pattern import FixTemplate, Reproducer
from trt_triage.catalog.remedy import Way
from trt_triage.catalog.templates import TemplateError, Values, fill, holds, split_flags
from trt_triage.catalog.ways import ways_of
from trt_triage.confirm.jobs import is_carried
from trt_triage.confirm.one_node import OneNode
from trt_triage.log import ParserReport
from trt_triage.log.facts import command_flags
from trt_triage.match import Analysis, Finding
from trt_triage.report import Environment, Paste, Reproduction
from trt_triage.shapes import SHAPE_FLAGS

_THE_NODE_ALONE = Reproducer(model="{{ one_node(parsed.op, removed=fixed) }}")
_AS_TRTEXEC = {"products": ["trtexec"], "language": None, "windows": False, "shell": "sh"}


@dataclass(frozen=True)
class AppliedFix:
    """The fix that a control applies."""

    template: FixTemplate
    way: Way
    """The fix itself, or trtexec's way of doing its remedy."""
    paste: Paste
    provable: bool
    """The reproducer has a proof, and it is for logs like this one."""


@dataclass(frozen=True)
class Experiment:
    failing: Reproduction
    control: Reproduction
    template: Reproducer
    from_log: bool
    """False where the log gave nothing but a name, so that this is the pattern's stock model."""
    fix: AppliedFix | None


def synthesize(finding: Finding, analysis: Analysis) -> Experiment | None:
    """None where no reproducer of the pattern fits this log. Raises TemplateError."""
    pattern, values = finding.pattern, analysis.values(finding)
    values["one_node"] = OneNode(values["parsed"], finding.node, analysis.environment.opset)
    unknown = [_THE_NODE_ALONE] if finding.names_its_node else []
    templates = pattern.reproducer if pattern else unknown
    template = next((t for t in templates if holds(t.when, values)), None)
    if template is None:
        return None
    fix = None
    if pattern and (named := pattern.fix_of(template)):
        provable = template.proof is not None and holds(template.proof.when, values)
        # A control is built as trtexec would. Another product's way is other text, and not run.
        plain = analysis.environment.model_copy(update=_AS_TRTEXEC)
        any_release = {"env": plain, "may_be": lambda _: True} if named.remedy else {}
        for chosen in ways_of(named, values | any_release, analysis.catalog)[:1]:
            fix = AppliedFix(named, chosen.way, chosen.way.paste(chosen.values), provable)
    failing = _write(template, {**values, "fixed": False})
    if fix and fix.paste.flags:
        control = _with_flags(failing, fix.paste.flags)
    else:
        control = _write(template, {**values, "fixed": True})
    from_log = unnamed(failing) != _stock(template, analysis)
    return Experiment(failing, control, template, from_log, fix)


def unnamed(reproduction: Reproduction) -> Reproduction:
    """Without its nodes' names, which change nothing that TensorRT does."""
    return reproduction.model_copy(
        update={"model": re.sub(r'\["[^"]*"\] ', "", reproduction.model)}
    )


def _with_flags(failing: Reproduction, flags: str) -> Reproduction:
    """The same model with a fix's flags. One shape flag replaces them all, as a user would."""
    added = split_flags(flags)
    for argument in added:
        if not is_carried(argument):
            raise TemplateError(f"flags: a reproducer cannot be built with {argument}")
    replaced = set(command_flags(added))
    replaced.update(SHAPE_FLAGS if replaced.intersection(SHAPE_FLAGS) else ())
    kept = [a for a in failing.trtexec_args if replaced.isdisjoint(command_flags([a]))]
    return failing.model_copy(update={"trtexec_args": kept + added})


def _stock(template: Reproducer, analysis: Analysis) -> Reproduction | None:
    """What the template gives for a log that says nothing."""
    blank = replace(analysis, environment=Environment(), findings=[], warnings=[])
    values = blank.values(Finding(None, None, 0, []))
    values |= {"one_node": OneNode(ParserReport(0, 0), None, None), "fixed": False}
    try:
        return unnamed(_write(template, values))
    except TemplateError:
        return None


def _write(template: Reproducer, values: Values) -> Reproduction:
    fixed = values["fixed"]
    return Reproduction(
        model=re.sub(r"\n\s*\n", "\n", fill(template.model, values, "model", strict=True)),
        trtexec_args=split_flags(fill(template.flags, values, "sh", strict=True)),
        # The control for a bad plan is the build of a good one, which takes no GPU.
        stage="build" if fixed and template.stage.startswith("load") else template.stage,
        damage=None if fixed else template.damage,
        override_shapes=template.override_shapes,
    )
