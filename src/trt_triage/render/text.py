"""A report for the terminal, in the order that a stuck engineer needs it."""

from collections.abc import Callable, Iterator

from trt_triage.match.wording import core_message
from trt_triage.render import phrases
from trt_triage.render.in_model import in_model_text
from trt_triage.render.terminal import Style, Terminal
from trt_triage.report import VERSION_ASK, Diagnosis, Evidence, Fix, Note, Report, Status

EVIDENCE_LINES = 3
EVIDENCE_WIDTH = 400

_VERDICTS: dict[Status, tuple[str, Style]] = {
    "reproduced": ("Confirmed", "green"),
    "not-reproduced": ("Tested", "yellow"),
    "inconclusive": ("Tested", "yellow"),
    "not-run": ("Untested", "dim"),
    "no-reproducer": ("Untested", "dim"),
}


def stream_report(
    report: Report, terminal: Terminal, settle: Callable[[int], None] = lambda _: None
) -> Iterator[str]:
    """Yield each diagnosis at once; `settle(index)` then fetches the verdict that follows it."""
    for index, diagnosis in enumerate(report.diagnoses):
        yield "\n" * bool(index) + _diagnosis(diagnosis, report, terminal, first=not index)
        settle(index)
        yield _advice(diagnosis, terminal)
    if not report.diagnoses:
        style: Style = "green" if report.outcome == "succeeded" else "yellow"
        yield terminal.paint(phrases.outcome_line(report), "bold", style) + "\n"
        yield f"  {terminal.paint(phrases.environment_line(report.environment), 'dim')}\n"
    yield _notes(report, terminal)


def _diagnosis(diagnosis: Diagnosis, report: Report, terminal: Terminal, first: bool) -> str:
    label = terminal.paint(f"error[{phrases.error_id(diagnosis)}]", "bold", "red")
    lines = [f"{label}: {terminal.paint(diagnosis.title, 'bold')}"]
    lines += [f"  {_evidence(e, terminal)}" for e in diagnosis.evidence[:EVIDENCE_LINES]]
    facts = [
        diagnosis.node and f"node {diagnosis.node}",
        diagnosis.op and f"operator {diagnosis.op}",
        diagnosis.repeats > 1 and f"seen {diagnosis.repeats:,} times",
        diagnosis.follow_on and f"+{phrases.plural(diagnosis.follow_on, 'follow-on error')}",
    ]
    context = ["; ".join(str(fact) for fact in facts if fact)]
    if first or any(other.environment for other in report.diagnoses):
        context.append(phrases.environment_line(diagnosis.environment or report.environment))
    lines += [f"  {terminal.paint(line, 'dim')}" for line in context if line]
    return (
        "\n".join(lines)
        + "\n\n"
        + terminal.paragraph("Cause", diagnosis.cause)
        + in_model_text(diagnosis.in_model, terminal)
    )


def _evidence(evidence: Evidence, terminal: Terminal) -> str:
    text = core_message(evidence.text)
    text = text[:EVIDENCE_WIDTH] + "..." * (len(text) > EVIDENCE_WIDTH)
    return f"{terminal.paint(evidence.place, 'dim')}  {terminal.paint(text)}"


def _advice(diagnosis: Diagnosis, terminal: Terminal) -> str:
    confirmation = diagnosis.confirmation
    parts = []
    if verdict := phrases.verdict(diagnosis):
        label, style = _VERDICTS[confirmation.status]
        parts.append(terminal.paragraph(label, verdict, style))
    if confirmation.recorded:
        earlier = f"In earlier runs, this pattern's example {'; '.join(confirmation.recorded)}."
        parts.append(terminal.paragraph("Recorded", earlier, "dim"))
    parts.append(fixes(diagnosis.fixes, terminal))
    if diagnosis.guesses:
        guesses = f"Only by similar wording: {', '.join(diagnosis.guesses)}."
        parts.append(terminal.paragraph("Guesses", f"{guesses} See `trt-triage explain ID`."))
    if diagnosis.missing:
        hints = "; ".join(
            ask + " (--trt-version)" * (ask == VERSION_ASK) for ask in diagnosis.missing
        )
        parts.append(terminal.paragraph("Would help", hints + ".", "dim"))
    return "".join(parts)


def fixes(offered: list[Fix], terminal: Terminal) -> str:
    fitting, others = phrases.split_fixes(offered)
    parts = [fix_text(f"Fix {number}", fix, terminal) for number, fix in enumerate(fitting, 1)]
    if others:
        summaries = "; ".join(f"{fix.summary} ({phrases.fix_scope(fix)})" for fix in others)
        parts.append(terminal.paragraph("Not yours", f"For other versions: {summaries}.", "dim"))
    return "".join(parts)


def fix_text(label: str, fix: Fix, terminal: Terminal) -> str:
    return "".join(
        (
            terminal.paragraph(label, f"{fix.summary} ({phrases.fix_scope(fix)})"),
            terminal.code(fix.before, "- ", "red"),
            terminal.code(fix.after, "+ ", "green"),
            terminal.code(fix.code),
            terminal.code(fix.command),
            terminal.code("" if fix.has_flags else fix.flags and f"trtexec ... {fix.flags}"),
            fix.detail and terminal.paragraph("", fix.detail),
        )
    )


def _notes(report: Report, terminal: Terminal) -> str:
    parts = []
    for note in report.notes:
        if not note.harmless:
            parts.append(_warning(note, terminal, brief=bool(report.diagnoses)))
    if harmless := [_counted(note) for note in report.notes if note.harmless]:
        parts.append(terminal.paragraph("Harmless", "; ".join(harmless), "dim"))
    return "\n" * bool(parts) + "".join(parts)


def _warning(note: Note, terminal: Terminal, brief: bool) -> str:
    """Beside a failure, a warning takes one line."""
    where = f" ({note.evidence[0].place})" if note.evidence else ""
    head = terminal.paragraph("Warning", _counted(note) + where, "yellow")
    if brief and note.pattern:
        return head
    detail = note.detail or core_message(note.evidence[0].text)
    return head + terminal.paragraph("", detail) + fixes(note.fixes, terminal)


def _counted(note: Note) -> str:
    return note.title + f" x{note.count:,}" * (note.count > 1)
