"""A report for the terminal, in the order that a stuck engineer needs it."""

from collections.abc import Callable, Iterator

from trt_triage.match.wording import core_message
from trt_triage.render import phrases
from trt_triage.render.in_model import in_model_text
from trt_triage.render.terminal import Style, Terminal
from trt_triage.report import VERSION_ASK, Diagnosis, Evidence, Fix, Note, Observed, Report, Status

EVIDENCE_LINES, BRIEF_EVIDENCE_LINES = 3, 2
EVIDENCE_WIDTH = 400
OTHER_ERRORS = 4
SECOND_FIX_LINES = 2

_VERDICTS: dict[Status, tuple[str, Style]] = {
    "reproduced": ("Confirmed", "green"),
    "not-reproduced": ("Tested", "yellow"),
    "inconclusive": ("Tested", "yellow"),
    "not-run": ("Untested", "dim"),
    "no-reproducer": ("Untested", "dim"),
}
_OBSERVED: dict[str, tuple[str, Style]] = {
    "confirmed": ("Confirmed", "green"),
    "ruled-out": ("Ruled out", "yellow"),
    "unknown": ("Seen", "dim"),
}


def stream_report(
    report: Report, terminal: Terminal, settle: Callable[[int], None] = lambda _: None
) -> Iterator[str]:
    """Yield each diagnosis at once; `settle(index)` then fetches the verdict that follows it."""
    others = []
    for index, diagnosis in enumerate(report.diagnoses):
        # Each blocker in a model has to be cleared, but a log's later errors may be echoes.
        if terminal.brief and index and not diagnosis.in_model:
            others.append(diagnosis)
            continue
        yield "\n" * bool(index) + _diagnosis(diagnosis, report, terminal, first=not index)
        settle(index)
        yield _advice(diagnosis, terminal)
    if not report.diagnoses:
        style: Style = "green" if report.outcome == "succeeded" else "yellow"
        yield terminal.paint(phrases.outcome_line(report), "bold", style) + "\n"
        yield _dimmed([phrases.environment_line(report.environment, terminal.brief)], terminal)
    for other in others[:OTHER_ERRORS]:
        where = "".join(f" ({evidence.place})" for evidence in other.evidence[:1])
        yield terminal.paragraph("Also", other.title + where, "red")
    yield _notes(report, terminal)
    if terminal.brief:
        yield _left_out(report, others, terminal)


def _diagnosis(diagnosis: Diagnosis, report: Report, terminal: Terminal, first: bool) -> str:
    label = terminal.paint(f"error[{phrases.error_id(diagnosis)}]", "bold", "red")
    lines = [f"{label}: {terminal.paint(diagnosis.title, 'bold')}"]
    quoted = diagnosis.evidence[: BRIEF_EVIDENCE_LINES if terminal.brief else EVIDENCE_LINES]
    lines += [f"  {_evidence(evidence, terminal)}" for evidence in quoted]
    node = diagnosis.node or ""
    is_quoted = terminal.brief and any(node in evidence.text for evidence in quoted)
    facts = [
        node and not is_quoted and f"node {node}",
        diagnosis.op and not terminal.brief and f"operator {diagnosis.op}",
        diagnosis.repeats > 1 and f"seen {diagnosis.repeats:,} times",
        not terminal.brief
        and diagnosis.follow_on
        and f"+{phrases.plural(diagnosis.follow_on, 'follow-on error')}",
    ]
    context = ["; ".join(str(fact) for fact in facts if fact)]
    if first or any(other.environment for other in report.diagnoses):
        environment = diagnosis.environment or report.environment
        context.append(phrases.environment_line(environment, terminal.brief, diagnosis.phase))
    return (
        "\n".join(lines)
        + "\n"
        + _dimmed(context, terminal)
        + "\n"
        + terminal.paragraph("Cause", diagnosis.cause)
        + in_model_text(diagnosis.in_model, terminal)
    )


def _dimmed(lines: list[str], terminal: Terminal) -> str:
    return "".join(f"  {terminal.paint(line, 'dim')}\n" for line in lines if line)


def _evidence(evidence: Evidence, terminal: Terminal) -> str:
    text = core_message(evidence.text)
    text = text[:EVIDENCE_WIDTH] + "..." * (len(text) > EVIDENCE_WIDTH)
    return f"{terminal.paint(evidence.place, 'dim')}  {terminal.paint(text)}"


def _advice(diagnosis: Diagnosis, terminal: Terminal) -> str:
    confirmation, brief = diagnosis.confirmation, terminal.brief
    parts = [_observed(diagnosis.observed, terminal)]
    settled = diagnosis.observed and diagnosis.observed.status == "confirmed"
    proves = (confirmation.status == "reproduced" and not settled) or diagnosis.in_model
    tells = not brief and (confirmation.engine or not parts[0])
    if (verdict := phrases.verdict(diagnosis, brief)) and (proves or tells):
        label, style = _VERDICTS[confirmation.status]
        parts.append(terminal.paragraph(label, verdict, style))
    if confirmation.recorded and not brief:
        earlier = f"In earlier runs, this pattern's example {'; '.join(confirmation.recorded)}."
        parts.append(terminal.paragraph("Recorded", earlier, "dim"))
    parts.append(fixes(diagnosis.fixes, terminal))
    if diagnosis.confirm_with and not (diagnosis.in_model or diagnosis.observed):
        parts.append(terminal.paragraph("To check", "On your own model and machine:", "dim"))
        parts.append(terminal.code(diagnosis.confirm_with, "", "dim"))
    if diagnosis.guesses and not brief:
        guesses = f"Of this phase, with similar wording: {', '.join(diagnosis.guesses)}."
        parts.append(terminal.paragraph("Guesses", f"{guesses} See `trt-triage explain ID`."))
    if diagnosis.missing and not (brief and phrases.split_fixes(diagnosis.fixes)[0]):
        hints = "; ".join(
            ask + " (--trt-version)" * (ask == VERSION_ASK) for ask in diagnosis.missing
        )
        parts.append(terminal.paragraph("Would help", hints + ".", "dim"))
    return "".join(parts)


def _observed(observed: Observed | None, terminal: Terminal) -> str:
    if not (observed and observed.facts):
        return ""
    label, style = _OBSERVED[observed.status]
    return terminal.paragraph(label, phrases.on_this_machine(observed), style)


def fixes(offered: list[Fix], terminal: Terminal) -> str:
    fitting, others = phrases.split_fixes(offered)
    if terminal.brief and fitting:
        first = fitting[0]
        # The other ways of one remedy are the same advice, for another program or release.
        rest = [fix for fix in fitting[1:] if not first.remedy or fix.remedy != first.remedy]
        return fix_text("Fix", first, terminal) + "".join(_second(f, terminal) for f in rest[:1])
    parts = [fix_text(f"Fix {number}", fix, terminal) for number, fix in enumerate(fitting, 1)]
    if others:
        summaries = "; ".join(f"{fix.summary} ({phrases.fix_scope(fix)})" for fix in others)
        parts.append(terminal.paragraph("Not yours", f"For other versions: {summaries}.", "dim"))
    return "".join(parts)


def fix_text(label: str, fix: Fix, terminal: Terminal) -> str:
    detail = fix.detail and terminal.paragraph("", fix.detail)
    return terminal.paragraph(label, _heading(fix, terminal)) + _paste(fix, terminal) + detail


def _second(fix: Fix, terminal: Terminal) -> str:
    paste = _paste(fix, terminal)
    is_short = paste.count("\n") <= SECOND_FIX_LINES
    return terminal.paragraph("Else", _heading(fix, terminal), "dim") + paste * is_short


def _heading(fix: Fix, terminal: Terminal) -> str:
    scope = phrases.fix_scope(fix, terminal.brief)
    return fix.summary + f" ({scope})" * bool(scope)


def _paste(fix: Fix, terminal: Terminal) -> str:
    return "".join(
        (
            terminal.code(fix.before, "- ", "red"),
            terminal.code(fix.after, "+ ", "green"),
            terminal.code(fix.code),
            terminal.code(fix.command),
            terminal.code("" if fix.has_flags else fix.flags and f"trtexec ... {fix.flags}"),
        )
    )


def _notes(report: Report, terminal: Terminal) -> str:
    shown = [note for note in report.notes if _is_shown(note, report, terminal)]
    parts = [
        _warning(note, terminal, bool(report.diagnoses)) for note in shown if not note.harmless
    ]
    if harmless := [_counted(note) for note in shown if note.harmless]:
        parts.append(terminal.paragraph("Harmless", "; ".join(harmless), "dim"))
    return "\n" * bool(parts) + "".join(parts)


def _is_shown(note: Note, report: Report, terminal: Terminal) -> bool:
    """Beside a failure, the short answer keeps only the notes that bear on reading it."""
    return not (terminal.brief and report.diagnoses and note.pattern)


def _warning(note: Note, terminal: Terminal, beside_failure: bool) -> str:
    """Beside a failure, a warning takes one line."""
    where = f" ({note.evidence[0].place})" if note.evidence else ""
    head = terminal.paragraph("Warning", _counted(note) + where, "yellow")
    if beside_failure and note.pattern:
        return head
    detail = note.detail or core_message(note.evidence[0].text)
    seen = _observed(note.observed, terminal)
    return head + terminal.paragraph("", detail) + seen + fixes(note.fixes, terminal)


def _counted(note: Note) -> str:
    return note.title + f" x{note.count:,}" * (note.count > 1)


def _left_out(report: Report, others: list[Diagnosis], terminal: Terminal) -> str:
    shown = [diagnosis for diagnosis in report.diagnoses if diagnosis not in others]
    offers = [advice.fixes for advice in shown or report.notes]
    hidden = [note for note in report.notes if not _is_shown(note, report, terminal)]
    more = sum(len(phrases.split_fixes(offered)[0][1:]) for offered in offers)
    warnings = sum(not note.harmless for note in hidden)
    parts = [
        more and f"{more} more fix{'es' * (more > 1)}",
        others and f"{phrases.plural(len(others), 'other error')} in full",
        warnings and phrases.plural(warnings, "warning"),
    ]
    left = ", ".join(str(part) for part in parts if part)
    return left and terminal.paint(f"{left} with --all.", "dim") + "\n"
