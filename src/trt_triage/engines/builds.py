"""One build of a model, and the failure that its log shows."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from trt_triage.catalog import Catalog
from trt_triage.engines import Job, Run, Stage
from trt_triage.engines.session import Session
from trt_triage.match import Analysis, Finding, examine
from trt_triage.report import Evidence
from trt_triage.shapes import Profile

_BAD_BOUND = re.compile(r"Profile k(?:MIN|MAX) values are not self-consistent.*")
_PARSER_REPORT = re.compile(r"While parsing node number|^In node -?\d+ ", re.MULTILINE)
_ERROR_OBJECT = re.compile(
    r"^In node \d+ with name: (?P<name>.*?) ?and operator: (?P<op>\w+)", re.M
)
_PARTICULARS = re.compile(r"\[[^]]*\]|\. (?:Condition|Dimensions are|Reshaping|Broadcast has) .*")
_SOURCE_TRAIL = re.compile(r" (?:In \S+(?: \(\))? at (?:/|[A-Z]:\\)|Instruction: ).*")
_HEADING = re.compile(r":$")
_PLAIN_WORD = re.compile(r"(?<![\w/.])[A-Za-z]+(?![\w/]|\.\w)")
_GIST_WORDS = 25
"""TensorRT cuts long messages short, so only their beginnings can be compared."""


class OutOfTime(Exception):
    """A search has used its time, and has to answer with what it has."""


@dataclass(frozen=True)
class Attempt:
    run: Run
    catalog: Catalog | None = None

    @cached_property
    def analysis(self) -> Analysis:
        return examine(self.run.log, self.catalog)

    @property
    def conclusive(self) -> bool:
        return self.run.status not in ("timeout", "unsupported")

    @property
    def builds(self) -> bool:
        return self.conclusive and self.failure is None

    @property
    def in_parser(self) -> bool:
        return self.run.status == "failed" and bool(_PARSER_REPORT.search(self.run.log))

    @property
    def stage(self) -> Stage:
        """How far a job has to go to meet this failure."""
        return "parse" if self.in_parser else "build"

    @cached_property
    def failure(self) -> Finding | None:
        """The root error. A bad minimum or maximum counts, though TensorRT only warns of it."""
        run = self.run
        if run.status == "crashed":
            return _finding(run.log.count("\n") + 1, f"TensorRT crashed: {run.detail}")
        if run.status == "failed":
            silent = _finding(run.log.count("\n") + 1, "TensorRT failed without giving a reason")
            return _innermost(next(iter(self.analysis.findings), silent), run.log)
        if run.status != "ok" or not (warning := _BAD_BOUND.search(run.log)):
            return None
        findings = self.analysis.everything
        known = (f for f in findings if any(_BAD_BOUND.search(e.text) for e in f.evidence))
        return next(known, _finding(run.log.count("\n", 0, warning.start()) + 1, warning[0]))

    @property
    def message(self) -> str:
        """The root error, without the trail of TensorRT's source files."""
        texts = [evidence.text for evidence in self.failure.evidence] if self.failure else []
        telling = [text for text in texts if not _HEADING.search(text)] or texts
        return _SOURCE_TRAIL.sub("", telling[0]) if telling else ""

    def fails_like(self, other: "Attempt") -> bool:
        """The same failure in the same words, whatever the names and numbers."""
        if not self.failure or not other.failure:
            return False
        return self.failure.same_failure(other.failure) and self._gist == other._gist

    @property
    def _gist(self) -> list[str]:
        node = self.failure and self.failure.node
        text = _PARTICULARS.sub("", self.message.replace(node or "", ""))
        return _PLAIN_WORD.findall(text)[:_GIST_WORDS]


def build(session: Session, model: Path, profile: Profile) -> Attempt:
    """Parse and build a model file."""
    job = Job(model, profile, time_limit=session.time_limit)
    return Attempt(session.engine.run(job), session.catalog)


def _innermost(finding: Finding, log: str) -> Finding:
    """In a subgraph or a function, only the parser's error object names the node itself."""
    inner = _ERROR_OBJECT.search(log)
    by_report = finding.report is not None and finding.op == finding.report.op
    if inner and by_report and (finding.op != inner["op"] or not finding.node):
        finding.node, finding.op = inner["name"] or None, inner["op"]
    return finding


def _finding(line: int, text: str) -> Finding:
    return Finding(None, None, 0, [Evidence(line=line, text=text)])
