"""Run a reproducer and its control, and claim only what they showed."""

import re

from trt_triage import versions
from trt_triage.catalog.templates import TemplateError
from trt_triage.confirm.jobs import job_for
from trt_triage.confirm.models import SynthesisError
from trt_triage.confirm.proof import what_worked
from trt_triage.confirm.synthesis import Experiment, synthesize
from trt_triage.engines import Engine, EngineInfo, EngineUnavailable, Run
from trt_triage.match import Analysis, Finding, examine
from trt_triage.report import Confirmation, Status


def confirm(finding: Finding, analysis: Analysis, engine: Engine) -> Confirmation:
    """Never raises: whatever goes wrong here changes the status and nothing else."""
    confirmation = Confirmation()
    try:
        experiment = synthesize(finding, analysis)
        if experiment is None:
            reason = finding.pattern and finding.pattern.no_reproducer
            detail = reason or "The log lacks the values to build a model from."
            return Confirmation(status="no-reproducer", detail=" ".join(detail.split()))
        confirmation.reproducer, confirmation.control = experiment.failing, experiment.control
        _Trial(finding, analysis, engine, confirmation).run(experiment)
    except (TemplateError, SynthesisError) as error:
        detail = f"No model could be made from the log's values: {error}."
        return Confirmation(status="inconclusive", detail=detail)
    except EngineUnavailable as error:
        confirmation.status, confirmation.detail = "not-run", f"No engine could run it: {error}"
    return confirmation


def confirm_unknown(finding: Finding, analysis: Analysis, engine: Engine) -> Confirmation:
    """With no pattern, the model is a guess: it counts only if the very same words come back."""
    confirmation = confirm(finding, analysis, engine)
    logged, printed = (
        re.sub(r"\b\d+\b", "", text)
        for text in (finding.evidence[0].text, confirmation.output or "")
    )
    # Every bad node is an "Invalid Node", whatever is wrong with it.
    same = logged == printed and "Invalid Node" not in logged
    if same and confirmation.status == "reproduced":
        return confirmation
    return Confirmation(status="no-reproducer")


class _Trial:
    def __init__(
        self, finding: Finding, analysis: Analysis, engine: Engine, confirmation: Confirmation
    ) -> None:
        self._finding, self._analysis = finding, analysis
        self._engine, self._confirmation = engine, confirmation

    def run(self, experiment: Experiment) -> None:
        run = self._engine.run(job_for(experiment.failing))
        info, result = self._engine.info, self._confirmation
        result.engine, result.version, result.device = info.name, info.version, info.device
        result.status, what = self._judge(run, experiment)
        lead = f"{result.status.replace('-', ' ').capitalize()} on {info}{self._not_yours(info)}"
        skipped = "".join(f" {reason}" for reason in self._engine.skipped)
        result.detail = f"{lead}: {what}{skipped}"
        if result.status == "reproduced":
            result.worked = what_worked(experiment)
            result.around_control = [f"{lead}: {what}, and ", f".{skipped}"]
            result.detail = "its control builds".join(result.around_control)

    def _judge(self, run: Run, experiment: Experiment) -> tuple[Status, str]:
        if run.status == "ok":
            return "not-reproduced", self._why_it_built()
        if run.status != "failed":
            return "inconclusive", run.detail.rstrip(".") + "."
        about_mainline = self._engine.info.rtx and not self._analysis.environment.rtx
        if about_mainline and (lack := self._limit_of_rtx_alone(experiment)):
            return "inconclusive", f"RTX itself lacks {lack}, which says nothing about TensorRT."
        found = examine(run.log, self._analysis.catalog).findings
        if found:
            self._confirmation.output = found[0].evidence[0].text
        if not found or not found[0].same_failure(self._finding):
            return "inconclusive", "a small model of it fails there, but with another error."
        control = self._engine.run(job_for(experiment.control))
        if control.status == "failed":
            return "inconclusive", "a small model fails the same way, but its control fails too."
        if control.status != "ok":
            no_result = f"its control gave no result: {control.detail.rstrip('.')}."
            return "inconclusive", f"a small model fails the same way, but {no_result}"
        if experiment.failing.stage == "load-other-release":
            return "reproduced", "a small engine, marked as another release's, fails the same way"
        model = "made from this log" if experiment.from_log else "with stock values"
        return "reproduced", f"a small model {model} fails the same way"

    def _limit_of_rtx_alone(self, experiment: Experiment) -> str | None:
        """What the reproducer needs that TensorRT has and TensorRT-RTX does not."""
        kb = self._analysis.catalog.kb
        for op in re.findall(r"= *(?:\w+\.)*(\w+) *[<(]", experiment.failing.model):
            operator, custom = kb.operator(op), kb.custom_operator(op)
            if operator and operator.fails_on_rtx_alone:
                return f"a GPU here for {op}" if operator.rtx else str(op)
            if custom and custom.kind == "bundled":
                return "the standard plugins"
        return "what this model needs" if experiment.template.rtx_only else None

    def _why_it_built(self) -> str:
        info, yours = self._engine.info, self._analysis.mainline
        built = "a small model of the same construct builds there"
        series = yours and versions.shorten(yours, 2)
        if series and not info.rtx and versions.in_range(info.version, f"<={series}"):
            return f"{built}, so something else in your model takes part. Try --model."
        return f"{built}. That is news about that release, not a doubt about the diagnosis."

    def _not_yours(self, info: EngineInfo) -> str:
        environment = self._analysis.environment
        if not environment.tensorrt:
            return ", which may not be the log's version"
        same = info.rtx == environment.rtx and f"{info.version}.".startswith(
            f"{environment.tensorrt}."
        )
        return "" if same else f", not your {environment.tensorrt}"
