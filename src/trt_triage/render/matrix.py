"""`check` on several models or releases: a verdict for each pair."""

from collections.abc import Sequence
from typing import NamedTuple

from trt_triage.render import phrases
from trt_triage.render.terminal import Style, Terminal
from trt_triage.report import Report

_HEADINGS = ("Model", "Release", "Verdict", "Why")
_STYLES: dict[str, Style] = {"builds": "green", "no blocker": "green", "blocked": "red"}


class Pair(NamedTuple):
    model: str
    release: str | None
    report: Report | None
    """None for a file that cannot be read."""


def matrix_text(pairs: Sequence[Pair], terminal: Terminal) -> str:
    rows = [_HEADINGS, *map(_row, pairs)]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = [terminal.paint(_headline(pairs), "bold"), ""]
    for row in rows:
        model, release, verdict = map(str.ljust, row, widths)
        style = "bold" if row is _HEADINGS else _STYLES.get(row[2], "yellow")
        cells = terminal.paint(f"{model}  {release}"), terminal.paint(verdict, style)
        lines.append("  ".join((*cells, terminal.paint(row[3]))).rstrip())
    if terminal.brief:
        lines += ["", terminal.paint("Each report in full with --all.", "dim")]
    return "\n".join(lines) + "\n"


def matrix_markdown(pairs: Sequence[Pair], redacted: bool) -> str:
    from trt_triage.render import markup
    from trt_triage.render.redact import redact

    if redacted:
        reports = [redact(p.report or Report(source=p.model, outcome="failed")) for p in pairs]
        pairs = [
            Pair(report.source or "", pair.release, pair.report and report)
            for pair, report in zip(pairs, reports, strict=True)
        ]
    page = markup.markdown_environment().get_template("matrix.md.j2")
    return markup.tidy(page.render(headline=_headline(pairs), rows=list(map(_row, pairs))))


def _headline(pairs: Sequence[Pair]) -> str:
    passed = sum(bool(pair.report and pair.report.outcome == "succeeded") for pair in pairs)
    return f"{passed} of {phrases.plural(len(pairs), 'check')} passed."


def _row(pair: Pair) -> tuple[str, str, str, str]:
    if (report := pair.report) is None:
        return pair.model, pair.release or "", "unreadable", ""
    environment = report.environment
    release = "RTX " * environment.rtx + (pair.release or environment.tensorrt or "")
    if report.outcome == "inconclusive":
        return pair.model, release, "no verdict", report.headline or ""
    if not report.diagnoses:
        verdict = "no blocker" if report.predicted_for else "builds"
        return pair.model, release, verdict, "predicted" * bool(report.predicted_for)
    first, *others = report.diagnoses
    repaired = all(d.in_model and d.in_model.rewrites for d in report.diagnoses)
    why = first.title + f", and {len(others)} more" * bool(others) + "; `fix` applies" * repaired
    return pair.model, release, "blocked", why
