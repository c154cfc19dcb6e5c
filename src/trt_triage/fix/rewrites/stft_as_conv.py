"""STFT came with TensorRT 10.5. It is a strided convolution with windowed sines and cosines."""

import numpy as np
import onnx_ir as ir

from trt_triage.fix.editing import Editor, Grade, Rewrite, known, require
from trt_triage.fix.editing.nodes import constant, operand, optional

_LONGEST = 4096  # The kernel grows with the square of the frame: this one takes 64 MB.


def edit(node: ir.Node, editor: Editor) -> None:
    signal, window, given = operand(node), optional(node, 2), optional(node, 3)
    dims = editor.facts.dims(signal)
    parts = known(dims[2]) if len(dims) == 3 else 1  # PyTorch leaves this axis out.
    step = _number(operand(node, 1), editor)
    length = _number(given, editor) if given else _length(known(window), editor)
    require(length <= _LONGEST)
    bins = length // 2 + 1 if node.attributes.get_int("onesided", 1) else length

    # A filter for the real and the imaginary part of each bin, over each part of the signal.
    waves = np.exp(-2j * np.pi / length * (np.outer(np.arange(bins), np.arange(length)) % length))
    waves = np.stack([waves, 1j * waves][:parts], 1)
    table = np.stack([waves.real, waves.imag], 1).reshape(2 * bins, parts, length)
    if window is None or (weights := constant(window)) is not None:
        kernel = editor.like(table * (1 if window is None else weights), signal)
    else:
        kernel = editor.op("Mul", editor.like(table, signal), window)
    if len(dims) == 3:
        channels = editor.op("Transpose", signal, perm=[0, 2, 1])
    else:
        channels = editor.along("Unsqueeze", signal, [1])
    spectra = editor.op("Conv", channels, kernel, strides=[step], kernel_shape=[length])
    by_frame = editor.op("Transpose", spectra, perm=[0, 2, 1])
    editor.replace(editor.op("Reshape", by_frame, [0, 0, bins, 2]))


def _number(value: ir.Value, editor: Editor) -> int:
    return int(known(editor.facts.fixed_value(value)).item())


def _length(window: ir.Value, editor: Editor) -> int:
    return known(editor.facts.dims(window)[0])


REWRITE = Rewrite(
    summary="Compute an STFT as a convolution with windowed sines and cosines",
    grade=Grade.EXACT,
    caveat="Quiet bins need float32: keep the new Conv out of FP16, and build with --noTF32 if"
    " they matter.",
    patterns=("unsupported-operator",),
    edit=edit,
    ops=("STFT",),
    scope="operator",
    before="y = torch.view_as_real(\n"
    "    torch.stft(audio, n_fft, hop, window=window, center=False, return_complex=True)\n)",
    after=(
        "waves = torch.fft.rfft(torch.diag(window)).T[:, None]  # once, outside forward\n"
        "y = torch.stack(\n"
        "    [F.conv1d(audio[:, None], part, stride=hop) for part in (waves.real, waves.imag)], -1"
        "\n)"
    ),
)
