"""The PyTorch rewrites that the operator patterns offer compute what the original does."""

import io
from pathlib import Path

import onnx
import pytest
import tomli

from trt_triage import triage

torch = pytest.importorskip("torch")

PATTERNS = Path(__file__).parents[2] / "patterns/tensorrt/operators"
IMAGE = "x = torch.randn(2, 4, 6, 6)"
GIVEN = {
    "clip-bound-not-constant": f"{IMAGE}; low, high = torch.tensor(-0.5), torch.tensor(0.3)",
    "conv-bias-shape": f"{IMAGE}; weight, bias, groups = torch.randn(4, 3, 2, 2), torch.rand(6), 2",
    "conv-kernel-rank": "x, weight = torch.randn(2, 5, 4, 9); bias = torch.randn(5)",
    "conv-weights-not-constant": f"{IMAGE}; weight, bias = torch.randn(5, 4, 3, 3), torch.randn(5)",
    "deconvolution-dilation": f"{IMAGE}; weight, d = torch.randn(4, 3, 3, 3), 2",
    "deconvolution-padding": "x, weight = torch.randn(2, 2, 2, 3, 3, 3)",
    "einsum-equation-unsupported": "a, b, c = torch.randn(3, 2, 4, 4)",
    "gemm-rank": f"{IMAGE}; weight, bias = torch.randn(5, 6), torch.randn(5)",
    "gridsample-5d": "x = torch.randn(2, 3, 4, 5, 6); grid = torch.rand(2, 3, 2, 4, 3) * 2.4 - 1.2",
    "lp-order-unsupported": "x = torch.rand(2, 4, 6, 6); p, k = 3, 2",
    "matmul-vector-operand": "v, matrices = torch.randn(4), torch.randn(3, 4, 5)",
    "maxpool-indices": IMAGE,
    "mod-needs-fmod": f"{IMAGE}; d = -0.7",
    "normalization-rank": "x = torch.randn(2, 4); mean, var, weight, bias = torch.rand(4, 4)",
    "one-hot-depth-dynamic": "ids, n = torch.tensor([[2, 0], [4, 1]]), 5",
    "operator-input-bool": "mask = torch.randn(2, 6) > 0; index = torch.tensor([4, 0])",
    "operator-input-rank": "x = torch.randn(2, 3, 4, 5, 5)",
    "operator-needs-static-shape": "n = 5",
    "pad-inner-dimensions": IMAGE,
    "pad-mode-unsupported": IMAGE,
    "scatter-indices-larger-than-data": (
        "x, source = torch.randn(3, 2), torch.ones(5, 2); index = torch.randint(2, (5, 2))"
    ),
    "scatter-reduction": "x, source = torch.randn(2, 4, 3); index = torch.tensor([1, 1, 0, 3])",
}


def compared_fixes():
    """Those whose source says that both forms were run, less the ones filled in from kb/."""
    for path in sorted(PATTERNS.glob("*.toml")):
        for fix in tomli.loads(path.read_text(encoding="utf-8"))["fix"]:
            claimed = any(source.startswith("run: both forms") for source in fix.get("sources", []))
            if claimed and "before" in fix and "{{" not in fix["before"]:
                yield pytest.param(GIVEN[path.stem], fix["before"], fix["after"], id=path.stem)


def result(given, code):
    torch.manual_seed(0)
    names = {"torch": torch, "F": torch.nn.functional}
    exec(f"{given}\n{code}", names)
    return names["y"]


@pytest.mark.parametrize(("given", "before", "after"), list(compared_fixes()))
def test_the_rewrite_equals_the_original(given, before, after):
    torch.testing.assert_close(result(given, after), result(given, before), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_pooling_over_shifted_slices_equals_dilated_pooling(op):
    log = f"""While parsing node number 0 [{op} -> "y"]:
In function poolingHelper:
[8] Assertion failed: dilations[i] == 1"""
    fix = triage(log, confirm=False).diagnoses[0].fixes[0]
    before = {
        "MaxPool": "y = F.max_pool2d(x, k, stride=1, dilation=d)",
        "AveragePool": "y = F.conv2d(x, torch.ones(4, 1, k, k) / k**2, dilation=d, groups=4)",
    }[op]
    given = "x, k, d = torch.randn(2, 4, 9, 8), 3, 2"
    torch.testing.assert_close(result(given, fix.code), result(given, before))


@pytest.mark.filterwarnings("ignore")
def test_repeat_equals_tile_and_exports_no_if():
    log = "If_OutputLayer: IIfConditionalOutputLayer inputs must have the same shape. Shapes are [2] and [1]."  # noqa: E501
    fix = triage(log, confirm=False).diagnoses[0].fixes[0]
    angles, found = torch.randn(3, 4), []

    class Model(torch.nn.Module):
        def forward(self, angles):
            names = {"angles": angles}
            exec(self.code, names)
            return names["angles"]

    for code in (fix.before, fix.after):
        model, file = Model(), io.BytesIO()
        model.code = code
        torch.onnx.export(
            model,
            (angles,),
            file,
            opset_version=17,
            dynamo=False,
            input_names=["x"],
            dynamic_axes={"x": [0]},
        )
        assert torch.equal(model(angles), torch.cat([angles, angles], 1))
        found.append("If" in {n.op_type for n in onnx.load_from_string(file.getvalue()).graph.node})
    assert found == [True, False]
