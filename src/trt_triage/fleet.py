"""Many logs, as from a CI fleet, grouped by cause."""

from collections import Counter
from dataclasses import dataclass, field

from trt_triage.match import Finding
from trt_triage.pipeline import Case


@dataclass
class Cause:
    finding: Finding
    example: Case
    """The first log that has it, cut down to this one diagnosis."""
    logs: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.finding.id or 'unknown'}" + (f" ({self.finding.op})" * bool(self.finding.op))

    @property
    def title(self) -> str:
        diagnosis = self.example.report.diagnoses[0]
        return diagnosis.title if self.finding.pattern else diagnosis.evidence[0].text


@dataclass
class Fleet:
    outcomes: Counter[str] = field(default_factory=Counter)
    _causes: dict[tuple[object, ...], Cause] = field(default_factory=dict)
    warnings: Counter[str] = field(default_factory=Counter)
    """Patterns that are not harmless, in runs that did not fail."""

    def add(self, case: Case) -> None:
        report = case.report
        self.outcomes[report.outcome] += 1
        keys = [(finding.id or finding.wording, finding.op) for finding in case.analysis.findings]
        for key in dict.fromkeys(keys):  # Runs of two releases give a log one cause twice.
            index = keys.index(key)
            if key not in self._causes:
                self._causes[key] = Cause(case.analysis.findings[index], case.only(index))
            self._causes[key].logs.append(report.source or "-")
        if not report.diagnoses:
            self.warnings.update(n.pattern for n in report.notes if n.pattern and not n.harmless)

    @property
    def causes(self) -> list[Cause]:
        """The commonest first."""
        return sorted(self._causes.values(), key=lambda cause: -len(cause.logs))
