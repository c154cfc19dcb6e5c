"""The driver and its GPUs, asked of CUDA's driver API: older Jetsons have no nvidia-smi."""

import ctypes
import os

from trt_triage.doctor.records import Driver, Gpu
from trt_triage.probes.driver import LIBRARY
from trt_triage.probes.machine import nvidia

_PATIENCE = 10.0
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
    # The two may number GPUs differently, so only one that is alone of its name can be told.
    devices = nvidia.read_devices(os.environ, _PATIENCE)
    for gpu in driver.gpus:
        free = [device.free >> 20 for device in devices if device.name == gpu.name]
        gpu.free_mib = free[0] if len(free) == 1 else None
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
    return f"L4T {release}" if (release := nvidia.l4t()) else nvidia.kernel_driver()
