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


@pytest.mark.parametrize(
    "log",
    [
        "terminate called after throwing an instance of 'std::bad_alloc'",
        "double free or corruption (out)",
        "ImportError: libcudart.so.11.0: cannot open shared object file: No such file or directory",
        "ImportError: libcudnn.so.8: cannot open shared object file: No such file or directory",
        "ModuleNotFoundError: No module named 'onnxsim'",
        *(
            f"RuntimeError: CUDA error: {status}"
            for status in (
                "an illegal memory access was encountered",
                "an illegal instruction was encountered",
                "misaligned address",
                "invalid argument",
                "invalid resource handle",
                "invalid configuration argument",
                "initialization error",
                "out of memory",
                "no CUDA-capable device is detected",
                "no kernel image is available for execution on the device",
            )
        ),
    ],
)
def test_a_log_with_no_sign_of_tensorrt_gets_no_advice_about_engines(log):
    found = diagnose(log)
    said = [found.title, found.cause, *(f"{x.summary} {x.detail} {x.paste}" for x in found.fixes)]
    assert "engine" not in " ".join(said)


@pytest.mark.parametrize(
    ("library", "needs"),
    [
        ("libnvinfer.so.8", "TensorRT 8"),
        ("libcublas.so.11", "CUDA 11"),
        ("libcudnn.so.8", "cuDNN 8"),
        ("nvinfer_10.dll", "TensorRT 10"),
        ("cudart64_110.dll", "CUDA 11"),
        ("cudnn64_8.dll", "cuDNN 8"),
        ("libcufft.so.10", "missing"),  # CUDA 10 and 11 both have it.
    ],
)
def test_a_librarys_name_gives_the_release_that_is_needed(library, needs):
    log = (
        f"FileNotFoundError: Could not find: {library}. Is it on your PATH?"
        if library.endswith(".dll")
        else f"ImportError: {library}: cannot open shared object file: No such file or directory"
    )
    assert diagnose(log).title.endswith(needs)


@pytest.mark.parametrize(
    ("owner", "name", "new"),
    [
        ("IPoolingLayer", "padding", "layer.padding_nd"),
        ("Builder", "int8_mode", "BuilderFlag.INT8"),
        ("IPoolingLayer", "setStride", "setStrideNd("),
        ("IExecutionContext", "enqueueV3", "enqueueV2("),
        ("ITensor", "setType", "addCast("),
    ],
)
def test_a_removed_call_gets_its_own_migration(owner, name, new):
    log = (
        f"AttributeError: 'tensorrt.tensorrt.{owner}' object has no attribute '{name}'"
        if name.islower()
        else f"net.cpp:7:9: error: 'class nvinfer1::{owner}' has no member named '{name}'"
    )
    fix = diagnose(log).fixes[0]
    assert (name in fix.before, new in fix.after) == (True, True)


@pytest.mark.parametrize(
    ("owner", "name", "own", "following"),
    [
        ("ICudaEngine", "binding_is_input", "get_tensor_mode", "execute_async_v3"),
        ("IExecutionContext", "set_binding_shape", "set_input_shape", "execute_async_v3"),
        ("IBuilderConfig", "max_workspace_size", "set_memory_pool_limit", "build_serialized"),
        ("Builder", "fp16_mode", "BuilderFlag.FP16", "build_serialized"),
    ],
)
def test_a_removed_call_comes_with_those_that_would_fail_next(owner, name, own, following):
    log = f"AttributeError: 'tensorrt.tensorrt.{owner}' object has no attribute '{name}'"
    fix = diagnose(log).fixes[0]
    assert (name in fix.before, own in fix.after, following in fix.after) == (True, True, True)


@pytest.mark.parametrize(
    ("library", "toolkit"),
    [
        ("libcublas.so.11", "11-8"),
        ("libcudart.so.11.0", "11-8"),
        ("libcudart.so.10.1", "10-1"),
        ("libnvrtc.so.11.1", "11-1"),
    ],
)
def test_a_missing_cuda_library_names_the_package_that_has_it(library, toolkit):
    log = f"ImportError: {library}: cannot open shared object file: No such file or directory"
    assert f"cuda-libraries-{toolkit}`" in diagnose(log).fixes[0].detail


def test_cublas_numbers_under_cudnns_name_are_called_cublas():
    found = diagnose(
        "[E] [TRT] Myelin (Compiled against cuDNN 11.5.1.0 but running against cuDNN 11.3.0.0.)"
    )
    assert "cuBLAS 11.5.1.0" in found.title
    assert "nvidia-cublas-cu11" in found.fixes[0].command
