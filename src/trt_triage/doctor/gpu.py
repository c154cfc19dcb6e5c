"""The driver and its GPUs, asked of CUDA's driver API: older Jetsons have no nvidia-smi."""

import ctypes
import re
import sys
from pathlib import Path

from trt_triage.doctor.records import Driver, Gpu
from trt_triage.engines.discover import read_text

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute, in cuda.h


def read_driver(library: str = LIBRARY) -> Driver:
    driver = Driver(version=_driver_version())
    try:
        cuda = ctypes.CDLL(library)
    except OSError:
        driver.problem = f"no NVIDIA driver: {library} does not load"
        return driver
    number, count = ctypes.c_int(), ctypes.c_int()
    if cuda.cuDriverGetVersion(ctypes.byref(number)) == 0:
        driver.cuda = f"{number.value // 1000}.{number.value % 1000 // 10}"
    if error := cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        text = ctypes.c_char_p()
        cuda.cuGetErrorString(error, ctypes.byref(text))
        driver.problem = f"CUDA error {error}: {(text.value or b'unknown').decode()}"
    driver.gpus = [_gpu(cuda, ordinal) for ordinal in range(count.value)]
    return driver


def _gpu(cuda: ctypes.CDLL, ordinal: int) -> Gpu:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    return Gpu(
        name=name.value.decode(),
        compute_capability=f"{major.value}.{minor.value}",
        memory_mib=memory.value >> 20,
    )


def _driver_version() -> str | None:
    """On a Jetson the driver comes with L4T, and is known by that release."""
    tegra = read_text(Path("/etc/nv_tegra_release"))
    if release := re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", tegra):
        return f"L4T {release[1]}.{release[2]}"
    return read_text(Path("/sys/module/nvidia/version")).strip() or None
