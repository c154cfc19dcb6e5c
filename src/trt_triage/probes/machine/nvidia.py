"""The driver and the GPUs, from files and from nvidia-smi. No CUDA library is loaded."""

import csv
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trt_triage.engines.discover import read_text
from trt_triage.probes.machine.folders import matching

QUERY_LIMIT = 0.25
FIRST_DRIVER = {11: 450, 12: 525, 13: 580}
"""The oldest driver for each major version of CUDA."""
_VENDOR = "0x10de"
_FIELDS = "index,name,compute_cap,memory.total,memory.free,driver_version"


@dataclass(frozen=True)
class Device:
    index: str
    name: str
    capability: str
    total: int
    free: int
    """In bytes, as `total` is."""
    driver: str


def read_devices(environ: Mapping[str, str], limit: float = QUERY_LIMIT) -> list[Device]:
    """Empty if nvidia-smi is absent, fails or is slow."""
    if not (program := shutil.which("nvidia-smi", path=environ.get("PATH"))):
        return []
    query = [program, f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=limit, check=True)
        rows = csv.reader(answer.stdout.splitlines(), skipinitialspace=True)
        return [
            Device(index, name, capability, int(total) << 20, int(free) << 20, driver)
            for index, name, capability, total, free, driver in rows
        ]
    except (OSError, subprocess.SubprocessError, ValueError):
        return []


def kernel_driver() -> str | None:
    return read_text(Path("/sys/module/nvidia/version")).strip() or None


def l4t() -> str | None:
    """On a Jetson, the release of its system, which the driver comes with."""
    tegra = read_text(Path("/etc/nv_tegra_release"))
    release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", tegra)
    return f"{release[1]}.{release[2]}" if release else None


def has_gpu() -> bool | None:
    """Whether one of NVIDIA's is on the PCI bus. None where the bus would not show it."""
    vendors = matching(Path("/sys/bus/pci/devices"), "*/vendor")
    if not vendors or Path("/dev/dxg").exists() or Path("/proc/device-tree").exists():
        return None
    return any(read_text(vendor).strip() == _VENDOR for vendor in vendors)


def in_container() -> bool:
    return any(Path(mark).exists() for mark in ("/.dockerenv", "/run/.containerenv"))


def newest_cuda(driver: str) -> int | None:
    """The major version of CUDA that this driver stops at, if it is one that is known here."""
    able = [cuda for cuda, first in FIRST_DRIVER.items() if int(driver.split(".")[0]) >= first]
    return max(able, default=10) if len(able) < len(FIRST_DRIVER) else None
