"""The summary of many logs, grouped by cause."""

from dataclasses import replace

from trt_triage.fleet import Cause, Fleet
from trt_triage.match.wording import core_message
from trt_triage.render import phrases
from trt_triage.render.terminal import Terminal

LOGS_NAMED = 3
TITLE_WIDTH = 160
MARKDOWN_ROWS = 100


def summary_text(fleet: Fleet, terminal: Terminal) -> str:
    lines = [terminal.paint(_totals(fleet), "bold"), ""]
    for cause in fleet.causes:
        label = terminal.paint(cause.label, "bold", "red")
        lines.append(f"{len(cause.logs):>6}  {label}: {terminal.paint(_title(cause))}")
        lines.append(f"{'':8}{terminal.paint(_logs(cause), 'dim')}")
    for id, count in fleet.warnings.most_common():
        lines.append(
            f"{count:>6}  {terminal.paint(id, 'yellow')}: a warning, in runs with no failure"
        )
    return "\n".join(lines).rstrip() + "\n"


def summary_markdown(fleet: Fleet, redacted: bool) -> str:
    from trt_triage.render.markup import markdown_environment, tidy

    causes = [_public(cause) if redacted else cause for cause in fleet.causes[:MARKDOWN_ROWS]]
    rows = [[len(c.logs), c.label, _title(c), _logs(c)] for c in causes]
    rows += [[n, id, "A warning, in runs with no failure", ""] for id, n in fleet.warnings.items()]
    page = markdown_environment().get_template("summary.md.j2")
    return tidy(page.render(totals=_totals(fleet), rows=rows))


def _public(cause: Cause) -> Cause:
    from trt_triage.render.redact import file_name, redact

    example = replace(cause.example, report=redact(cause.example.report))
    return replace(cause, example=example, logs=list(map(file_name, cause.logs)))


def _totals(fleet: Fleet) -> str:
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(fleet.outcomes.items()))
    causes = phrases.plural(len(fleet.causes), "cause")
    return f"{phrases.plural(fleet.outcomes.total(), 'log')}: {counts}; {causes}"


def _title(cause: Cause) -> str:
    return core_message(cause.title)[:TITLE_WIDTH]


def _logs(cause: Cause) -> str:
    more = len(cause.logs) - LOGS_NAMED
    return ", ".join(cause.logs[:LOGS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
