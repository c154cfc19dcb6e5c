"""What the environment and usage patterns say, beyond matching their own examples."""

import pytest

from trt_triage import triage


def diagnose(log):
    return triage(log, confirm=False).diagnoses[0]


def trtexec(version, flags, error):
    banner = f"TensorRT.trtexec [TensorRT v{version}] # trtexec {flags}"
    return f"&&&& RUNNING {banner}\n[E] {error}\n&&&& FAILED {banner}"


@pytest.mark.parametrize("ending", ["Segmentation fault (core dumped)", "Killed"])
def test_a_crash_is_the_diagnosis_only_when_no_error_precedes_it(ending):
    assert diagnose(f"Building the engine\n{ending}").pattern.startswith("process-")
    after_error = diagnose(f"ERROR: the camera is gone\n{ending}")
    assert after_error.pattern is None
    assert "camera" in after_error.evidence[0].text


def test_a_removed_flag_gives_the_whole_corrected_command():
    flags = "--onnx=m.onnx --workspace=4096 --explicitBatch --fp16"
    fix = diagnose(trtexec(100300, flags, "Unknown option: --workspace 4096")).fixes[0]
    assert fix.command == "trtexec --onnx=m.onnx --memPoolSize=workspace:4096 --fp16"


def test_the_corrected_command_keeps_log_text_inert():
    log = trtexec(100300, "--onnx=$(reboot) --buildOnly", "Unknown option: --buildOnly")
    assert diagnose(log).fixes[0].command == "trtexec --onnx='$(reboot)' --skipInference"


def test_dropping_fp16_comes_after_converting_the_model():
    fixes = diagnose(trtexec(110000, "--onnx=m.onnx --fp16", "Unknown option: --fp16")).fixes
    convert, build = fixes[0].command.splitlines()
    assert ("autocast" in convert, build) == (True, "trtexec --onnx=m.fp16.onnx")


@pytest.mark.parametrize(
    ("attribute", "title"),
    [
        ("num_bindings", "ICudaEngine.num_bindings was removed in TensorRT 10.0"),
        ("num_io_tensors", "ICudaEngine.num_io_tensors needs TensorRT 8.5 or later"),
        ("infer", "This TensorRT has no infer in ICudaEngine"),
    ],
)
def test_a_missing_attribute_is_dated(attribute, title):
    log = f"AttributeError: 'tensorrt.tensorrt.ICudaEngine' object has no attribute '{attribute}'"
    assert diagnose(log).title == title
