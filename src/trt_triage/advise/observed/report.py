"""A log's diagnoses, sharpened by a look at the machine that made it."""

from dataclasses import replace

from trt_triage.advise.diagnosis import describe
from trt_triage.advise.fixes import fill_fixes
from trt_triage.advise.observed.terms import Explanation, Terms
from trt_triage.advise.observed.words import explained
from trt_triage.catalog.templates import TemplateError
from trt_triage.match import Analysis, Finding
from trt_triage.probes.engine_file import EngineFile
from trt_triage.probes.machine.inputs import MissingFile
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question, look
from trt_triage.report import Diagnosis, Fix, Note, Observed, Report

MAX_PROBED = 4
_ALWAYS = ("wheels", "engine-file")


def observe(report: Report, analysis: Analysis, machine: Machine) -> None:
    """A diagnosis that is ruled out goes after the others, in `analysis` too."""
    terms, told = Terms(machine), list[str]()
    if analysis.environment.shell == "powershell" and terms.shell == "cmd":
        terms.shell = "powershell"
    for index, finding in enumerate(analysis.findings[:MAX_PROBED]):
        if said := _ask(finding, analysis.about(finding), terms):
            report.diagnoses[index] = _sharpened(finding, analysis, said)
            told.append(said.title)
    for note in report.notes:
        warning = next((f for f in analysis.warnings if f.id and f.id == note.pattern), None)
        said = _ask(warning, analysis.about(warning), terms) if warning else None
        if warning and said and said.status == "confirmed":
            note.observed, note.fixes = said.observed, _sharpened(warning, analysis, said).fixes
            told.append(said.title)
    if report.diagnoses:
        _add_other_faults(report, analysis, terms, told)
    for fix in (fix for diagnosis in report.diagnoses for fix in diagnosis.fixes):
        fix.command = terms.with_own_installer(fix.command)
    if len(analysis.findings) < 2:
        return
    pairs = sorted(zip(report.diagnoses, analysis.findings, strict=True), key=_is_ruled_out)
    report.diagnoses, analysis.findings = [d for d, _ in pairs], [f for _, f in pairs]


def _add_other_faults(report: Report, analysis: Analysis, terms: Terms, told: list[str]) -> None:
    """They are warnings; but where the log tells no cause, the first is the best guess at it."""
    first, finding = report.diagnoses[0], next(iter(analysis.findings), None)
    vague = not first.observed and (
        not first.pattern or bool(finding and finding.pattern and finding.pattern.last_resort)
    )
    question = Question(analysis.catalog.kb, environment=analysis.environment)
    facts = look([*["library"] * (vague and not first.pattern), *_ALWAYS], terms.machine, question)
    found = [said for said in explained(filter(_is_fault, facts), terms) if said.title not in told]
    if vague and found:
        said = found.pop(0)
        first.cause = f"This is probably why: {said.title}. {said.cause}".strip()
        first.observed = Observed(status="unknown", facts=said.facts)
        first.fixes[:0] = own_fixes(said, analysis)
        told.append(said.title)
    report.notes[:0] = [_note(said, analysis) for said in found if said.title not in told]


def _is_ruled_out(pair: tuple[Diagnosis, Finding]) -> bool:
    return bool(pair[0].observed and pair[0].observed.status == "ruled-out")


def _is_fault(fact: Fact) -> bool:
    """An engine that is missing after a failure may be the one that it would have written."""
    return fact.is_faulty if isinstance(fact, EngineFile) else not isinstance(fact, MissingFile)


def _ask(finding: Finding, analysis: Analysis, terms: Terms) -> Explanation | None:
    if not (finding.pattern and finding.pattern.probes):
        return None
    question = Question(analysis.catalog.kb, analysis.values(finding), analysis.environment)
    found: list[Explanation] = []
    for probe in finding.pattern.probes:
        found += explained(look([probe], terms.machine, question), terms)
        if proof := next((said for said in found if said.status == "confirmed"), None):
            return proof
    return next(iter(found), None)


def _with_files(analysis: Analysis, said: Explanation) -> Analysis:
    environment = analysis.environment
    files = environment.files.model_copy(update=said.files)
    return replace(analysis, environment=environment.model_copy(update={"files": files}))


def own_fixes(said: Explanation, analysis: Analysis) -> list[Fix]:
    if said.fix or not said.remedy:
        return [said.fix] if said.fix else []
    analysis = _with_files(analysis, said)
    values = analysis.values(Finding(None, None, 0, []))
    try:
        return [fix for _, fix in fill_fixes(said.remedy, values, analysis)]
    except TemplateError:
        return []


def _sharpened(finding: Finding, analysis: Analysis, said: Explanation) -> Diagnosis:
    """With the cause known, the pattern's ways of finding it out and its other guesses go."""
    diagnosis, own = describe(finding, analysis), own_fixes(said, analysis.about(finding))
    diagnosis.observed = said.observed
    diagnosis.title, diagnosis.cause = said.title or diagnosis.title, said.cause or diagnosis.cause
    usual = [
        fix for fix in diagnosis.fixes if not own or not fix.remedy or fix.remedy != own[0].remedy
    ]
    if said.status != "unknown":
        diagnosis.missing = []
        kept = ("workaround",) if own else ("cure", "workaround")
        usual = [fix for fix in usual if fix.kind in kept] if said.status == "confirmed" else []
    diagnosis.fixes = [*own, *usual] or diagnosis.fixes
    return diagnosis


def _note(said: Explanation, analysis: Analysis) -> Note:
    fixes = own_fixes(said, analysis)
    return Note(
        title=said.title, detail=said.cause, harmless=False, observed=said.observed, fixes=fixes
    )
