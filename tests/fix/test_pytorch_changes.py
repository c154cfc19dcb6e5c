"""The PyTorch that a rewrite shows computes the same before and after."""

import math

import pytest

from trt_triage.fix.editing.rewrite import all_rewrites

torch = pytest.importorskip("torch")

GIVEN = """
n, c, h, w, H, W = 2, 4, 6, 8, 3, 5
x = torch.randn(n, c, h, w)
mask, f = x > 0, torch.sin
"""

CASES = {
    "affine-grid-as-matmul": ("theta = torch.randn(n, 2, 3)", "grid"),
    "antialias-as-matmul": ("", "y"),
    "bool-as-integer": ("mask = torch.randn(1, 5) > 0", "mask"),
    "clip-as-min-max": ("low, high = torch.tensor(-0.5), torch.tensor(0.3)", "x"),
    "col2im-as-gather": ("k = s = 2; patches = F.unfold(x, k, stride=s)", "y"),
    "expand-normalization": ("weight, bias = torch.randn(2, w); eps = 1e-5", "y"),
    "flatten-pads": ("pad_w, pad_h = 1, 2", "x"),
    "integer-arithmetic": ("ids = torch.randint(-(2**30), 2**30, (3, 9))", "last"),
    "integer-range": ("", "steps"),
    "integers-as-floats": ("labels, k = torch.randperm(9), 3", "indices"),
    "masked-indexing": ("", "(x, total)"),
    "match-types": ("positions, lengths = torch.arange(3), torch.arange(2).int()", "both"),
    "max-pool-by-windows": ("g = torch.tanh", "z"),
    "pad-as-gather": ("", "x"),
    "pin-channels": ("conv = torch.nn.Conv2d(c, 1, 1)", "x"),
    "pin-wildcards": ("groups, channels = 2, c", "x"),
    "scatter-as-reduction": (
        "out, source = torch.randn(2, 3, 4); index = torch.tensor([2, 0, 2])",
        "out",
    ),
    "resize-as-gather": ("", "y"),
    "scatter-by-element": (
        "out, source = torch.randn(2, 3, 4); index = torch.tensor([2, 0, 2])",
        "out",
    ),
    "stft-as-conv": ("audio, n_fft, hop = x[0, 0], 4, 2; window = torch.hann_window(4)", "y"),
    "top-k-by-ranks": ("lengths = torch.tensor([3, 9, 3, 1, 9])", "order"),
    "sequence-as-slice": ("k = 1", "(head, tail)"),
    "squeeze-axes": ("pool = torch.nn.AdaptiveAvgPool2d(1)", "x"),
    "take-branch": ("x = x[:, :1]", "x"),
    "top-k-with-bound": ("scores = torch.randn(2, 30)", "(values, indices)"),
    "unused-outputs": ("", "y"),
    "widen-integers": ("image = (torch.rand(n, h, w, 3) * 255).byte()", "x"),
}


@pytest.mark.filterwarnings("ignore:Default grid_sample and affine_grid")
@pytest.mark.parametrize("name", CASES)
def test_before_equals_after(name):
    setup, result = CASES[name]

    def run(code):
        torch.manual_seed(0)
        scope = {"torch": torch, "F": torch.nn.functional, "math": math}
        exec("\n".join((GIVEN, setup, code)), scope)
        return eval(result, scope)

    rewrite = all_rewrites()[name]
    torch.testing.assert_close(run(rewrite.after), run(rewrite.before))


@pytest.mark.parametrize("name", ["expand-elementary", "expand-function", "expand-normalization"])
def test_each_operator_has_its_own_example(name):
    setup = """
size, window, other, weight, eps = torch.tensor(-17), 7, x > 1, torch.randn(w), 1e-5
q, k, v = torch.randn(3, n, c, h, w)"""
    for pair in filter(all, all_rewrites()[name].examples.values()):
        results = []
        for code in pair:
            torch.manual_seed(0)
            scope = {"torch": torch, "F": torch.nn.functional, "math": math}
            exec(f"{GIVEN}{setup}\n{code}", scope)
            results.append(scope["y"])
        torch.testing.assert_close(*results)
    assert all_rewrites()["expand-function"].example("CastLike") == ("", "")


@pytest.mark.parametrize("op", all_rewrites()["integer-arithmetic"].examples)
def test_the_example_for_each_integer_operator(op):
    ids, table = torch.randint(-(2**20), 2**20, (2, 4, 4))
    given = {"torch": torch, "ids": ids, "table": table, "low": ids[0, 0], "high": ids.max()}
    results = []
    for code in all_rewrites()["integer-arithmetic"].examples[op]:
        exec(code, scope := dict(given))
        results.append(scope["y"])
    assert torch.equal(*results)
