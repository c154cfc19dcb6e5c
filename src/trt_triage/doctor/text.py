"""A checkup, for a terminal."""

from collections.abc import Iterator

from trt_triage.catalog.helpers import size
from trt_triage.doctor.records import Checkup, Driver, EngineState
from trt_triage.engines import EngineInfo
from trt_triage.render.terminal import Terminal


def render_checkup(checkup: Checkup, terminal: Terminal) -> str:
    parts = [_engine(engine, terminal) for engine in checkup.engines]
    if not any(engine.chosen for engine in checkup.engines):
        advice = "Logs are still diagnosed, but not confirmed. Try --python or --trtexec."
        parts.append(terminal.paragraph("No engine", advice, "red"))
    parts += _driver(checkup.driver, terminal)
    if host := checkup.host:
        memory = f"{size(host.available_mib << 20)} of {size(host.memory_mib << 20)} of RAM"
        parts.append(
            terminal.paragraph("Free", f"{memory}, {size(host.disk_free_mib << 20)} of disk")
        )
    for clash in checkup.clashes:
        parts.append(terminal.paragraph("Clash", f"{clash.detail} {clash.fix}", "yellow"))
        parts.append(terminal.code(clash.command))
    if not checkup.clashes:
        parts.append(terminal.paragraph("Clashes", "None found."))
    return "".join(parts)


def _engine(engine: EngineState, terminal: Terminal) -> str:
    where = "embedded" if engine.kind == "embedded" else engine.path
    if engine.version and engine.device:
        text = f"{EngineInfo(engine.name, engine.version, engine.device)}, {where}"
        if engine.chosen:
            return terminal.paragraph("Engine", f"{text}: would be used", "green")
        return terminal.paragraph("Engine", text)
    product = "TensorRT-RTX" if engine.name == "tensorrt-rtx" else "TensorRT"
    text = f"{product} {engine.version or 'of unknown version'}, {where}"
    return terminal.paragraph("Engine", f"{text}: cannot start: {engine.problem}", "red")


def _driver(driver: Driver, terminal: Terminal) -> Iterator[str]:
    for gpu in driver.gpus:
        facts = f"{gpu.name}, compute capability {gpu.compute_capability}, {gpu.memory_mib} MiB"
        yield terminal.paragraph("GPU", facts + f", {gpu.free_mib} free" * bool(gpu.free_mib))
    if not driver.gpus:
        yield terminal.paragraph("GPU", f"None ({driver.problem or 'the driver shows none'}).")
    jetpack = driver.jetpack and f"JetPack {driver.jetpack}"
    known = filter(None, (driver.version, jetpack, driver.cuda and f"up to CUDA {driver.cuda}"))
    yield terminal.paragraph("Driver", ", ".join(known) or "None found.")
