"""No TensorRT has DFT. For a fixed length, it is a product with a table of sines and cosines."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import integers, operand

_LONGEST = 2048  # The table grows with the square of the length: this one takes 64 MB.


def edit(node: ir.Node, editor: Editor) -> None:
    data = operand(node)
    dims = editor.facts.dims(data)
    rank = len(dims)
    default_axis = node.attributes.get_int("axis", 1 if editor.opset < 20 else -2)
    axis = (integers(node, "", 2) or [default_axis])[0] % rank
    size, parts = known(dims[axis]), known(dims[-1])
    inverse, onesided = (node.attributes.get_int(name, 0) for name in ("inverse", "onesided"))
    (length,) = integers(node, "", 1) or [2 * (size - 1) if inverse and onesided else size]
    require(max(size, length) <= _LONGEST)

    # Transform each real and imaginary unit impulse: the answers are the rows of the table.
    impulses = np.kron(np.eye(size), np.array([[1], [1j]])[:parts])
    if onesided:
        table = np.fft.irfft(impulses, length) if inverse else np.fft.rfft(impulses.real, length)
    else:
        table = (np.fft.ifft if inverse else np.fft.fft)(impulses, length)
    table = np.stack([table.real, table.imag], -1) if np.iscomplexobj(table) else table[..., None]

    order = [*range(rank)]
    order[axis], order[-2] = order[-2], order[axis]
    leading = [0] * (rank - 2)
    rows = editor.op("Reshape", editor.op("Transpose", data, perm=order), [*leading, size * parts])
    product = editor.op("MatMul", rows, editor.like(table.reshape(len(table), -1), data))
    result = editor.op("Reshape", product, [*leading, *table.shape[1:]])
    editor.replace(editor.op("Transpose", result, perm=order))


REWRITE = Rewrite(
    summary="Compute a DFT of fixed length as a matrix product",
    grade=Grade.EXACT,
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("DFT",),
    scope="model",
    before="spectrum = torch.fft.rfft(x)",
    after=(
        "table = torch.fft.rfft(torch.eye(length))  # once, outside forward\n"
        "real, imag = x @ table.real, x @ table.imag"
    ),
)
