"""Run every check."""

import shutil
from pathlib import Path

from trt_triage.catalog import default_catalog
from trt_triage.doctor.clashes import find_clashes
from trt_triage.doctor.gpu import read_driver
from trt_triage.doctor.records import Checkup, EngineState, Host
from trt_triage.engines import EngineChoice, EngineUnavailable
from trt_triage.engines.choose import candidates
from trt_triage.engines.discover import Installation
from trt_triage.probes.host_memory import read_memory
from trt_triage.probes.machine.nvidia import l4t
from trt_triage.versions import in_range, is_rtx


def examine(choice: EngineChoice = EngineChoice(), near: str | None = None) -> Checkup:
    """Start every engine, one at a time, in the order that a log of version `near` would."""
    installations = candidates(choice, near, rtx=is_rtx(near))
    engines = [_try(installation) for installation in installations]
    chosen = next((engine for engine in engines if not engine.problem), None)
    if chosen:
        chosen.chosen = True
    driver, kb = read_driver(), default_catalog().kb
    if release := l4t():
        earlier = [j for j in kb.platforms.jetpacks if j.l4t and in_range(release, f">={j.l4t}")]
        for last in earlier[-1:]:
            driver.jetpack = " to ".join(dict.fromkeys([last.jetpack, last.last]))
    clashes = find_clashes(choice, installations, driver, kb)
    return Checkup(engines=engines, driver=driver, host=_host(), clashes=clashes)


def _host() -> Host:
    memory, disk = read_memory(), shutil.disk_usage(Path())
    total = memory.limit or memory.total
    available = min(memory.available, total)
    return Host(
        memory_mib=total >> 20, available_mib=available >> 20, disk_free_mib=disk.free >> 20
    )


def _try(installation: Installation) -> EngineState:
    state = EngineState(
        kind=installation.kind,
        path=str(installation.path),
        name="tensorrt-rtx" if installation.rtx else "tensorrt",
        version=installation.version,
    )
    with installation.open() as engine:
        try:
            return state.model_copy(update=vars(engine.info))
        except EngineUnavailable as error:
            return state.model_copy(update={"problem": str(error)})
