"""Libraries and packages that get in each other's way, judged from file names alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from trt_triage.doctor.records import Clash, Driver
from trt_triage.engines.discover import Installation, library_version, search_path
from trt_triage.versions import shorten

_WHEEL = re.compile(r"tensorrt(?:-cu(?P<cuda>\d+))?(?:-(?P<part>libs|bindings))?")


def find_clashes(installations: Sequence[Installation], driver: Driver, cwd: Path) -> list[Clash]:
    mainline = [found for found in installations if not found.rtx]
    library_path = search_path("LD_LIBRARY_PATH")
    system = [*Path("/usr/lib").glob("*-linux-gnu"), Path("/usr/lib64")]
    return [
        *(clash for found in mainline if found.site for clash in _wheels(found.site, driver)),
        *_rival_libraries([*library_path, *system]),
        *_stub_driver(library_path),
        *_different_releases(mainline),
        *_shadowing(cwd),
    ]


def _wheels(site: Path, driver: Driver) -> Iterator[Clash]:
    installed: dict[str, str] = {
        canonicalize_name(wheel.name): wheel.version
        for wheel in distributions(path=[str(site)])
        if wheel.name
    }
    ours = [match for name in sorted(installed) if (match := _WHEEL.fullmatch(name))]
    listing = ", ".join(f"{match[0]} {installed[match[0]]}" for match in ours)
    cudas = {int(match["cuda"]) for match in ours if match["cuda"]}
    releases = {_release(installed[match[0]]) for match in ours if match["part"]}
    if len(cudas) > 1 or len(releases) > 1:
        yield Clash(
            id="mixed-wheels",
            detail=f"{site} mixes TensorRT wheels that do not belong together: {listing}.",
            fix="Uninstall them all, then install one release for one CUDA version.",
        )
    if cudas and driver.cuda and max(cudas) > (supported := int(driver.cuda.split(".")[0])):
        yield Clash(
            id="driver-too-old",
            detail=f"{site} has TensorRT for CUDA {max(cudas)}; the driver stops at {driver.cuda}.",
            fix=f"Update the driver, or install tensorrt-cu{supported} instead.",
        )
    cudnn = [version for name, version in installed.items() if name.startswith("nvidia-cudnn-cu")]
    needs_cudnn_8 = any(installed[match[0]].startswith("8.") for match in ours)
    if needs_cudnn_8 and cudnn and not any(version.startswith("8.") for version in cudnn):
        yield Clash(
            id="cudnn-major",
            detail=f"{site} has TensorRT 8, which loads libcudnn.so.8, beside cuDNN {cudnn[0]}.",
            fix="Install a nvidia-cudnn wheel below 9 there, or move to TensorRT 10.",
        )


def _rival_libraries(folders: list[Path]) -> Iterator[Clash]:
    """The loader takes the first file with the right major version, whatever its release."""
    by_name: dict[str, dict[str, Path]] = defaultdict(dict)
    for folder in folders:
        for library in sorted(folder.glob("libnv*.so.*")):
            shared = re.fullmatch(r"libnv(infer|onnxparser|infer_plugin)\.so\.\d+", library.name)
            if shared and (version := library_version(library)):
                by_name[library.name].setdefault(version, folder)
    for name, copies in by_name.items():
        if len(copies) > 1:
            first, *hidden = (f"{version} in {folder}" for version, folder in copies.items())
            yield Clash(
                id="rival-libraries",
                detail=f"{name} is loaded as {first}, which hides {' and '.join(hidden)}.",
                fix="Keep one TensorRT on LD_LIBRARY_PATH: the one your program was built for.",
            )


def _stub_driver(library_path: list[Path]) -> Iterator[Clash]:
    for folder in library_path:
        if folder.name == "stubs" and any(folder.glob("lib*.so*")):
            yield Clash(
                id="stub-libraries",
                detail=f"LD_LIBRARY_PATH holds {folder}, whose libraries are only for linking.",
                fix="Take it off LD_LIBRARY_PATH.",
            )


def _different_releases(installations: list[Installation]) -> Iterator[Clash]:
    releases = {_release(found.version): found for found in installations if found.version}
    if len(releases) > 1:
        yield Clash(
            id="different-releases",
            detail=f"Several releases are installed: {', '.join(map(str, releases.values()))}.",
            fix="Build a plan with the release that will load it.",
        )


def _shadowing(cwd: Path) -> Iterator[Clash]:
    for path in (cwd / "tensorrt.py", cwd / "tensorrt" / "__init__.py"):
        if path.is_file():
            yield Clash(
                id="shadowed-module",
                detail=f"A script in this folder that imports tensorrt gets {path}.",
                fix="Rename it.",
            )


def _release(version: str) -> str:
    return shorten(version, 3)
