"""The wheel, or Debian's package, that holds each of NVIDIA's libraries."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from trt_triage.probes.machine.binaries import stem_and_major
from trt_triage.versions import in_range

_TENSORRT = {
    "nvinfer": "tensorrt",
    "nvinfer_plugin": "tensorrt",
    "nvonnxparser": "tensorrt",
    "nvinfer_lean": "tensorrt-lean",
    "nvinfer_dispatch": "tensorrt-dispatch",
    "tensorrt_rtx": "tensorrt-rtx",
    "tensorrt_onnxparser_rtx": "tensorrt-rtx",
}
_CUDA = {
    "cudart": "cuda-runtime",
    "cublas": "cublas",
    "cublasLt": "cublas",
    "nvrtc": "cuda-nvrtc",
    "cufft": "cufft",
    "curand": "curand",
}
_DEBIAN = {
    "nvinfer": "libnvinfer",
    "nvinfer_plugin": "libnvinfer-plugin",
    "nvonnxparser": "libnvonnxparsers",
    "nvinfer_lean": "libnvinfer-lean",
    "nvinfer_dispatch": "libnvinfer-dispatch",
}


class Provider(NamedTuple):
    wheel: str
    version: str
    """What follows `==`."""
    folder: str
    """Where in site-packages its libraries land."""

    def __str__(self) -> str:
        return f"{self.wheel}=={self.version}"


def cuda_of(libraries: Iterable[str]) -> int | None:
    """The major version of CUDA that these libraries belong to, if one of them is named for it."""
    parts = map(stem_and_major, libraries)
    return next((n for stem, n in parts if n and stem in ("cudart", "cublas", "cublasLt")), None)


def wheel_for(library: str, cuda: int, python: str = "3.12") -> Provider | None:
    """None where PyPI has none: before CUDA 11, and for most of TensorRT before 10."""
    stem, major = stem_and_major(library)
    windows = library.lower().endswith(".dll")
    lib = "bin" if windows else "lib"
    if not major or cuda < 11:
        return None
    if (family := _TENSORRT.get(stem)) and (major >= 10 or family == "tensorrt-rtx"):
        return Provider(f"{family}-cu{cuda}-libs", f"{major}.*", f"{family}_libs".replace("-", "_"))
    if (
        family == "tensorrt"
        and (major, cuda, windows) == (8, 11, False)
        and in_range(python, "<3.11")
    ):
        return Provider("tensorrt", "8.5.3.1", "tensorrt")
    if re.fullmatch(r"cudnn(?:_\w+)?", stem) and major >= 8:
        return Provider(f"nvidia-cudnn-cu{cuda}", f"{major}.*", f"nvidia/cudnn/{lib}")
    if not (part := _CUDA.get(stem)):
        return None
    if cuda >= 13:
        folder = f"nvidia/cu{cuda}/{lib}{'/x86_64' * windows}"
        return Provider(f"nvidia-{part}", f"{major}.*", folder)
    folder = f"nvidia/{part.replace('-', '_')}/{lib}"
    return Provider(f"nvidia-{part}-cu{cuda}", f"{major}.*", folder)


def debian_package(library: str, cuda: int) -> str | None:
    """In NVIDIA's apt repository."""
    stem, major = stem_and_major(library)
    if major and stem.startswith("cudnn"):
        return f"libcudnn{major}" + f"-cuda-{cuda}" * (major >= 9)
    return f"{_DEBIAN[stem]}{major}" if major and stem in _DEBIAN else None
