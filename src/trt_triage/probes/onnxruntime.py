"""Which of ONNX Runtime's builds owns the files that they all install."""

from collections.abc import Iterator
from dataclasses import dataclass

from trt_triage.probes.machine.interpreter import Wheel
from trt_triage.probes.machine.machine import Machine
from trt_triage.probes.question import Fact, Question

GPU = "onnxruntime-gpu"
_BUILDS = ("onnxruntime", GPU, "onnxruntime-directml", "onnxruntime-openvino")


@dataclass(frozen=True)
class OtherBuild(Fact):
    owner: Wheel
    builds: tuple[Wheel, ...]

    @property
    def gpu(self) -> Wheel | None:
        return next((wheel for wheel in self.builds if wheel.name == GPU), None)


def look(machine: Machine, question: Question) -> Iterator[Fact]:
    builds = tuple(machine.wheels[name] for name in _BUILDS if name in machine.wheels)
    for core in machine.in_sites("onnxruntime/capi/onnxruntime_pybind11_state*")[:1]:
        owners = [wheel for wheel in builds if wheel.owns(core)]
        if len(owners) == 1 and owners[0].name != GPU:
            yield OtherBuild(owners[0], builds)
