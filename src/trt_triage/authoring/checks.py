"""The checks of one pattern that need no engine. Each yields (where, what is wrong)."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence

import regex

from trt_triage import versions
from trt_triage.advise.fixes import fill_fixes
from trt_triage.authoring.examples import Example
from trt_triage.catalog import Catalog, Pattern
from trt_triage.catalog.pattern import Clue, FixTemplate, compile_regex
from trt_triage.catalog.references import tables_in
from trt_triage.catalog.sources import Location
from trt_triage.catalog.templates import TemplateError, Values, fill
from trt_triage.catalog.ways import arguments_of, is_given
from trt_triage.confirm.recorded import recordings
from trt_triage.log.messages import MAX_LENGTH
from trt_triage.match import Analysis, examine
from trt_triage.match.hits import REGEX_TIME_LIMIT
from trt_triage.report import Fix

Findings = Iterator[tuple[Location, str]]

DRAFT_MARK = "TODO"

# Not torch, trt or a wrapper: the script that failed has those already.
_MODULES = {"np", "numpy", "onnx", "ort", "gs", "F", "os", "ctypes", "threading", "traceback"}


def check_regexes(pattern: Pattern) -> Findings:
    """Each compiles, and gives up in time on long text that almost matches."""
    for where, line in tables_in(pattern):
        if not isinstance(line, Clue) or line.regex is None:
            continue
        try:
            if runs_away(line.regex, line.needle, pattern.examples):
                yield (*where, "regex"), "it can run away on a long line: bound its repeats"
        except regex.error as error:
            yield (*where, "regex"), f"it does not compile: {error}"


def runs_away(expression: str, needle: str, samples: list[str]) -> bool:
    compiled = compile_regex(expression)
    try:
        for text in _near_matches(compiled, needle, samples):
            compiled.search(text, timeout=REGEX_TIME_LIMIT * 4)
    except TimeoutError:
        return True
    return False


def _near_matches(compiled: regex.Pattern[str], needle: str, samples: list[str]) -> Iterator[str]:
    """Real matches cut short and padded, since backtracking starts where a match fails late."""
    found = next(filter(None, (compiled.search(s, timeout=1) for s in samples)), None)
    text = found[0] if found else needle
    cuts = {0, len(text) - 1}
    if found:
        cuts |= {start - found.start() for start, _ in found.regs[1:] if start >= 0}
    for filler in ("a", "1", "a ", "1,"):
        for cut in cuts:
            yield text[:cut] + filler * (MAX_LENGTH // 4 // len(filler)) + "\x00!" + needle


def check_examples(id: str, catalog: Catalog, examples: Sequence[Example]) -> Findings:
    pattern = catalog.pattern(id)
    for where, analysis, finding in examples:
        found = [f.id or "an unknown error" for f in analysis.everything]
        if finding is None:
            yield where, f"example {where[-1]} gives {', '.join(found) or 'nothing'}, not {id}"
        elif finding.ties:
            yield where, f"{finding.ties[0]} matches it just as well: add a guard, or `explains`"
        elif not pattern.is_failure and finding.id and analysis.findings:
            yield where, f"example {where[-1]} of a warning also fails, with {found[0]}"
    for index, matcher in enumerate(pattern.match):
        if not all(matcher.needle in " ".join(text.split()) for text in matcher.examples):
            yield ("match", index, "needle"), "it is not in each of this matcher's examples"
    for index, text in enumerate(pattern.near_misses):
        analysis = examine(text, catalog)
        if any(f.pattern is pattern for f in analysis.everything):
            yield ("near_misses",), f"near miss {index} matches"


def check_references(pattern: Pattern, catalog: Catalog) -> Findings:
    for id in set(pattern.explains) - {entry.id for entry in catalog.entries()}:
        yield ("explains",), f"no pattern is called {id}"
    for status in pattern.cuda_statuses:
        if len(claims := catalog.for_cuda_status(status)) > 1:
            yield ("cuda_statuses",), f"{' and '.join(claims)} claim {status} alike"


def check_cases(pattern: Pattern, examples: Sequence[Example]) -> Findings:
    """Some example leads to each case, and gives each named expression a value."""
    found = [(e.analysis.values(e.finding), e.finding) for e in examples if e.finding]
    for name in pattern.let if found else ():
        if all(name not in values for values, _ in found):
            yield ("let", name), "no example gives it a value"
    for index, case in enumerate(pattern.case if found else ()):
        if all(finding.case(values) is not case for values, finding in found):
            yield ("case", index), f"no example leads to the case {case.id}"
    fixes = [(where, fix) for where, fix in tables_in(pattern) if isinstance(fix, FixTemplate)]
    for where, fix in fixes if found else ():
        for name in fix.arguments:
            if not any(is_given(arguments_of(fix, values)[name]) for values, _ in found):
                yield (*where, "arguments"), f"no example gives {name} a value. Is text in quotes?"


def check_words(pattern: Pattern, examples: Sequence[Example]) -> Findings:
    """Templates fill in for every example, and no fix names what its releases lack."""
    places = {id(table): where for where, table in tables_in(pattern)}
    for _, analysis, finding in examples:
        if finding is None:
            continue
        values = analysis.values(finding)
        case = finding.case(values)
        for name in ("title", "cause"):
            part = case if case and getattr(case, name) else pattern
            try:
                fill(getattr(part, name), values, strict=True)
            except TemplateError as error:
                yield (*places[id(part)], name), str(error)
        fixes: list[Fix] = []
        for template in pattern.fixes_in(case):
            try:
                if template.is_for(values):
                    problems = _filled(template, pattern, values, analysis, fixes)
                    yield from ((places[id(template)], problem) for problem in problems)
            except TemplateError as error:
                yield places[id(template)], str(error)
        if pattern.is_failure and all(fix.upgrade for fix in fixes):
            yield ("fix", 0), "give a fix besides upgrading: a Jetson's TensorRT cannot change"


def _filled(
    template: FixTemplate, pattern: Pattern, values: Values, analysis: Analysis, fixes: list[Fix]
) -> Iterator[str]:
    """Add what the template gives to `fixes`, and say what is wrong with it."""
    for _, fix in fill_fixes(template, values, analysis, strict=True):
        fixes.append(fix)
        releases = fix.versions or pattern.versions
        if fix.has_flags or "env.command" in f"{template.when}{template.command}":
            # The rest of the command is the log's own, and fits the log's release.
            if analysis.mainline:
                releases = f"=={analysis.mainline}"
            elif fix.has_flags:
                fix = fix.model_copy(update={"command": ""})
        yield from fix_problems(fix, releases, analysis.catalog)


def fix_problems(fix: Fix, releases: str, catalog: Catalog) -> Iterator[str]:
    own_flags = [line for line in fix.command.splitlines() if re.match(r"\S*trtexec\b", line)]
    pasted = [fix.after, fix.code, *own_flags, fix.flags and f"trtexec {fix.flags}"]
    yield from catalog.kb.unavailable("\n".join(pasted), releases)
    if fix.language == "python":
        try:
            ast.parse(textwrap.dedent(fix.after))
            lacking = _not_imported(ast.parse(textwrap.dedent(fix.code)))
        except SyntaxError as error:
            yield f"its Python does not parse: {error.msg}"
        else:
            yield from (f"its code uses {name} and does not import it" for name in lacking)


def _not_imported(code: ast.Module) -> list[str]:
    nodes = list(ast.walk(code))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    imported = {n.asname or n.name.split(".")[0] for n in nodes if isinstance(n, ast.alias)}
    return sorted(used & _MODULES - imported)


def check_recorded(id: str, catalog: Catalog) -> Findings:
    """A version range must agree with what real engines did."""
    claimed = catalog.pattern(id).versions
    for run in recordings(catalog) if claimed else ():
        fails, builds = (
            id in {key.split(":")[0] for key in keys} for keys in (run.fails, run.builds)
        )
        # Every TensorRT-RTX is newer than TensorRT 10.0, and little else is known of its place.
        inside = versions.overlap(
            ">=10" if run.engine == "tensorrt-rtx" else f"=={run.version}", claimed
        )
        if fails and not inside:
            yield ("versions",), f"a recorded run fails on {run.label}, outside this range"
        if builds and not fails and inside and run.engine == "tensorrt":
            yield ("versions",), f"a recorded run builds on {run.label}, inside this range"
