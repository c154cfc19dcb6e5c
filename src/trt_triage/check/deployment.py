"""The TensorRT that the user deploys on, and where the engine at hand differs from it."""

import mmap
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from onnx import NodeProto

from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.kb.tables import Name
from trt_triage.check.prediction import breaks_attribute
from trt_triage.engines import EngineInfo
from trt_triage.engines.command import PLUGIN_FLAGS, BuildCommand, flag_name
from trt_triage.versions import in_range

STRONGLY_TYPED_ONLY = ">=11"


class RtxOnly(NamedTuple):
    """TensorRT has this, and TensorRT-RTX fails on it."""

    subject: str
    since: str | None
    """None for what every known release has."""
    needs_gpu: bool = False


@dataclass(frozen=True)
class Deployment:
    version: str | None
    """The release that was asked for."""
    engine: EngineInfo
    kb: KnowledgeBase
    command: BuildCommand
    left_out: dict[str, str]
    """The flags that the engine did not apply, each with its error if it gave one."""
    typed_already: Collection[str] = ()
    """The precision flags whose work the model's own types do."""

    @property
    def predicted(self) -> str | None:
        """The release, when only the knowledge base can answer for it."""
        version = self.version
        return version if version and self.engine.needs_prediction(version) else None

    @property
    def mainline(self) -> str | None:
        """The release to hold flags and advice to. None for TensorRT-RTX."""
        return self.predicted or (None if self.engine.rtx else self.engine.version)

    @property
    def converts_floats(self) -> bool:
        """Whether it builds weakly typed, unlike the engine, and so casts between float types."""
        if not self.predicted or self.command.has("--stronglyTyped"):
            return False
        strict = self.engine.rtx or in_range(self.engine.version, STRONGLY_TYPED_ONLY)
        return strict and not in_range(self.predicted, STRONGLY_TYPED_ONLY)

    @property
    def lacking_flags(self) -> list[Name]:
        release, typed = self.mainline, not self.command.from_log
        flags = {flag.name: flag for flag in map(self.kb.flag, self.command.words) if flag}
        return [flag for flag in flags.values() if typed and release and not flag.exists(release)]

    def goes_around(self, node: NodeProto) -> bool:
        """Whether the engine would fail on this node for a reason that is not the deployment's."""
        if self.supplies(node.op_type):
            return True
        if not self.predicted or self.engine.rtx:
            return bool(self.predicted and self.rtx_only(node))
        known = self.kb.operator(node.op_type) or self.kb.custom_operator(node.op_type)
        return bool(
            known and known.exists(self.predicted) and not known.exists(self.engine.version)
        )

    def is_plugin(self, node: NodeProto) -> bool:
        """Whether only a plugin, TensorRT's own or the user's, can compute it."""
        op, custom = node.op_type, self.kb.custom_operator(node.op_type)
        if (
            self.kb.operator(op)
            or node.domain == "com.microsoft"
            or (custom and custom.kind == "export")
        ):
            return False
        return bool(self.command.plugins or (custom and custom.kind == "bundled"))

    def rtx_only(self, node: NodeProto) -> RtxOnly | None:
        op = node.op_type
        if not self.engine.rtx:
            return None
        if (operator := self.kb.operator(op)) is None:
            custom = self.kb.custom_operator(op)
            release = self.predicted or self.kb.newest
            bundled = custom and custom.kind == "bundled" and custom.exists(release)
            return RtxOnly(f"the plugin {op}", custom.since) if custom and bundled else None
        if operator.fails_on_rtx_alone:
            return RtxOnly(op, operator.since, operator.rtx_needs_gpu)
        for limit in self.kb.limits:
            if limit.on_rtx and op in limit.ops and breaks_attribute(node, limit):
                return RtxOnly(f"{op} with a {limit.attribute}", limit.lifted)
        return None

    def supplies(self, op: str) -> bool:
        """Whether a plugin library that the engine could not use may have this operator."""
        if op not in self._supplied:
            operator, custom = self.kb.operator(op), self.kb.custom_operator(op)
            native = operator and operator.exists(self.mainline or self.kb.newest)
            # A library that cannot be read is taken to hold what only a plugin could supply.
            likely = not operator and not (custom and custom.kind == "export")
            held = (self._holds(library, op) for library in self.unused_libraries)
            self._supplied[op] = not native and any(likely if h is None else h for h in held)
        return self._supplied[op]

    @cached_property
    def unused_libraries(self) -> list[str]:
        """A library that was built for TensorRT registers nothing with TensorRT-RTX."""
        if self.engine.rtx or self.command.from_log:
            return self.command.plugins
        failed = (o.partition("=")[2] for o in self.left_out if flag_name(o) in PLUGIN_FLAGS)
        return list(failed) if self.predicted else []

    def can_read(self, library: str) -> bool:
        return self._holds(library, "") is not None

    def _holds(self, library: str, op: str) -> bool | None:
        """A plugin's name is in its library's bytes. None if the file cannot be read."""
        if self.command.from_log or not Path(library).is_file():
            return None
        try:
            with (
                Path(library).open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                return data.find(op.encode() + b"\0") >= 0
        except (OSError, ValueError):
            return None

    @cached_property
    def _supplied(self) -> dict[str, bool]:
        return {}
