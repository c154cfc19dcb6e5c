"""A finding: one failure or warning, with everything that the log says about it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from trt_triage import versions
from trt_triage.catalog import Catalog, Pattern
from trt_triage.catalog.pattern import Case, Subject
from trt_triage.catalog.templates import TemplateError, Values, evaluate, holds
from trt_triage.log import ParserReport
from trt_triage.match.hits import Captures
from trt_triage.match.wording import plain_words, root_message
from trt_triage.report import Environment, Evidence, Outcome, Phase

MAX_EVIDENCE = 6

_LAYER_SUFFIX = re.compile(r"(?:_OutputLayer|_output_\d+|_output)$")
_SOURCE_PLACE = re.compile(r".*\.py:\d+:\d+")  # The end of a TorchScript layer's name.
_OPERATOR_IN_NAME = re.compile(r"(?:^|/|node_)([A-Z][A-Za-z]+)(?:_+\d+)*$")
_LAYER_KIND = re.compile(r"\(Unnamed Layer\* \d+\) \[(\w+)\]")
_OPERATOR_OF_KIND = {"Convolution": "Conv", "Concatenation": "Concat", "Slice": "Slice"}


@dataclass
class Finding:
    id: str | None
    """The pattern's id, or None for an error that no pattern explains."""
    pattern: Pattern | None
    """With no id, it may be a follow-on pattern: the log holds only the end of a failure."""
    position: int
    evidence: list[Evidence]
    captures: Captures = field(default_factory=dict)
    report: ParserReport | None = None
    node: str | None = None
    op: str | None = None
    repeats: int = 1
    follow_on: int = 0
    about: frozenset[Subject] = frozenset()
    ties: list[str] = field(default_factory=list)
    """Patterns that matched the same text just as precisely."""
    own_phases: list[Phase] = field(default_factory=list)
    """Those that its own line names, as by the call that failed."""
    phases: list[Phase] = field(default_factory=list)
    """Those that the lines around it point to, the surest first."""
    case_clues: dict[str, Evidence] = field(default_factory=dict)
    """For each case that has a clue in the run, that line."""
    run: "Analysis | None" = field(default=None, repr=False, compare=False)
    """In a log of several runs, the analysis of its own."""

    @property
    def names_its_node(self) -> bool:
        """An unknown error that the parser pins on an operator, so that one node may show it."""
        return self.pattern is None and self.report is not None and self.report.op is not None

    def case(self, values: Values) -> Case | None:
        """The first of the pattern's cases that holds."""
        for case in self.pattern.case if self.pattern else ():
            with suppress(TemplateError):
                shown = not case.clues or case.id in self.case_clues
                if shown and case.suits(values["env"].traits) and holds(case.when, values):
                    return case
        return None

    def phase(self, case: Case | None = None) -> Phase | None:
        """As its own line says; or else the log chooses among those that it can occur in."""
        possible = (case and case.phase) or (self.pattern.phase if self.pattern else [])
        shown = self.own_phases or self.phases
        fitting = [phase for phase in shown if phase in possible or not possible]
        return next(iter(fitting or self.own_phases or possible), None)

    def identify(self, catalog: Catalog) -> None:
        """Name the node and operator. The error's own layer outranks the node being parsed."""
        layer = _LAYER_SUFFIX.sub("", str(self.captures.get("layer", ""))) or None
        layer = None if layer and _SOURCE_PLACE.fullmatch(layer) else layer
        parsed, parsed_op = (self.report.name, self.report.op) if self.report else (None, None)
        same = not layer or (parsed is not None and layer.startswith(parsed))
        self.node = parsed if same else layer
        candidates = (
            self.captures.get("op"),
            parsed_op if layer and layer == parsed else None,
            self.pattern and self.pattern.op,
            parsed_op if same else _operator_named(layer, catalog),
            parsed_op if not parsed else None,
            _operator_named(self.node, catalog),
        )
        self.op = next((str(op) for op in candidates if op), None)

    def may_be_about(self, subject: Subject) -> bool:
        """An error whose cause the catalogue does not know may be about anything."""
        is_vague = self.pattern is None or (self.pattern.role == "symptom" and not self.about)
        return is_vague or subject in self.about

    def same_failure(self, other: "Finding", *, in_words: bool = False) -> bool:
        """The same pattern and, where both name one, the same operator.

        The wording must agree too if no pattern explains the errors, or with `in_words`.
        """
        if self.id != other.id or (self.op and other.op and self.op != other.op):
            return False
        return bool(self.id and not in_words) or self.wording == other.wording

    @property
    def message(self) -> str:
        return root_message([evidence.text for evidence in self.evidence])

    @property
    def wording(self) -> str:
        """The root error less its names and numbers."""
        return plain_words(self.message.replace(self.node or "", ""))


@dataclass
class PassedRun:
    success: Evidence
    environment: Environment
    alongside: bool
    """It is another process, such as a rank, and not a second try."""


@dataclass
class Analysis:
    outcome: Outcome
    environment: Environment
    findings: list[Finding]
    """Root causes, likeliest first."""
    warnings: list[Finding]
    """Warnings, and errors that the run survived."""
    catalog: Catalog
    overflowed: bool = False
    has_stderr: bool = False
    """The log holds an error or a warning, so stderr was captured."""
    overruled: bool = False
    """trtexec said PASSED of a plan that did not load."""
    passed: "PassedRun | None" = None
    """A run that passed after, or beside, the one that failed."""
    reports: list[ParserReport] = field(default_factory=list)

    @property
    def mainline(self) -> str | None:
        """The version to hold fixes to. NVIDIA maps no RTX release to one."""
        return None if self.environment.rtx else self.environment.tensorrt

    @property
    def everything(self) -> list[Finding]:
        """The failures, then the warnings."""
        return [*self.findings, *self.warnings]

    def about(self, finding: Finding) -> "Analysis":
        """The analysis of the finding's own run, to advise on it or confirm it by."""
        return finding.run or self

    def may_be(self, releases: str) -> bool:
        """Whether the log can be from a release in this range."""
        if self.mainline:
            return versions.in_range(self.mainline, releases)
        # TensorRT-RTX is strongly typed and has the named-tensor API alone, like TensorRT 11.
        inferred = ">=11" if self.environment.rtx else self.environment.inferred
        return versions.overlap(inferred or "", releases)

    def saw(self, id: str) -> bool:
        """Whether the log also holds this pattern, such as a warning that explains a failure."""
        return any(finding.id == id for finding in self.everything)

    def values(self, finding: Finding) -> dict[str, Any]:
        """What a pattern's templates can use."""
        report = finding.report or ParserReport(0, 0)
        values: dict[str, Any] = {
            **finding.captures,
            "node": finding.node,
            "op": finding.op,
            "attrs": report.attributes,
            "parsed": report,
            "env": self.environment,
            "version": self.mainline,
            "may_be": self.may_be,
            "saw": self.saw,
            "has_stderr": self.has_stderr,
            "kb": self.catalog.kb,
        }
        for name, expression in finding.pattern.let.items() if finding.pattern else ():
            # A value that needs a capture which this log lacks is absent, like the capture.
            with suppress(TemplateError):
                values[name] = evaluate(expression, values)
        if case := finding.case(values):
            values["case"] = case.id
        return values


def _operator_named(name: str | None, catalog: Catalog) -> str | None:
    """Exporters name a node after its operator: /block/Conv_1, Conv_12, node_Conv_3."""
    if kind := _LAYER_KIND.match(name or ""):
        return _OPERATOR_OF_KIND.get(kind[1])
    found = _OPERATOR_IN_NAME.search(name or "")
    return found[1] if found and catalog.kb.operator(found[1]) else None
