"""Print a diagnosed log in the format that was asked for."""

import sys
from functools import partial
from pathlib import Path

from trt_triage.cli.options import Format, emit, terminal
from trt_triage.fleet import Fleet
from trt_triage.pipeline import Case, Triager
from trt_triage.render.text import stream_report
from trt_triage.report import Report


def show_case(
    triager: Triager,
    case: Case,
    format: Format,
    template: Path | None = None,
    redacted: bool = True,
    brief: bool = True,
) -> None:
    """Confirm the case and print it. As text, each diagnosis appears before its verdict is in."""
    if format is Format.text and case.analysis.findings:
        for part in stream_report(case.report, terminal(brief), partial(triager.settle, case)):
            emit(part)
    else:
        show_report(triager.finish(case), format, template, redacted, brief)


def show_report(
    report: Report,
    format: Format,
    template: Path | None = None,
    redacted: bool = True,
    brief: bool = True,
) -> None:
    if format is Format.json:
        emit(report.model_dump_json(ensure_ascii=True) + "\n")
    elif format is Format.markdown:
        from trt_triage.render.markdown import render_markdown

        emit(render_markdown(report, template, redacted=redacted) + "\n")
    else:
        emit("".join(stream_report(report, terminal(brief))))


def show_summary(fleet: Fleet, format: Format, redacted: bool) -> None:
    from trt_triage.render.summary import summary_markdown, summary_text

    as_text = format is Format.text
    emit(summary_text(fleet, terminal()) if as_text else summary_markdown(fleet, redacted))


def save_reproducers(report: Report, folder: Path) -> None:
    from trt_triage.confirm.saving import save

    saved = [(path, d.confirmation) for d in report.diagnoses if (path := save(d, folder))]
    for path, confirmation in saved:
        reproduced = confirmation.status == "reproduced"
        does = "shows the failure" if reproduced else "tries it; no run here showed the failure"
        print(f"Wrote {path}: `sh {path / 'run.sh'}` {does}.", file=sys.stderr)
    if not saved:
        print("No reproducer was made, so none was saved.", file=sys.stderr)
