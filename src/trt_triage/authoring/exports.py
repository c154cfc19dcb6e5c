"""Export both forms of a PyTorch edit. This runs in the child process of `snippets`."""

import io
import re
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trt_triage.authoring.running import FixFailed, NotRun

OPSET = 17
_EDIT = re.compile(r"(?m)^( *)\.\.\.$")


def export_both(given: str, forward: str, before: str, after: str) -> tuple[bytes, bytes]:
    """The two models, if the second computes what the first form does in PyTorch."""
    if find_spec("torch") is None:
        raise NotRun("torch is not installed")
    import onnx

    from trt_triage.graph.runtime.reference import Reference, runtime_problem
    from trt_triage.graph.runtime.tolerance import differences
    from trt_triage.graph.source import Source

    if problem := runtime_problem():
        raise NotRun(problem)

    if len(_EDIT.findall(f"{given}\n{forward}")) != 1:
        raise FixFailed("put one line of `...` in `given` or `forward`, where the edit goes")
    failing, _, expected = _export(_edited(given, before), _edited(forward, before))
    fixed, inputs, _ = _export(_edited(given, after), _edited(forward, after))
    model = onnx.load_from_string(fixed)
    fed = {value.name: inputs[value.name] for value in model.graph.input}
    outputs = Reference(Source(Path(), model, Path.cwd())).run(fed)
    for output, wanted in zip(outputs.values(), expected, strict=True):
        if output.shape != wanted.shape or not differences(wanted, output)[2]:
            raise FixFailed("the export of `after` gives other numbers than `before` does")
    return failing, fixed


def _edited(code: str, edit: str) -> str:
    return _EDIT.sub(lambda line: textwrap.indent(edit, line[1]), code)


def _export(given: str, forward: str) -> tuple[bytes, dict[str, Any], list[Any]]:
    """The model, its inputs by name, and what PyTorch computes from them."""
    import torch

    torch.manual_seed(0)
    scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
    exec(given, scope)
    inputs = {name: value for name, value in scope.items() if isinstance(value, torch.Tensor)}

    def run(*tensors: Any) -> tuple[Any, ...]:
        names = scope | dict(zip(inputs, tensors, strict=True))
        exec(forward, names)
        return names["y"] if isinstance(names["y"], tuple) else (names["y"],)

    module = torch.nn.ModuleList(v for v in scope.values() if isinstance(v, torch.nn.Module))
    module.forward = run
    file: Any = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        file,
        input_names=list(inputs),
        dynamic_axes=scope.get("dynamic_axes"),
        opset_version=scope.get("opset_version", OPSET),
        dynamo=False,
    )
    results = [result.detach().numpy() for result in run(*inputs.values())]
    return file.getvalue(), {name: tensor.numpy() for name, tensor in inputs.items()}, results
