"""A model of one node, for any operator, from its ONNX schema and the node in the log."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import onnx
from onnx.defs import OpSchema

from trt_triage.catalog.templates import Verbatim, quote
from trt_triage.confirm.models import MAX_WEIGHTS, SynthesisError, model_bytes
from trt_triage.confirm.operands import (
    EXPECTED_INPUTS,
    SIDE,
    Operand,
    required_attributes,
    shape_choices,
    usual_operand,
)
from trt_triage.log import ParserReport
from trt_triage.report import Reproduction

BASE_OPSET = 13
"""The newest that TensorRT 8.0 reads, so that the model suits any engine."""
CUSTOM_DOMAIN = "custom"
_ONNX_TYPES = {"HALF": "float16", "BF16": "bfloat16"}
_UNCHECKED = "# ONNX's shape inference does not accept this node.\n"


@dataclass(frozen=True)
class _Model:
    op: str
    domain: str
    opset: int
    name: str
    operands: Mapping[str, Operand | None]
    """In the node's order. None is an optional input that is left out."""
    attributes: Mapping[str, object]
    output_types: Sequence[str]
    unused: int = 0
    """Further outputs of the node, which nothing reads."""

    def text(self) -> str:
        present = {name: operand for name, operand in self.operands.items() if operand}
        inputs = ", ".join(o.declare(name) for name, o in present.items() if not o.values)
        weights = ", ".join(o.declare(name) for name, o in present.items() if o.values)
        results = [f"out{index}" for index in range(len(self.output_types))]
        outputs = ", ".join(f"{t}[] {r}" for t, r in zip(self.output_types, results, strict=True))
        attributes = ", ".join(f"{key} = {_literal(v)}" for key, v in self.attributes.items())
        copies = {name: f"{name}_copy" for name, o in present.items() if o.computed}
        arguments = ", ".join(copies.get(n, n) if n in present else '""' for n in self.operands)
        results += [f"unused{index}" for index in range(self.unused)]
        opsets = {"": BASE_OPSET} | {self.domain: self.opset}
        imports = ", ".join(f'"{domain}" : {version}' for domain, version in opsets.items())
        return (
            f"<ir_version: 8, opset_import: [{imports}]>\n"
            f"one_node ({inputs}) => ({outputs})\n"
            + (f"<{weights}>\n" if weights else "")
            + "{\n"
            + "".join(f"    {copy} = Identity({name})\n" for name, copy in copies.items())
            + f'    ["{quote(self.name, "model")}"] {", ".join(results)} = '
            + ".".join(filter(None, (self.domain, self.op)))
            + (f" <{attributes}> " if attributes else "")
            + f"({arguments})\n}}"
        )

    def checked(self) -> "_Model | None":
        """With the output types that ONNX infers, or None if it finds the node invalid."""
        model = onnx.load_from_string(model_bytes(Reproduction(model=self.text())))
        for output in model.graph.output:
            output.ClearField("type")
        try:
            inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            return None
        tensors = [output.type.tensor_type for output in inferred.graph.output]
        if any(d.HasField("dim_value") and d.dim_value < 1 for t in tensors for d in t.shape.dim):
            return None
        # A result that is no tensor, such as a sequence, has no element type.
        names = [onnx.TensorProto.DataType.Name(t.elem_type or 1).lower() for t in tensors]
        return replace(self, output_types=names)

    def without_the_node(self) -> "_Model":
        """The same first input, cast to float: a Cast is the one thing that every type allows."""
        first = next((o for o in self.operands.values() if o), Operand("float", (SIDE,)))
        operands = {"x": replace(first, values="")}
        return _Model("Cast", "", BASE_OPSET, self.name, operands, {"to": 1}, ["float"])


@dataclass(frozen=True)
class OneNode:
    """`one_node` in a reproducer's template. docs/patterns.md describes the arguments."""

    parsed: ParserReport
    node: str | None
    opset: int | None

    def __call__(
        self,
        op: str,
        *,
        attributes: Mapping[str, object] | None = None,
        inputs: Mapping[str, str] | None = None,
        constant: Sequence[str] = (),
        variable: Sequence[str] = (),
        computed: Sequence[str] = (),
        type: str | None = None,
        outputs: int = 1,
        unused: int = 0,
        opset: int | None = None,
        removed: bool = False,
    ) -> Verbatim:
        if not re.fullmatch(r"[A-Za-z_]\w*", op, re.ASCII):
            raise SynthesisError(f"{op!r} is not an operator's name")
        attributes, inputs = attributes or {}, inputs or {}
        named = {*inputs, *constant, *variable}
        wanted = {name for name, value in attributes.items() if value is not None}
        schema, version = _schema(op, opset or self.opset, named, wanted)
        if schema is None:
            operands = {"x": Operand("float", (SIDE, SIDE))}
            model = _Model(op, CUSTOM_DOMAIN, 1, self.node or op, operands, {}, ["float"])
            return Verbatim((model.without_the_node() if removed else model).text())
        chosen = _operands(schema, inputs, constant, variable, type)
        for name in computed:
            if operand := chosen.get(name):
                chosen[name] = replace(operand, computed=True)
        results = ["float"] * max(outputs, schema.min_output)
        draft = _Model(op, schema.domain, version, self.node or op, chosen, {}, results, unused)
        candidates = list(self._candidates(draft, schema, attributes, inputs))
        valid = next(filter(None, map(_Model.checked, candidates)), None)
        # The parser refuses an unknown operator by name, so even invalid operands can show that.
        model = valid or candidates[0]
        if removed:
            return Verbatim(model.without_the_node().text())
        return Verbatim(("" if valid else _UNCHECKED) + model.text())

    def _candidates(
        self,
        draft: _Model,
        schema: OpSchema,
        attributes: Mapping[str, object],
        inputs: Mapping[str, str],
    ) -> Iterator[_Model]:
        """What the log says of the node comes first, and is dropped where nothing fits it."""
        own = self.parsed.op == draft.op
        logged = {k: v for k, v in self.parsed.attributes.items() if own and k in schema.attributes}
        for extra in (logged, {}) if logged else ({},):
            merged = {**required_attributes(schema), **extra, **attributes}
            model = replace(draft, attributes={k: v for k, v in merged.items() if v is not None})
            variants = [self._logged_operands(draft, inputs)] if own else []
            for operands in (*filter(None, variants), *_searched_operands(draft)):
                yield replace(model, operands=operands)

    def _logged_operands(
        self, draft: _Model, inputs: Mapping[str, str]
    ) -> dict[str, Operand | None]:
        """The types and shapes that a verbose log shows, for the inputs that carry data."""
        operands = dict(_searched_operands(draft)[0]) if self.parsed.input_types else {}
        present = [(name, operand) for name, operand in operands.items() if operand]
        for (name, operand), (kind, dims) in zip(present, self.parsed.input_types, strict=False):
            if name not in inputs and not operand.values:
                kind = _ONNX_TYPES.get(kind, kind.lower()) or operand.type
                with suppress(SynthesisError):  # Too large: the default stays.
                    operands[name] = Operand.parse(f"{kind}{[abs(dim) for dim in dims]}")
        return operands


@cache
def _history(op: str) -> list[OpSchema]:
    schemas = (s for s in onnx.defs.get_all_schemas_with_history() if s.name == op)
    return sorted(schemas, key=lambda schema: schema.since_version)


def _schema(
    op: str, opset: int | None, inputs: set[str], attributes: set[str]
) -> tuple[OpSchema | None, int]:
    """The form at this opset, or else the oldest that has these inputs and attributes."""
    history = _history(op)
    if not history:
        return None, 1
    floor = 1 if history[0].domain else opset or BASE_OPSET
    current = max((s.since_version for s in history if s.since_version <= floor), default=0)
    for schema in history:
        names = {formal.name for formal in schema.inputs}
        fits = inputs <= names and attributes <= schema.attributes.keys()
        if fits and schema.since_version >= current:
            return schema, max(schema.since_version, floor)
    raise SynthesisError(f"no form of {op} has {', '.join(sorted(inputs | attributes))}")


def _operands(
    schema: OpSchema,
    inputs: Mapping[str, str],
    constant: Sequence[str],
    variable: Sequence[str],
    type: str | None,
) -> dict[str, Operand | None]:
    operands: dict[str, Operand | None] = {}
    named = {*inputs, *constant, *variable, *EXPECTED_INPUTS.get(schema.name, ())}
    for formal in schema.inputs:
        name, operand = formal.name, usual_operand(schema, formal)
        if name in inputs:
            operand = Operand.parse(inputs[name])
        elif type and formal.type_str == schema.inputs[0].type_str:
            operand = replace(operand, type=type)
        if name in (*constant, *variable):
            operand = replace(operand, values="" if name in variable else operand.values or "1")
        optional = formal.option == OpSchema.FormalParameterOption.Optional
        operands[name] = None if optional and name not in named else operand
    while operands and list(operands.values())[-1] is None:
        operands.popitem()
    return operands


def _searched_operands(draft: _Model) -> list[dict[str, Operand | None]]:
    """Each way to give a shape to the operands that lack one."""
    found: list[dict[str, Operand | None]] = []
    for first, others in shape_choices():
        operands = {
            name: replace(o, shape=others if index else first) if o and o.shape is None else o
            for index, (name, o) in enumerate(draft.operands.items())
        }
        found += [operands] * (operands not in found)
    return found


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, int | float):
        if abs(value) > MAX_WEIGHTS:
            raise SynthesisError("an attribute in the log is too large to stage")
        return str(value)
    return '"' + re.sub(r"[^\w,.>+ -]", "_", str(value), flags=re.ASCII) + '"'
