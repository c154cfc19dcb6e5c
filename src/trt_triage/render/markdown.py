"""A report as a reply for an issue tracker."""

from pathlib import Path

import jinja2

from trt_triage.confirm.commands import shell_script
from trt_triage.errors import InputError
from trt_triage.render import in_model, markup, phrases
from trt_triage.render.redact import redact
from trt_triage.report import Reduction, Report

COMMENT_LIMIT = 65_000
"""GitHub takes 65,536 characters; the rest is left for whoever posts it."""


def render_markdown(
    report: Report,
    template: Path | None = None,
    *,
    redacted: bool = True,
    limit: int = COMMENT_LIMIT,
) -> str:
    """Leave out the last diagnoses, and then the folded parts, until it fits in a comment."""
    report = redact(report) if redacted else report
    sizes = [(count, True) for count in range(max(len(report.diagnoses), 1), 0, -1)]
    for count, folds in [*sizes, (1, False)]:
        text = _render(report, template, shown=count, folds=folds)
        if len(text) <= limit:
            return text
    raise InputError(f"the answer is longer than a comment can be ({limit:,} characters)")


def render_reduction(result: Reduction) -> str:
    result = redact(result)
    page = markup.markdown_environment().get_template("reduction.md.j2")
    text = page.render(
        result=result,
        summary=in_model.reduction_summary(result),
        command=in_model.reduction_command(result),
        contents=in_model.reduction_contents(result),
        kept=in_model.kept_lines(result),
    )
    return markup.tidy(text)


def _render(report: Report, template: Path | None, **settings: object) -> str:
    environment = markup.markdown_environment()
    environment.globals |= {"split_fixes": phrases.split_fixes, "shell_script": shell_script}
    try:
        page = (
            environment.from_string(template.read_text(encoding="utf-8-sig"))
            if template
            else environment.get_template("answer.md.j2")
        )
        return markup.tidy(page.render(report=report, **settings))
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        raise InputError(f"the template {template} is wrong: {error}") from error
