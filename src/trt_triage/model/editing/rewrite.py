"""A rewrite's declaration, and how one is applied to a model."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import onnx
import onnx_ir as ir

from trt_triage.model import rewrites
from trt_triage.model.editing.editor import Editor
from trt_triage.model.editing.facts import Facts
from trt_triage.model.editing.nodes import DoesNotFit
from trt_triage.model.editing.snapshots import normalized, remove_unused, snapshot
from trt_triage.model.graphs import walk
from trt_triage.model.loading import load_model
from trt_triage.model.source import Source
from trt_triage.report import Grade

__all__ = ["Edited", "Grade", "Rewrite", "Target", "all_rewrites", "apply"]


Scope = Literal["model", "operator", "node"]


@dataclass(frozen=True)
class Rewrite:
    summary: str
    grade: Grade
    patterns: tuple[str, ...]
    """The ids of the patterns that it answers."""
    edit: Callable[[ir.Node, Editor], None]
    """Edits the model at one node, or raises DoesNotFit before it has rewired anything."""
    ops: Collection[str] | None
    """The operators that `edit` is called for; None for all."""
    before: str
    after: str
    """The same change in PyTorch."""
    caveat: str = ""
    """Where it stops being exact, or what it changes or costs."""
    opset: int = 9
    """An older model is converted to this opset first."""
    scope: Scope = "model"
    """One that also fits nodes that are fine is kept to the operator, or the node, that failed."""
    needed_by: Mapping[str, str] = field(default_factory=dict)
    """Releases that fail wherever it fits, in a way that kb/'s tables cannot state, and how."""
    mends_onnx: bool = False
    """It is for models that break ONNX's own rules, which ONNX Runtime refuses to load."""


@dataclass(frozen=True)
class Target:
    """Where a failure is, as far as that is known."""

    op: str | None = None
    node: str | None = None

    def within(self, scope: Scope) -> "Target":
        """Only as much of it as a rewrite of this scope looks at."""
        return {"model": Target(), "operator": Target(self.op), "node": self}[scope]


@dataclass(frozen=True)
class Edited:
    source: Source
    nodes: list[str]
    """The names of the nodes that were rewritten."""


@cache
def all_rewrites() -> Mapping[str, Rewrite]:
    """The `REWRITE` of each module in `rewrites/`, under the module's name."""
    return {
        name.replace("_", "-"): importlib.import_module(f"{rewrites.__name__}.{name}").REWRITE
        for _, name, _ in pkgutil.iter_modules(rewrites.__path__)
    }


def apply(rewrite: Rewrite, source: Source, facts: Facts, target: Target) -> Edited | None:
    """Edit a copy of a normalized model at every node that fits and is in the rewrite's scope."""
    if not any(_in_scope(rewrite, node, target) for node in walk(source.proto.graph.node)):
        return None
    if facts.opset < rewrite.opset:
        try:
            proto = onnx.version_converter.convert_version(source.proto, rewrite.opset)
        except (RuntimeError, onnx.version_converter.ConvertError):
            return None
        source = normalized(replace(source, proto=proto))
    model = load_model(source)
    editor = Editor(model, facts)
    edited = []
    for node in [node for node in model.graph.all_nodes() if _in_scope(rewrite, node, target)]:
        editor.node, name = node, str(node.name)
        with suppress(DoesNotFit):
            rewrite.edit(node, editor)
            edited.append(name)
    if not edited:
        return None
    remove_unused(model)
    return Edited(snapshot(model, source), edited)


def _in_scope(rewrite: Rewrite, node: ir.Node | onnx.NodeProto, target: Target) -> bool:
    if rewrite.ops is not None and (node.domain or node.op_type not in rewrite.ops):
        return False
    within = {
        "model": True,
        "operator": node.op_type == target.op,
        "node": node.name == target.node,
    }
    return within[rewrite.scope]
