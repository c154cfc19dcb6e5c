"""Run the fix that each reproducer names, and hold the pattern's digests to the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from trt_triage.authoring.checks import Findings
from trt_triage.authoring.exports import export_both
from trt_triage.authoring.outline import outline
from trt_triage.authoring.running import MODEL_FILE, FixFailed, NotRun
from trt_triage.authoring.snippets import SnippetRunner, run_script
from trt_triage.authoring.tools import run_command
from trt_triage.authoring.trials import Trial, errors_of
from trt_triage.catalog import Pattern
from trt_triage.catalog.pattern import Reproducer
from trt_triage.catalog.templates import TemplateError, fill, split_flags
from trt_triage.confirm.jobs import job_for
from trt_triage.confirm.models import SynthesisError, model_bytes
from trt_triage.confirm.proof import digest, method
from trt_triage.confirm.synthesis import Experiment
from trt_triage.engines import Engine, Job, Run
from trt_triage.match import examine


@dataclass
class ProofTally:
    """Fixes, as `pattern:fix`."""

    worked: set[str] = field(default_factory=set)
    not_run: dict[str, set[str]] = field(default_factory=dict)
    """Those that passed earlier and gave no result now, by the reason."""


@dataclass
class ProofChecker:
    engine: Engine
    snippets: SnippetRunner
    tally: ProofTally

    def check(self, id: str, pattern: Pattern, trials: Sequence[Trial]) -> Findings:
        for index, reproducer in enumerate(pattern.reproducer):
            own = [t for t in trials if t.reproducer == index and t.confirmation.control]
            if own and reproducer.fix:
                problems = self._problems(f"{id}:{reproducer.fix}", reproducer, own)
                yield from ((("reproducer", index, "fix"), problem) for problem in problems)

    def _problems(self, name: str, reproducer: Reproducer, trials: list[Trial]) -> Iterator[str]:
        shown = [trial for trial in trials if _shows_its_fix(trial)]
        if not shown:
            yield "no example that leads to this reproducer is given that fix"
        runs: dict[str, tuple[Trial, Experiment]] = {}
        for trial in shown:
            experiment = trial.experiment
            assert experiment and experiment.fix
            how = method(experiment)
            if how == "flags":
                self.tally.worked.update([name] * bool(trial.confirmation.worked))
            elif how:
                runs.setdefault(digest(experiment), (trial, experiment))
            elif experiment.fix.provable:
                yield "a proof runs a command, or code, or `before` and `after`, and only one"
            elif experiment.fix.paste.command and not reproducer.proof:
                yield "a command has to be run: add [reproducer.proof], or name no fix"
        for trial, experiment in runs.values():
            yield from self._prove(name, trial, experiment)
        if shown and reproducer.proof:
            if not runs:
                yield "no example runs its proof"
            for stale in sorted(set(reproducer.proof.passed) - runs.keys()):
                yield f'"{stale}" is of another fix or model than these: take it out of `passed`'

    def _prove(self, name: str, trial: Trial, experiment: Experiment) -> Iterator[str]:
        assert experiment.template.proof
        found = digest(experiment)
        listed = found in experiment.template.proof.passed
        try:
            with TemporaryDirectory() as folder:
                if method(experiment) == "export":
                    self._export(trial, experiment, Path(folder))
                else:
                    self._repair(experiment, Path(folder))
        except (FixFailed, TemplateError, SynthesisError) as error:
            yield f"it is not shown to work: {error}"
        except NotRun as reason:
            if listed:
                self.tally.not_run.setdefault(str(reason), set()).add(name)
            else:
                yield f"it has not been run as it now stands: {reason}"
        else:
            self.tally.worked.add(name)
            if not listed:
                yield f'it worked: add "{found}" to `passed`'

    def _repair(self, experiment: Experiment, folder: Path) -> None:
        """Run a command or a script on the failing model. What it writes must be the control."""
        assert experiment.fix
        paste, failing, control = experiment.fix.paste, experiment.failing, experiment.control
        (folder / MODEL_FILE).write_bytes(model_bytes(failing))
        if paste.command:
            run_command(paste.command, folder)
        else:
            self.snippets.run(folder, run_script, paste.code)
        written = [path for path in folder.glob("*.onnx") if path.name != MODEL_FILE]
        if len(written) != 1:
            raise FixFailed(f"it has to read {MODEL_FILE}, and write one new ONNX file")
        if not set(control.trtexec_args) <= set(failing.trtexec_args):
            raise FixFailed("the control also has flags that the fix does not give")
        repaired = written[0].read_bytes()
        self._require_build(replace(job_for(control), model=repaired), "the model that it writes")
        for made, wanted in zip_longest(outline(repaired), outline(model_bytes(control))):
            if made != wanted:
                raise FixFailed(f"it writes `{made}` where the control has `{wanted}`")

    def _export(self, trial: Trial, experiment: Experiment, folder: Path) -> None:
        proof, values = experiment.template.proof, trial.analysis.values(trial.finding)
        assert proof and experiment.fix
        if trial.confirmation.status == "not-reproduced":
            raise NotRun("this engine does not show the failure")
        code = [fill(text, values, "code", strict=True) for text in (proof.given, proof.forward)]
        flags = split_flags(fill(proof.flags, values, "sh", strict=True))
        job = job_for(experiment.control.model_copy(update={"trtexec_args": flags}))
        paste = experiment.fix.paste
        before, after = self.snippets.run(folder, export_both, *code, paste.before, paste.after)
        run = self._run(replace(job, model=before))
        found = examine(run.log, trial.analysis.catalog).findings
        if run.status == "ok":
            raise FixFailed("the export of `before` builds")
        if not found or not found[0].same_failure(trial.finding):
            raise FixFailed(f"the export of `before` fails another way: {errors_of(run)}")
        self._require_build(replace(job, model=after), "the export of `after`")

    def _require_build(self, job: Job, what: str) -> None:
        if (run := self._run(job)).status == "failed":
            raise FixFailed(f"{what} does not build: {errors_of(run)}")

    def _run(self, job: Job) -> Run:
        run = self.engine.run(job)
        if run.status not in ("ok", "failed"):
            raise NotRun(f"the engine gave no result ({run.detail.rstrip('.')})")
        return run


def _shows_its_fix(trial: Trial) -> bool:
    assert trial.experiment and trial.experiment.fix and trial.finding.pattern
    try:
        values, fix = trial.analysis.values(trial.finding), trial.experiment.fix.template
        offered = trial.finding.pattern.fixes_in(trial.finding.case(values))
        return fix in offered and fix.is_for(values)
    except TemplateError:
        return False
