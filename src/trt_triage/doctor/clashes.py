"""Run every probe that needs no log, on each Python and trtexec here."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from trt_triage.advise.observed.terms import Terms
from trt_triage.advise.observed.words import explained
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.doctor.records import Clash, Driver
from trt_triage.engines import EngineChoice
from trt_triage.engines.discover import Installation
from trt_triage.probes import driver, library, module
from trt_triage.probes.library_copies import Copies
from trt_triage.probes.machine.binaries import SHARED, is_tensorrt
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.machine.process import like_this_one
from trt_triage.probes.onnxruntime import OtherBuild
from trt_triage.probes.pytorch import OtherTorch
from trt_triage.probes.question import Fact, Question, look
from trt_triage.probes.visible_devices import HiddenDevices
from trt_triage.probes.wheels import MixedCuda, UnpairedBindings
from trt_triage.versions import shorten

_PROBES = ("wheels", "driver", "visible-devices", "library-copies", "onnxruntime", "pytorch")
_IDS: dict[type[Fact], str] = {
    UnpairedBindings: "mixed-wheels",
    MixedCuda: "mixed-wheels",
    driver.OldDriver: "driver-too-old",
    driver.StubDriver: "stub-libraries",
    driver.OtherKernelDriver: "driver-mismatch",
    HiddenDevices: "hidden-devices",
    Copies: "rival-libraries",
    library.MissingLibraries: "missing-libraries",
    library.DamagedWheel: "damaged-wheel",
    library.LinkedToOtherRelease: "linked-to-other-release",
    module.Shadowed: "shadowed-module",
    OtherBuild: "onnxruntime-build",
    OtherTorch: "other-pytorch",
}


def find_clashes(
    choice: EngineChoice, installations: Sequence[Installation], gpu: Driver, kb: KnowledgeBase
) -> list[Clash]:
    clashes: dict[tuple[str, str], Clash] = {}
    for machine in _machines(choice, installations):
        for fact in _facts(machine, gpu, Question(kb)):
            (said,) = explained([fact], Terms(machine))
            clash = Clash(
                id=_id(fact),
                detail=" ".join([*[f"{said.title}."] * bool(said.title), *said.facts]),
                fix=f"{said.fix.summary}." if said.fix else "",
                command=said.fix.command if said.fix else "",
            )
            clashes.setdefault((clash.id, clash.command or clash.detail), clash)
    return [*clashes.values(), *_different_releases(installations)]


def _machines(choice: EngineChoice, installations: Sequence[Installation]) -> Iterator[Machine]:
    """Those that the user named; or else all that were found, with the Python on PATH first."""
    if not (choice.python or choice.trtexec):
        usual = Machine(like_this_one())
        yield usual
        yield from map(usual.using, usual.environments)
    for found in installations:
        named = choice.python if found.kind == "python" else choice.trtexec
        if found.kind != "embedded" and (
            not (choice.python or choice.trtexec) or (named and named.absolute() == found.path)
        ):
            yield Machine(like_this_one(str(found.path)))


def _facts(machine: Machine, gpu: Driver, question: Question) -> list[Fact]:
    facts: list[Fact | None] = [module.shadow(machine)]
    for binary in map(machine.loader.read, _binaries(machine)):
        facts += library.explain(machine, binary) if binary else ()
    facts += look(_PROBES, machine, question)
    if gpu.cuda and not any(isinstance(fact, driver.OldDriver) for fact in facts):
        facts.append(driver.too_old(machine, gpu.version or "?", int(gpu.cuda.split(".")[0])))
    # A CPU build of ONNX Runtime is wrong only where it has overwritten the GPU's.
    meant = (fact for fact in facts if not isinstance(fact, OtherBuild) or fact.gpu)
    return [fact for fact in meant if fact and type(fact) in _IDS]


def _binaries(machine: Machine) -> Iterator[Path]:
    """What Python loads to reach TensorRT; trtexec; and the plugins in this folder."""
    yield from library.of_wheels(machine)
    if machine.program and not machine.interpreter:
        yield machine.program
    own = [path for path in machine.nearby if SHARED.fullmatch(path.name)]
    for path in own[: library.MAX_BINARIES] if machine.tensorrt else ():
        binary = machine.loader.read(path)
        needs = [name for name in binary.needed if is_tensorrt(name)] if binary else []
        # With the same major version, the program that loads a plugin has loaded TensorRT.
        if not is_tensorrt(path.name) and any(name not in machine.libraries for name in needs):
            yield path


def _id(fact: Fact) -> str:
    lacks = fact.lacks if isinstance(fact, library.MissingLibraries) else []
    other_cudnn = any(lack.other and "cudnn" in lack.name for lack in lacks)
    return "cudnn-major" if other_cudnn else _IDS[type(fact)]


def _different_releases(installations: Sequence[Installation]) -> Iterator[Clash]:
    releases = {shorten(f.version, 3): f for f in installations if f.version and not f.rtx}
    if len(releases) > 1:
        yield Clash(
            id="different-releases",
            detail=f"Several releases are installed: {', '.join(map(str, releases.values()))}.",
            fix="Build a plan with the release that will load it.",
        )
