"""A rewrite's declaration, and how one is applied to a model."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import onnx
import onnx_ir as ir

from trt_triage.fix import rewrites
from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.loading import load_model, remove_unused, snapshot
from trt_triage.graph.protos import walk
from trt_triage.graph.source import Source
from trt_triage.report import Grade

Scope = Literal["model", "any", "operator", "node"]
"""Which of the nodes that a rewrite fits it is applied to.

model     all, since a release that refuses one of them refuses them all
any       those that block the build
operator  the same, among the nodes of the operator that failed
node      the one that failed
"""


@dataclass(frozen=True)
class Rewrite:
    summary: str
    grade: Grade
    """At best. An edit that makes an assumption is graded as that."""
    patterns: tuple[str, ...]
    """The ids of the patterns that it answers."""
    edit: Callable[[ir.Node, Editor], None]
    """Edits the model at one node, or raises DoesNotFit before it has rewired anything."""
    ops: Collection[str] | None
    """The operators that `edit` is called for; None for all."""
    before: str
    after: str
    """The same change in PyTorch."""
    examples: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Another `before` and `after` for each operator that those above do not show."""
    caveat: str = ""
    """Where it stops being exact, or what it changes or costs."""
    domains: Collection[str] = ("",)
    """Those that `ops` are in."""
    opset: int = 9
    """An older model is converted to this opset first."""
    scope: Scope = "any"
    contiguous: bool = False
    """Nodes that feed each other are edited together, or the failure would only move."""
    needed_by: Mapping[str, str] = field(default_factory=dict)
    """Releases that fail wherever it fits, in a way that kb/'s tables cannot state, and how."""
    releases: str = ""
    """Those that take what it writes, as a range."""
    same_numbers: bool = True
    """False for one whose outputs are expected to differ."""
    mends_onnx: bool = False
    """It is for models that break ONNX's own rules, which ONNX Runtime refuses to load."""

    def example(self, op: str | None) -> tuple[str, str]:
        """The change in PyTorch for this operator. Empty where the rewrite has none of its own."""
        return self.examples.get(op or "", (self.before, self.after))


@dataclass(frozen=True)
class Target:
    """Where a failure is, as far as that is known."""

    op: str | None = None
    node: str | None = None

    def within(self, scope: Scope) -> "Target":
        """Only as much of it as a rewrite of this scope looks at."""
        return {"operator": Target(self.op), "node": self}.get(scope, Target())


@dataclass(frozen=True)
class Edited:
    source: Source
    grades: dict[str, Grade]
    """By the names of the nodes that were rewritten."""
    assumptions: list[str]
    alike: Collection[str | None] = ()

    @property
    def nodes(self) -> list[str]:
        return list(self.grades)

    @property
    def grade(self) -> Grade:
        return worst(*self.grades.values())


def worst(*grades: Grade) -> Grade:
    return max(grades, key=list(Grade).index)


@cache
def all_rewrites() -> Mapping[str, Rewrite]:
    """The `REWRITE` of each module in `rewrites/`, under the module's name."""
    return {
        name.replace("_", "-"): importlib.import_module(f"{rewrites.__name__}.{name}").REWRITE
        for _, name, _ in pkgutil.iter_modules(rewrites.__path__)
    }


def apply(
    rewrite: Rewrite, facts: Facts, target: Target, only: Collection[str] | None = None
) -> Edited | None:
    """Edit a copy of a normalized model at the nodes in scope that fit, or `only` at those."""
    nodes = walk(facts.source.proto.graph.node)
    fitting = any(_in_scope(rewrite, node, target) for node in nodes)
    if not fitting or (converted := facts.at_opset(rewrite.opset)) is None:
        return None
    model = load_model(converted.source)
    editor = Editor(model, converted)
    grades = {}
    for node in [node for node in model.graph.all_nodes() if _in_scope(rewrite, node, target)]:
        editor.node, name, assumed = node, str(node.name), len(editor.assumptions)
        editor.changes_interface = False
        if (only is None or name in only) and editor.attempt(rewrite.edit):
            grades[name] = worst(
                rewrite.grade,
                Grade.ASSUMED if editor.assumptions[assumed:] else Grade.EXACT,
                Grade.INTERFACE if editor.changes_interface else Grade.EXACT,
            )
    if not grades:
        return None
    remove_unused(model)
    assumptions = list(dict.fromkeys(editor.assumptions))
    return Edited(snapshot(model, converted.source), grades, assumptions, editor.alike)


def _in_scope(rewrite: Rewrite, node: ir.Node | onnx.NodeProto, target: Target) -> bool:
    ops = rewrite.ops
    if ops is not None and (node.domain not in rewrite.domains or node.op_type not in ops):
        return False
    within = {"operator": node.op_type == target.op, "node": node.name == target.node}
    return within.get(rewrite.scope, True)
