"""A finding's reproducer and control, written out from the log's own values."""

import re
import shlex
from dataclasses import dataclass, replace

from trt_triage.catalog.pattern import Reproducer
from trt_triage.catalog.templates import TemplateError, Values, fill, holds
from trt_triage.confirm.one_node import OneNode
from trt_triage.match import Analysis, Finding
from trt_triage.report import Environment, Reproduction

_THE_NODE_ALONE = Reproducer(model="{{ one_node(parsed.op, removed=fixed) }}")


@dataclass(frozen=True)
class Experiment:
    failing: Reproduction
    control: Reproduction
    template: Reproducer
    from_log: bool
    """False where the log gave nothing to put in, so that this is the pattern's stock model."""


def synthesize(finding: Finding, analysis: Analysis) -> Experiment | None:
    """None where no reproducer of the pattern fits this log. Raises TemplateError."""
    values = analysis.values(finding)
    values["one_node"] = OneNode(values["parsed"], finding.node, analysis.environment.opset)
    unknown = [_THE_NODE_ALONE] if finding.names_its_node else []
    for template in finding.pattern.reproducer if finding.pattern else unknown:
        if holds(template.when, values):
            failing, control = (_write(template, {**values, "fixed": f}) for f in (False, True))
            return Experiment(failing, control, template, failing != _stock(template, analysis))
    return None


def _stock(template: Reproducer, analysis: Analysis) -> Reproduction | None:
    """What the template gives for a log that says nothing."""
    blank = replace(analysis, environment=Environment(), findings=[], warnings=[])
    try:
        return _write(template, {**blank.values(Finding(None, None, 0, [])), "fixed": False})
    except TemplateError:
        return None


def _write(template: Reproducer, values: Values) -> Reproduction:
    fixed = values["fixed"]
    try:
        arguments = shlex.split(fill(template.flags, values, "shell", strict=True))
    except ValueError as error:
        raise TemplateError(f"flags: {error}") from error
    return Reproduction(
        model=re.sub(r"\n\s*\n", "\n", fill(template.model, values, "model", strict=True)),
        trtexec_args=arguments,
        # The control for a bad plan is the build of a good one, which takes no GPU.
        stage="build" if fixed and template.stage.startswith("load") else template.stage,
        damage=None if fixed else template.damage,
        override_shapes=template.override_shapes,
    )
