"""A reproduction as commands that anyone with trtexec can run."""

import shlex

from trt_triage.report import Reproduction


def commands(reproduction: Reproduction, file: str) -> list[str]:
    """The trtexec commands that take a model file as far as the reproduction goes."""
    if reproduction.stage == "load":
        return [f"trtexec --loadEngine={file}"]
    build = shlex.join(["trtexec", f"--onnx={file}", *reproduction.trtexec_args])
    if reproduction.stage == "load-truncated":
        cut = "head -c $(($(wc -c < whole.plan) / 2)) whole.plan > cut.plan"
        return [f"{build} --saveEngine=whole.plan", cut, "trtexec --loadEngine=cut.plan"]
    if reproduction.stage == "load-other-release":
        mark = "printf '\\001' | dd of=other.plan bs=1 seek=8 conv=notrunc"
        return [f"{build} --saveEngine=other.plan", mark, "trtexec --loadEngine=other.plan"]
    if reproduction.stage == "load-without-plugins":
        runtime = "import tensorrt as trt; runtime = trt.Runtime(trt.Logger())"
        load = f"{runtime}; runtime.deserialize_cuda_engine(open('plugin.plan', 'rb').read())"
        return [f"{build} --saveEngine=plugin.plan", f'python3 -c "{load}"']
    return [build]


_WRITER = """import math, onnx, onnx.parser

def save(file, text):
    model = onnx.parser.parse_model(text)
    for tensor in model.graph.initializer:  # One value stands for a whole tensor of it.
        for values in (tensor.float_data, tensor.int32_data, tensor.int64_data, tensor.double_data):
            if len(values) == 1:
                values.extend([values[0]] * (math.prod(tensor.dims) - 1))
    onnx.save(model, file{external})
"""
_DAMAGE = {
    "truncated": "head -c $(($(wc -c < failing.onnx) / 2)) failing.onnx > cut; mv cut failing.onnx",
    "empty": ": > failing.onnx",
    "lfs-pointer": "echo 'version https://git-lfs.github.com/spec/v1' > failing.onnx",
    "missing-weights": "rm failing.onnx.data",
}


def shell_script(failing: Reproduction, control: Reproduction) -> str:
    """One block to paste: it writes both models into a new folder, and runs trtexec on each."""
    external = ', save_as_external_data=True, location=file + ".data", size_threshold=0'
    models = {"failing.onnx": failing, "fixed.onnx": control}
    # The quoted marker keeps the shell out of the text, and no line of a model can be the marker.
    return "\n".join(
        [
            'cd "$(mktemp -d)"',
            "python3 - <<'END!'",
            _WRITER.format(external=external * (failing.damage == "missing-weights")),
            *(f"save(\"{file}\", '''\n{model.model}\n''')" for file, model in models.items()),
            "END!",
            *([_DAMAGE[failing.damage]] if failing.damage else []),
            *(command for file, model in models.items() for command in commands(model, file)),
        ]
    )
