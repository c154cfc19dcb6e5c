"""`check`: build the user's model, and report every blocker with its culprit."""

from dataclasses import replace

from trt_triage.advise.notes import notes_for
from trt_triage.catalog.kb.tables import Operator
from trt_triage.check.bad_shapes import (
    describe_bad_shapes,
    first_conflict,
    short_table,
)
from trt_triage.check.blockers import Survey
from trt_triage.check.describing import (
    describe_attempt,
    describe_blocker,
    is_release,
    merge_by_culprit,
    merge_quantization,
    name_the_model,
)
from trt_triage.check.prediction import Predictor
from trt_triage.check.profiles.correction import Correction, correct_profile
from trt_triage.check.profiles.gaps import find_gaps
from trt_triage.engines.builds import Build
from trt_triage.engines.pieces import Rig
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.flatten import without_functions
from trt_triage.graph.index import Net
from trt_triage.graph.locate import locate
from trt_triage.graph.protos import walk
from trt_triage.graph.runtime.reference import runtime_problem
from trt_triage.graph.source import read_source
from trt_triage.report import Diagnosis, Environment, Note, Report
from trt_triage.versions import is_rtx, shorten

FELL_BACK = "Another TensorRT was used, since the preferred one could not start"


def check_model(session: Session, version: str | None = None) -> Report:
    """`version` is the release to answer for, by prediction if the engine is another."""
    return _Check(session, version).run()


def as_note(diagnosis: Diagnosis, harmless: bool = False) -> Note:
    return Note(
        pattern=diagnosis.pattern if harmless else None,
        title=diagnosis.title,
        harmless=harmless,
        detail=diagnosis.cause,
        count=max(diagnosis.in_model.count, 1) if diagnosis.in_model else 1,
        fixes=[] if harmless else diagnosis.fixes,
    )


def _has(operator: Operator | None, rtx: bool) -> bool:
    return bool(operator and operator.since and not (rtx and operator.fails_on_rtx_alone))


class _Check:
    def __init__(self, session: Session, version: str | None) -> None:
        self._session, self._version = session, version
        self._source = read_source(session.path)
        self._given = Cutter(Net(without_functions(self._source.proto)), session.job.profile)
        self._first = session.first_build
        self._engine = session.engine.info
        self._corrected = False
        self._mistaken = any(Axes(self._given.net, session.job.profile).mistakes())
        self._report = Report(
            source=str(session.path), outcome="failed", environment=self._environment()
        )

    def _environment(self) -> Environment:
        model, version = self._source.proto, self._version
        return Environment(
            tensorrt=version or shorten(self._engine.version, 3),
            rtx=is_rtx(version) if version else self._engine.rtx,
            opset=self._given.tracer.opsets.get(""),
            producer=f"{model.producer_name} {model.producer_version}".strip() or None,
            shapes={name: list(shapes) for name, shapes in self._session.job.profile.items()},
        )

    def run(self) -> Report:
        report, first = self._report, self._first
        if not first.conclusive:
            report.headline = f"{self._engine} gave no verdict on the model: {first.run.detail}."
        elif first.failure:
            self._explain_failure()
        else:
            report.headline = f"The model builds on {self._engine}."
            self._doubt_success()
        if (
            self._version
            and not report.environment.rtx
            and not is_release(self._engine, self._version)
        ):
            self._predict(self._version)
        report.diagnoses = merge_by_culprit(merge_quantization(report.diagnoses))
        self._add_warnings()
        for reason in self._session.engine.skipped:
            self._note(FELL_BACK, reason)
        name_the_model(report, self._session.path, self._session.job.profile)
        if not report.diagnoses:
            report.outcome = "succeeded" if first.conclusive else "inconclusive"
        return report

    def _correction(self) -> Correction | None:
        given, session = self._given, self._session
        suspect = self._mistaken or self._first.blames_profile
        if not (suspect or first_conflict(given) or short_table(given)):
            return None
        session.progress("searching for shapes that work")
        correction = correct_profile(session, self._source, given.profile)
        self._corrected = correction is not None
        if problem := runtime_problem():
            self._note("The shapes were not run on ONNX Runtime", f"{problem}.")
        return correction

    def _explain_failure(self) -> None:
        first, correction = self._first, self._correction()
        if correction is None:
            self._survey(self._given, first)
            return
        assert first.failure
        cured = correction.attempt.conclusive and not correction.attempt.fails_like(first)
        blamed = locate(self._given.net, first.failure) if cured else None
        shapes = describe_bad_shapes(self._given, correction, self._engine, blamed)
        if cured:
            logged = describe_attempt(first, self._report.environment, self._engine)
            shapes.pattern, shapes.evidence = logged.pattern, logged.evidence
            shapes.confirmation = logged.confirmation
            code_at_fault = not all(limit.is_bound for limit in correction.limits)
            if code_at_fault and not any(fix.after for fix in shapes.fixes):
                shapes.fixes += [fix for fix in logged.fixes if fix.after or fix.code]
            self._report.diagnoses.append(shapes)
        if correction.attempt.failure:
            self._survey(Cutter(self._given.net, correction.profile), correction.attempt)
        if not cured:
            self._report.notes.append(as_note(shapes))

    def _doubt_success(self) -> None:
        """TensorRT accepts some shapes at which the model cannot run."""
        correction = self._correction()
        if correction and (correction.refused or self._mistaken or not self._given.profile):
            note = as_note(describe_bad_shapes(self._given, correction, self._engine, None))
            note.detail += " TensorRT builds it all the same."
            self._report.notes.append(note)
        elif (gaps := find_gaps(self._given.net, self._given.profile)) and gaps.rules:
            self._note("The engine will accept sizes that the model cannot take", str(gaps))

    def _survey(self, cutter: Cutter, attempt: Build) -> None:
        survey = Survey(Rig(self._session, self._source), cutter)
        kb, environment = self._session.catalog.kb, self._report.environment
        ops = {node.op_type for node in walk(cutter.net.nodes)}
        lacking = {op for op in ops if not _has(kb.operator(op), self._engine.rtx)}
        survey.run(attempt, lacking)
        self._report.diagnoses += [
            describe_blocker(blocker, environment, self._engine, kb) for blocker in survey.blockers
        ]
        if not survey.complete:
            self._note("More blockers may hide behind these", "Check again once they are fixed.")
        elif unreached := survey.unreached:
            self._note(
                f"{len(unreached)} of the nodes behind these blockers could not be tried",
                "The types of their inputs are unknown until the blockers are fixed.",
            )

    def _predict(self, version: str) -> None:
        """What only RTX lacks does not block another release; what that release lacks does."""
        report = self._report
        predictor = Predictor(self._given, self._session.catalog.kb, version)
        predicted = predictor.diagnoses()
        real = []
        for diagnosis in report.diagnoses:
            if not diagnosis.in_model or diagnosis.in_model.kind != "rtx-only":
                real.append(diagnosis)
            elif all(other.op != diagnosis.op for other in predicted):
                report.notes.append(as_note(diagnosis, harmless=True))
        seen = {name for d in real if d.in_model for name in d.in_model.nodes}
        report.diagnoses = real + [d for d in predicted if d.node not in seen]
        report.notes += predictor.notes()
        if not report.diagnoses:
            report.headline = report.headline or f"No blocker is predicted for TensorRT {version}."
            self._note(
                f"TensorRT {version} itself was not run",
                f"The build was on {self._engine}. For {version} this is a prediction: the model "
                "runs into no operator or parser limit that the knowledge base lists.",
            )

    def _add_warnings(self) -> None:
        """Those of the build, less what a diagnosis or a corrected profile has dealt with."""
        report = self._report
        analysis = replace(self._first.analysis, environment=report.environment)
        diagnosed = {diagnosis.pattern for diagnosis in report.diagnoses} - {None}
        report.notes += [
            note
            for note in notes_for(analysis)
            if note.pattern not in diagnosed
            if not (self._corrected and any("shape" in e.text.lower() for e in note.evidence))
        ]

    def _note(self, title: str, detail: str) -> None:
        self._report.notes.append(Note(title=title, detail=detail, harmless=False))
