"""Run every check."""

from pathlib import Path

from trt_triage.doctor.clashes import find_clashes
from trt_triage.doctor.gpu import read_driver
from trt_triage.doctor.records import Checkup, EngineState
from trt_triage.engines import EngineChoice, EngineUnavailable
from trt_triage.engines.choose import candidates
from trt_triage.engines.discover import Installation
from trt_triage.versions import is_rtx


def examine(choice: EngineChoice = EngineChoice(), near: str | None = None) -> Checkup:
    """Start every engine, one at a time, in the order that a log of version `near` would."""
    installations = candidates(choice, near, rtx=is_rtx(near))
    engines = [_try(installation) for installation in installations]
    chosen = next((engine for engine in engines if not engine.problem), None)
    if chosen:
        chosen.chosen = True
    driver = read_driver()
    clashes = find_clashes(installations, driver, Path.cwd())
    return Checkup(engines=engines, driver=driver, clashes=clashes)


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
