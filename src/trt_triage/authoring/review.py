"""`pattern check`: the whole review of pattern files and corpus logs."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from trt_triage import versions
from trt_triage.authoring import checks
from trt_triage.authoring.corpus import corpus_files, read_corpus_log
from trt_triage.authoring.examples import run_examples
from trt_triage.authoring.problems import Problem, locate
from trt_triage.authoring.proofs import ProofChecker, ProofTally
from trt_triage.authoring.snippets import SnippetRunner
from trt_triage.authoring.trials import check_trials, require_started, run_trials
from trt_triage.catalog import Catalog, open_catalog, sources
from trt_triage.engines import Engine
from trt_triage.errors import InputError
from trt_triage.match import examine


@dataclass
class Review:
    problems: list[Problem] = field(default_factory=list)
    patterns: int = 0
    logs: int = 0
    reproduced: list[str] = field(default_factory=list)
    proofs: ProofTally = field(default_factory=ProofTally)


def review(
    paths: Sequence[Path], extra: Sequence[Path], engine: Engine | None, *, run_python: bool = False
) -> Review:
    """Check these files or folders, by default every pattern, against all the others."""
    paths = paths or extra or [sources.PATTERNS]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    files = [f for p in paths for f in (sources.toml_files(p) if p.is_dir() else [p])]
    files = [file for file in files if file.suffix == ".toml"]
    result = Review([problem for file in files for problem in _check_file(file)], len(files))
    if result.problems:
        return result  # The other checks need a catalogue, which these files would break.
    outside = [p if p.is_dir() else p.parent for p in paths if not _is_built_in(p)]
    folders = list(dict.fromkeys([*extra, *outside]))
    catalog = open_catalog(folders)
    with closing(SnippetRunner(allowed=run_python)) as snippets:
        for file in files:
            found = _check_pattern(file, catalog, engine, snippets, result)
            result.problems += dict.fromkeys(found)
    result.problems += _check_others(files, catalog)
    logs = list(dict.fromkeys(log for f in (sources.CORPUS, *folders) for log in corpus_files(f)))
    result.logs = len(logs)
    result.problems += (problem for log in logs for problem in _check_log(log, catalog))
    return result


def _is_built_in(path: Path) -> bool:
    return any(path.resolve().is_relative_to(own) for own in (sources.PATTERNS, sources.CORPUS))


def _check_file(file: Path) -> Iterator[Problem]:
    lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if checks.DRAFT_MARK in line:
            yield Problem(file, number, f"unfinished draft: replace the {checks.DRAFT_MARK}")
    try:
        found = list(checks.check_regexes(sources.read_pattern(file)))
    except sources.PatternError as error:
        found = list(error.problems)
    yield from (locate(file, where, message) for where, message in found)


def _check_pattern(
    file: Path, catalog: Catalog, engine: Engine | None, snippets: SnippetRunner, result: Review
) -> Iterator[Problem]:
    id = file.stem
    pattern, examples = catalog.pattern(id), list(run_examples(catalog, id))
    found = chain(
        checks.check_examples(id, catalog, examples),
        checks.check_references(pattern, catalog),
        checks.check_cases(pattern, examples),
        checks.check_words(pattern, examples),
        checks.check_recorded(id, catalog),
    )
    if engine and pattern.reproducer:
        require_started(engine)
        trials = list(run_trials(pattern, examples, engine))
        result.reproduced += [id] * any(t.confirmation.status == "reproduced" for t in trials)
        proofs = ProofChecker(engine, snippets, result.proofs).check(id, pattern, trials)
        found = chain(found, check_trials(pattern, trials, engine), proofs)
    return (locate(file, where, message) for where, message in found)


def _check_others(files: Sequence[Path], catalog: Catalog) -> Iterator[Problem]:
    """A pattern under review must not take over another's examples."""
    reviewed = {file.stem: file for file in files}
    for entry in catalog.entries():
        for _, analysis, finding in (
            run_examples(catalog, entry.id) if entry.id not in reviewed else ()
        ):
            winners = [f.id for f in analysis.everything]
            for id in reviewed.keys() & set(finding.ties if finding else winners):
                yield locate(
                    reviewed[id], ("match", 0), f"it clashes with {entry.id} on its example"
                )


def _check_log(path: Path, catalog: Catalog) -> Iterator[Problem]:
    try:
        log = read_corpus_log(path)
    except InputError as error:
        yield Problem(path, 1, str(error))
        return
    analysis = examine(log.text, catalog)
    yield from (Problem(path, 1, message) for message in log.expectation.unmet(analysis))
    real = analysis.mainline if log.expectation.origin.startswith("generated") else None
    for finding in analysis.findings if real else ():
        if finding.pattern and not versions.in_range(real or "", finding.pattern.versions):
            yield Problem(path, 1, f"this run on {real} is outside the versions of {finding.id}")
