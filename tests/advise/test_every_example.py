"""What holds of the first fix for every example in the catalogue, whoever is asking."""

import re

import pytest
from support import diagnose

from trt_triage.catalog import default_catalog
from trt_triage.log.facts import command_flags
from trt_triage.report import FIX_KINDS

CATALOG = default_catalog()
FAILURES = [entry.id for entry in CATALOG.entries() if entry.role in ("cause", "symptom")]
TRTEXEC = (
    "&&&& RUNNING TensorRT.trtexec [TensorRT v100300] # trtexec --onnx=nets/two.onnx --fp16"
    " --minShapes=left:1x3x8x8,right:1x4 --optShapes=left:2x3x8x8,right:2x4"
    " --maxShapes=left:4x3x8x8,right:4x4 --memPoolSize=workspace:4096\n"
)
WINDOWS = "C:\\Users\\me> run.bat\n"
JETSON = "GPU Type: Jetson Orin Nano\n"
WTS = "Loading weights: yolov5s.wts\n"


def answers(id, lead=""):
    """The first diagnosis of each example that still gives this pattern after `lead`."""
    for matcher in CATALOG.pattern(id).match:
        report = diagnose(lead + matcher.examples[0])
        if report.diagnoses and report.diagnoses[0].pattern == id:
            fixes = [fix for fix in report.diagnoses[0].fixes if fix.applies is not False]
            yield report.environment, fixes


@pytest.mark.parametrize("id", FAILURES)
def test_the_fixes_suit_whoever_asks(id):
    assert all(fixes for _, fixes in answers(id))
    product = CATALOG.pattern(id).product
    for environment, fixes in answers(id, TRTEXEC) if product in (None, "trtexec") else ():
        assert [f.kind for f in fixes] == sorted((f.kind for f in fixes), key=FIX_KINDS.index)
        for fix in (fix for fix in fixes if fix.command.startswith("trtexec --onnx")):
            command = fix.command
            unchanged = sorted(command.split()) == sorted(environment.command)
            assert not unchanged or fix.remedy == "rebuild-engine", fix.summary
            flags = command_flags(command.split())
            if flags.get("onnx") == "nets/two.onnx":
                shapes = [value for name, value in flags.items() if name.endswith("hapes")]
                assert all("left:" in each and "right:" in each for each in shapes), command
    if CATALOG.pattern(id).phase[:1] in (["install"], ["start"]) or product:
        return  # These failures belong to one platform or one program.
    for _, fixes in answers(id, WINDOWS):
        assert not re.search(
            r"(?m)^(?:sudo|gdb|ldd|export) ", "".join(f.command for f in fixes[:1])
        )
    for _, fixes in answers(id, JETSON):
        assert not re.search(r'pip install "?tensorrt\b', "".join(f.command for f in fixes[:1]))
    for environment, fixes in answers(id, WTS):
        if environment.onnx is False and CATALOG.pattern(id).phase[:1] != ["parse"]:
            assert not re.search(r"\.onnx|torch\.", "".join(p for f in fixes[:1] for p in f.paste))
