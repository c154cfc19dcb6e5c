"""Models, stand-in installations and process checks for the tests of engines, doctor and run."""

import sys
import time
import venv

import onnx.parser
import psutil
import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's processes")


def model(graph):
    header = '<ir_version: 8, opset_import: ["" : 13, "local" : 1]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()


def conv(channels):
    """With N at 1 the Conv gets 4 channels, which only the builder can know."""
    weights = ", ".join(["1"] * 2 * (channels // 2))
    return model(f"""g (float[1,8,N,8] x) => (float[A,B,C,D] y)
        <int64[4] s = {{1, -1, 4, 4}}, float[2,{channels // 2},1,1] w = {{{weights}}}>
        {{ r = Reshape(x, s)  y = Conv<group = 2>(r, w) }}""")


def reshape(size):
    return model(
        f"g (float[2,3] x) => (float[N] y) <int64[1] s = {{{size}}}> {{y = Reshape(x, s)}}"
    )


DYNAMIC = model("g (float[N,3] x) => (float[N,3] y) { y = Relu(x) }")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{body}")
    path.chmod(0o755)
    return path


def package(site, version, body="", name="tensorrt"):
    """What a TensorRT package looks like on disk."""
    (site / name).mkdir(parents=True)
    (site / name / "__init__.py").write_text(f'__version__ = "{version}"\n{body}')


def environment(folder, version, body="raise ImportError('libnvinfer.so is missing')"):
    """A virtual environment with a stand-in for TensorRT. Returns its Python."""
    venv.create(folder, symlinks=True)
    package(next(folder.glob("lib/*/site-packages")), version, body)
    return folder / "bin" / "python"


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
