"""Each PyTorch rewrite in kb/operators.toml does what it promises."""

import io
import math
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomli

from trt_triage.versions import parse

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = tomli.loads((Path(__file__).parents[2] / "kb/operators.toml").read_text())
REWRITES = {op: row["rewrite"] for op, row in TABLE["about"].items() if "rewrite" in row}
SINCE = {op: since for since, names in TABLE["since"].items() for op in names.split()}
# The older, much quicker exporter never writes these.
DYNAMO_ONLY = {"BitwiseNot", "BitwiseOr", "BitwiseXor", "DFT", "Mish", "RMSNormalization"}


class Snippet(torch.nn.Module):
    """A module whose inputs are the tensors that `given` makes."""

    def __init__(self, given, code):
        super().__init__()
        torch.manual_seed(0)
        self.code = code
        self.scope = {"torch": torch, "F": torch.nn.functional, "math": math, "np": np}
        exec(given, self.scope)
        self.inputs = {k: v for k, v in self.scope.items() if isinstance(v, torch.Tensor)}

    def forward(self, *inputs):
        scope = self.scope | dict(zip(self.inputs, inputs, strict=True))
        exec(self.code, scope)
        return scope["y"]

    def result(self):
        return self(*self.inputs.values())

    def operators(self, dynamo=False):
        inputs = tuple(self.inputs.values())
        if dynamo:
            program = torch.onnx.export(self, inputs, opset_version=23, verbose=False)
            return {node.op_type for node in program.model.graph}
        file = io.BytesIO()
        torch.onnx.export(self, inputs, file, opset_version=20, dynamo=False)
        return {node.op_type for node in onnx.load_from_string(file.getvalue()).graph.node}


@pytest.mark.parametrize("op", REWRITES)
def test_rewrite_is_equal_and_avoids_the_operator(op):
    before, after = (Snippet(REWRITES[op]["given"], REWRITES[op][k]) for k in ("before", "after"))
    torch.testing.assert_close(after.result(), before.result(), atol=1e-4, rtol=1e-4)
    assert op in before.operators(dynamo=op in DYNAMO_ONLY)
    # The rewrite is for releases that lack the operator, so it may use nothing as new.
    needed = max(parse(SINCE[used]) for used in after.operators())
    assert needed < parse(SINCE.get(op, "99"))
