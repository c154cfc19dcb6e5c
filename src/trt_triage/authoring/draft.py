"""`pattern new`: draft a pattern and its corpus entry from a log's root error."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2
import tomli_w

from trt_triage.authoring.corpus import MARK, Expectation
from trt_triage.authoring.generalize import generalize
from trt_triage.catalog import Catalog, open_catalog, sources
from trt_triage.errors import InputError
from trt_triage.log import read_chunks, read_log
from trt_triage.log.mangling import printable
from trt_triage.match import Analysis, Finding, examine
from trt_triage.match.wording import core_message
from trt_triage.render.redact import redact_text

MAX_CORPUS_LINES = 300

_PARSER_WRAPPER = re.compile(
    r"^.{0,400}?(?:\w+\): [A-Z_]+: |\[\d+\] )(?:Assertion failed: )?(?:false: )?"
)


def write_draft(id: str, log: Path, stage: str | None, extra: Sequence[Path]) -> tuple[Path, Path]:
    """Into patterns/ and corpus/ here or, given a folder of private patterns, into that."""
    for name in filter(None, (id, stage)):
        if not sources.PATTERN_ID.fullmatch(name):
            raise InputError(f"write {name!r} in lower case, with hyphens between words")
    if not extra and not Path("patterns").is_dir():
        raise InputError("run this at the top of a checkout, or give --patterns DIR")
    catalog = open_catalog(extra)
    if any(entry.id == id for entry in catalog.entries()):
        raise InputError(f"a pattern called {id} exists")
    text = _excerpt(log, catalog)
    analysis = examine(text, catalog)
    finding = _unknown_root(analysis)
    stage = stage or ("parser" if finding.report else "builder")
    of_product = Path("patterns", stage)
    folder = of_product if of_product.is_dir() else Path("patterns", "tensorrt", stage)
    toml = (extra[-1] if extra else folder) / f"{id}.toml"
    entry = (extra[-1] if extra else Path("corpus")) / f"{id}.log"
    contents = {toml: _pattern(finding, catalog), entry: _header(id, finding, analysis) + text}
    for path in contents:
        if path.exists():
            raise InputError(f"{path} exists, and is left as it is")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    return toml, entry


def _excerpt(log: Path, catalog: Catalog) -> str:
    """The lines that matter, less personal details."""
    with log.open("rb") as stream:
        read = read_log(read_chunks(stream), catalog.needles, catalog.vocabulary)
    first_error = next((m.line for m in read.messages if m.severity == "error"), 0)
    before = [line for line in read.lines if line.number < first_error]
    after = read.lines[len(before) :]
    half = MAX_CORPUS_LINES // 2
    kept = before[:half] + after[:half] + after[half:][-10:]
    return redact_text(
        "".join(printable(line.data.decode(errors="replace")) + "\n" for line in kept)
    )


def _unknown_root(analysis: Analysis) -> Finding:
    unknown = [finding for finding in analysis.findings if finding.pattern is None]
    # A symptom's pattern says little, so a sharper one is welcome beside it.
    unknown += [f for f in analysis.findings if f.pattern and f.pattern.role == "symptom"]
    if unknown:
        return unknown[0]
    if known := [finding.id for finding in analysis.findings if finding.id]:
        raise InputError(f"{known[0]} already explains this log: improve that pattern instead")
    raise InputError("the log has no root error to make a pattern of; was stderr in it (2>&1)?")


def _pattern(finding: Finding, catalog: Catalog) -> str:
    # "Invalid Node" and "terminate called" only announce the error that follows them.
    texts = [evidence.text for evidence in finding.evidence]
    root = next((t for t in texts if not re.search("Invalid Node|^terminate called", t)), texts[0])
    message = core_message(_PARSER_WRAPPER.sub("", root))
    nearest = catalog.nearest(message, 1) or catalog.search(message, 1) or catalog.entries()
    environment = jinja2.Environment(
        variable_start_string="<<", variable_end_string=">>", keep_trailing_newline=True
    )
    environment.filters["toml"] = _toml_string
    template = (files("trt_triage.authoring") / "templates/draft.toml.j2").read_text("utf-8")
    return environment.from_string(template).render(
        matcher=generalize(message, finding.node),
        example=f"[E] [TRT] {root}",
        near_miss=catalog.pattern(nearest[0].id).match[0].examples[0],
        phase=finding.phase() or "build",
        op=finding.op if finding.op and finding.op.isalnum() else "Relu",
    )


def _toml_string(text: str) -> str:
    """A literal string where TOML allows one, since that keeps a regex readable."""
    if "'" in text or "\n" in text:
        return tomli_w.dumps({"x": text}).removeprefix("x = ").strip()
    return f"'{text}'"


def _header(id: str, finding: Finding, analysis: Analysis) -> str:
    expectation = Expectation(
        origin="contributed",
        patterns=[id if f is finding else f.id or "unknown" for f in analysis.findings],
        tensorrt=analysis.environment.tensorrt,
    )
    return "".join(
        f"{MARK} {key} = {json.dumps(value)}\n"
        for key, value in expectation.model_dump(exclude_defaults=True).items()
    )
