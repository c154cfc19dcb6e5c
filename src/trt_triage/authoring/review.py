"""`pattern check`: the whole review of pattern files and corpus logs."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from trt_triage import versions
from trt_triage.authoring import checks, products
from trt_triage.authoring.corpus import corpus_files, read_corpus_log
from trt_triage.authoring.examples import run_examples
from trt_triage.authoring.problems import Problem, locate
from trt_triage.authoring.proofs import ProofChecker, ProofTally
from trt_triage.authoring.snippets import SnippetRunner
from trt_triage.authoring.trials import check_trials, require_started, run_trials
from trt_triage.catalog import Catalog, open_catalog, sources
from trt_triage.catalog.pattern import Pattern
from trt_triage.catalog.product import Product
from trt_triage.catalog.references import Names, known_names, unknown_names
from trt_triage.catalog.remedy import Remedy
from trt_triage.engines import Engine
from trt_triage.errors import InputError
from trt_triage.match import examine

_EVERYTHING = (sources.PATTERNS, sources.PRODUCTS, sources.REMEDIES)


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
    """Check these files or folders, by default all of them, against all the others."""
    files, folders = files_in(paths or extra or _EVERYTHING, extra)
    shared = [file for file in files if _schema(file) is not Pattern]
    result = Review([problem for file in files for problem in check_file(file)])
    files = [file for file in files if file not in shared]
    result.patterns = len(files)
    if not result.problems:
        known = known_names()
        result.problems += (p for file in (*shared, *files) for p in _check_names(file, known))
    if result.problems:
        return result  # The other checks need a catalogue, which these files would break.
    catalog = open_catalog(folders)
    result.problems += dict.fromkeys(p for file in shared for p in check_shared(file, catalog))
    with closing(SnippetRunner(allowed=run_python)) as snippets:
        for file in files:
            found = check_pattern(file, catalog, engine, snippets, result)
            result.problems += dict.fromkeys(found)
    result.problems += _check_others(files, catalog, shared)
    logs = list(dict.fromkeys(log for f in (sources.CORPUS, *folders) for log in corpus_files(f)))
    result.logs = len(logs)
    result.problems += (problem for log in logs for problem in check_log(log, catalog))
    return result


def files_in(paths: Sequence[Path], extra: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files to check, and the folders of patterns that a catalogue needs for that."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    files = [f for p in paths for f in (sources.toml_files(p) if p.is_dir() else [p])]
    tables = sources.KB.glob("*.toml"), sources.KB.glob("runs/*")
    others = {table.resolve() for found in tables for table in found}
    files = [file for file in files if file.suffix == ".toml" and file.resolve() not in others]
    outside = [p if p.is_dir() else p.parent for p in paths if not _is_built_in(p)]
    return files, list(dict.fromkeys([*extra, *outside]))


def _is_built_in(path: Path) -> bool:
    own = (sources.PATTERNS, sources.CORPUS, sources.KB)
    return any(path.resolve().is_relative_to(folder) for folder in own)


def _schema(file: Path) -> type[Pattern | Product | Remedy]:
    folder = file.resolve().parent
    return (
        Product if folder == sources.PRODUCTS else Remedy if folder == sources.REMEDIES else Pattern
    )


def check_file(file: Path) -> Iterator[Problem]:
    lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if checks.DRAFT_MARK in line:
            yield Problem(file, number, f"unfinished draft: replace the {checks.DRAFT_MARK}")
    try:
        read = sources.read_file(file, _schema(file))
        found = list(checks.check_regexes(read) if isinstance(read, Pattern) else ())
        found += products.check_lines(file.stem, read) if isinstance(read, Product) else ()
    except sources.PatternError as error:
        found = list(error.problems)
    yield from (locate(file, where, message) for where, message in found)


def _check_names(file: Path, known: Names) -> Iterator[Problem]:
    found = unknown_names(sources.read_file(file, _schema(file)), known)
    return (locate(file, where, message) for where, message in found)


def check_shared(file: Path, catalog: Catalog) -> Iterator[Problem]:
    if _schema(file) is Product:
        found = products.check_product(file.stem, sources.read_file(file, Product), catalog)
    else:
        found = products.check_remedy(file.stem, catalog.remedy(file.stem), catalog)
    return (locate(file, where, message) for where, message in found)


def check_pattern(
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


def _check_others(
    files: Sequence[Path], catalog: Catalog, shared: Sequence[Path]
) -> Iterator[Problem]:
    """A pattern under review must not take over another's examples, nor a product spoil one."""
    reviewed = {file.stem: file for file in files}
    for entry in catalog.entries():
        for _, analysis, finding in (
            run_examples(catalog, entry.id) if entry.id not in reviewed else ()
        ):
            if shared and not (finding or files):
                yield Problem(shared[0], 1, f"an example of {entry.id} no longer gives it")
            winners = [f.id for f in analysis.everything]
            for id in reviewed.keys() & set(finding.ties if finding else winners):
                yield locate(
                    reviewed[id], ("match", 0), f"it clashes with {entry.id} on its example"
                )


def check_log(path: Path, catalog: Catalog) -> Iterator[Problem]:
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
