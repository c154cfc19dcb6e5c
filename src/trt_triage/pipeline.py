"""The main job, from a log to a confirmed Report."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, BinaryIO

from trt_triage.advise import write_report
from trt_triage.advise.next_step import confirm_with
from trt_triage.catalog import Catalog, open_catalog
from trt_triage.errors import InputError
from trt_triage.log import Chunk, Log, read_chunks, read_log
from trt_triage.match import Analysis, checked_version, examine
from trt_triage.report import Confirmation, Report
from trt_triage.shapes import Profile, ShapeRange
from trt_triage.versions import is_rtx

if TYPE_CHECKING:
    from trt_triage.engines import Engine
    from trt_triage.engines.pool import EnginePool
    from trt_triage.probes.machine.machine import Machine
    from trt_triage.probes.machine.process import Locate

LogSource = str | bytes | PathLike[str] | BinaryIO | Iterator[bytes]


@dataclass
class Case:
    analysis: Analysis
    report: Report
    machine: "Machine | None" = None
    """The one that made the log, until `observe` has looked at it."""

    def observe(self) -> "Case":
        """Run the probes, once, on the case as it will be shown."""
        machine, self.machine = self.machine, None
        if machine:
            from trt_triage.advise.observed.report import observe

            observe(self.report, self.analysis, machine)
        return self

    def only(self, index: int) -> "Case":
        """The same case with just one of its diagnoses, and no notes."""
        finding = self.analysis.findings[index]
        analysis = replace(self.analysis.about(finding), findings=[finding])
        diagnosis = self.report.diagnoses[index].model_copy(update={"environment": None})
        kept = {"diagnoses": [diagnosis], "notes": [], "environment": analysis.environment}
        return Case(analysis, self.report.model_copy(update=kept), self.machine)

    def select(self, indexes: Sequence[int]) -> "Case":
        """The same case with some of its diagnoses."""
        findings = [f for index, f in enumerate(self.analysis.findings) if index in indexes]
        kept = {"diagnoses": [self.report.diagnoses[index] for index in indexes]}
        analysis = replace(self.analysis, findings=findings)
        return Case(analysis, self.report.model_copy(update=kept), self.machine)


@dataclass
class Triager:
    """Diagnoses any number of logs, sharing one catalogue and the engines that it starts."""

    catalog: Catalog
    version: str | None = None
    confirming: bool = True
    python: Path | None = None
    trtexec: Path | None = None
    locate: "Locate | None" = None
    """With it, the machine that made a log is looked at, if that is this one."""
    runs: bool = False
    """It runs the command whose log it reads."""

    def __post_init__(self) -> None:
        self.version = self.version and checked_version(self.version)
        self._pool: EnginePool | None = None

    def __enter__(self) -> "Triager":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def diagnose(self, log: LogSource) -> Case:
        """Everything but the verdicts. A str is the log's text, not its path."""
        if not isinstance(log, PathLike):
            log = log.encode(errors="replace") if isinstance(log, str) else log
            return self._diagnose(read_chunks(io.BytesIO(log) if isinstance(log, bytes) else log))
        try:
            with Path(log).open("rb") as stream:
                return self._diagnose(read_chunks(stream), str(log))
        except OSError as error:
            raise InputError(f"{log}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"{log}: {error}") from error

    def _diagnose(self, chunks: Iterable[Chunk], source: str | None = None) -> Case:
        log = read_log(chunks, self.catalog.needles, self.catalog.vocabulary)
        return self.case_of(log, source).observe()

    def case_of(self, log: Log, source: str | None = None) -> Case:
        analysis = examine(log, self.catalog, self.version)
        machine = self._machine(log, analysis)
        release = machine.used_release if machine and not analysis.environment.tensorrt else None
        if release and (is_rtx(release) or analysis.may_be(f"=={release}")):
            analysis = examine(log, self.catalog, release)
        report = write_report(analysis, source)
        report.notes[:0] = log.notes
        for finding, diagnosis in zip(analysis.findings, report.diagnoses, strict=True):
            diagnosis.confirm_with = (
                None
                if self.runs
                else confirm_with(finding, diagnosis, analysis, machine is not None)
            )
        return Case(analysis, report, machine)

    def _machine(self, log: Log, analysis: Analysis) -> "Machine | None":
        if not (self.locate and analysis.everything):
            return None
        text = "\n".join(message.prefix + message.text for message in log.messages)
        if not (process := self.locate(text)):
            return None
        from trt_triage.probes.machine.machine import Machine

        return Machine(process, text)

    def settle(self, case: Case, index: int) -> None:
        """Give one diagnosis its verdict, and mark the fix that was run and worked."""
        finding, diagnosis = case.analysis.findings[index], case.report.diagnoses[index]
        analysis = case.analysis.about(finding)
        if self.confirming and finding.names_its_node:
            from trt_triage.confirm.verdict import confirm_unknown

            diagnosis.confirmation = confirm_unknown(finding, analysis, self._engine_for(analysis))
        if diagnosis.confirmation.status != "not-run" or finding.id is None:
            return
        from trt_triage.confirm.recorded import recorded

        if self.confirming:
            # The engine starts in its own process while this one imports onnx.
            engine = self._engine_for(analysis)
            from trt_triage.confirm.verdict import confirm

            diagnosis.confirmation = confirm(finding, analysis, engine)
        else:
            diagnosis.confirmation = Confirmation(detail="Not run: confirmation was turned off.")
        diagnosis.confirmation.recorded = recorded(self.catalog, finding.id, finding.op)
        for fix in diagnosis.fixes:
            fix.verified_by = fix.stock and diagnosis.confirmation.worked.get(fix.stock)
            fix.verified = fix.verified_by is not None

    def finish(self, case: Case) -> Report:
        for index in range(len(case.analysis.findings)):
            self.settle(case, index)
        return case.report

    def add_model(
        self, case: Case, model: Path, profile: Profile, time_limit: float | None = None
    ) -> None:
        """Finish the case with the model at hand. An empty `profile` means the log's own."""
        from trt_triage.engines import EngineUnavailable
        from trt_triage.engines.command import BuildCommand
        from trt_triage.engines.memory import memory_limit
        from trt_triage.engines.session import TIME_LIMIT, open_session

        environment, checked = case.analysis.environment, None
        logged = environment.shapes.items()
        profile = profile or {name: ShapeRange(*s) for name, s in logged if len(s) == 3}
        if self.confirming:
            engine = self._engine_for(case.analysis)
            command = BuildCommand.of_log(environment.command)
            # `finish` says why, if no engine starts.
            with (
                suppress(EngineUnavailable),
                memory_limit(model, engine),
                open_session(
                    model, profile, engine, lambda: self.catalog, time_limit or TIME_LIMIT, command
                ) as session,
            ):
                from trt_triage.fix.checking import check_and_offer

                checked = check_and_offer(session, environment.tensorrt)
        from trt_triage.advise.model.with_log import add_model
        from trt_triage.check.with_log import match_log

        found = match_log(case.analysis, model, profile, checked)
        add_model(self.finish(case), case.analysis, found)

    def try_flags(self, case: Case, model: Path, failed: Sequence[str], deadline: float) -> None:
        """Build the model with each corrected command of the first diagnosis, until one works."""
        from trt_triage.advise.tried import corrected_commands, record_trial
        from trt_triage.confirm.flags import builds_with
        from trt_triage.engines import EngineUnavailable
        from trt_triage.engines.progress import Progress

        diagnosis, environment = case.report.diagnoses[0], case.analysis.environment
        engine = self._engine_for(case.analysis)
        with suppress(EngineUnavailable), Progress() as progress:
            for fix, words in corrected_commands(diagnosis, environment):
                left = deadline - monotonic()
                if left < 1 or not engine.info.is_release(environment.tensorrt or "0"):
                    return
                progress(f"building {model.name} with {fix.flags or 'the corrected command'}")
                built = builds_with(words, failed, model, engine, left)
                if built is not None:
                    record_trial(diagnosis, fix, built, str(engine.info))
                if built:
                    return

    def _engine_for(self, analysis: Analysis) -> "Engine":
        from trt_triage.engines import EngineChoice
        from trt_triage.engines.pool import EnginePool

        self._pool = self._pool or EnginePool(EngineChoice(self.python, self.trtexec))
        environment = analysis.environment
        return self._pool.engine(environment.tensorrt, environment.rtx)


def triage(
    log: LogSource,
    *,
    confirm: bool = True,
    trt_version: str | None = None,
    patterns: Sequence[str | PathLike[str]] = (),
    python: str | PathLike[str] | None = None,
    trtexec: str | PathLike[str] | None = None,
) -> Report:
    """Diagnose a log, given as text, bytes, a Path or a binary file. Raises InputError."""
    catalog = open_catalog([Path(folder) for folder in patterns])
    python, trtexec = (Path(path) if path else None for path in (python, trtexec))
    with Triager(catalog, trt_version, confirm, python, trtexec) as triager:
        return triager.finish(triager.diagnose(log))
