"""A report as a reply for an issue tracker."""

from trt_triage.report import Report


def render_markdown(report: Report) -> str:
    return "".join(f"### {diagnosis.title}\n" for diagnosis in report.diagnoses)
