"""What the runtime patterns work out from a log's numbers, and the snippets that they offer."""

import json

import pytest

from trt_triage import triage

PLAN = b"ftrt" + bytes(20) + bytes([10, 3, 0, 26]) + b"kernels"


def first(log):
    return triage(log, confirm=False).diagnoses[0]


def tag_error(data):
    return (
        "[E] [TRT] Serialization assertion header.magicTag == kEXPECTED_MAGIC_TAG failed."
        "Trying to load an engine created with incompatible serialization version "
        f"({int.from_bytes(data[:4], 'little')} != 1953657958)."
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x08\x08\x12\x07pytorch", "an ONNX model"),
        (b"PK\x03\x04", "a ZIP archive"),
        (b"version https://git-lfs", "a Git LFS pointer"),
        (b"vtrt", "TensorRT-RTX"),
        ((1800).to_bytes(4, "little"), "1800 bytes of metadata"),  # Starts with 8, like ONNX.
        (b"<!DOCTYPE html>", "The file is not an engine"),
    ],
)
def test_the_tag_in_the_message_tells_what_the_file_is(data, words):
    assert words in first(tag_error(data)).title


def test_the_offered_code_cuts_the_metadata_off(tmp_path, monkeypatch):
    metadata = json.dumps({"names": ["cat", "dog"]}).encode()
    exported = len(metadata).to_bytes(4, "little") + metadata + PLAN
    (tmp_path / "model.engine").write_bytes(exported)
    monkeypatch.chdir(tmp_path)
    exec(first(tag_error(exported)).fixes[0].code, {})
    assert (tmp_path / "bare.engine").read_bytes() == PLAN


@pytest.mark.parametrize(
    ("ours", "theirs", "title"),
    [
        (213, 232, "The engine was built by TensorRT 8.5, and 8.4 is loading it"),
        (240, 239, "The engine was built by an older TensorRT than the one loading it"),
        (239, 240, "The engine was built by a newer TensorRT than the one loading it"),
        (0, 43, "The engine was built by another TensorRT than the one loading it"),
    ],
)
def test_format_tags_name_releases_only_where_they_tell_them_apart(ours, theirs, title):
    log = (
        "[E] [TRT] Version tag does not match. "
        f"Note: Current Version: {ours}, Serialized Engine Version: {theirs}"
    )
    assert first(log).title == title


def test_the_new_profile_covers_the_old_range_and_the_refused_shape():
    log = (
        "[E] [TRT] Set dimension [1,3,16,96] for tensor image does not satisfy any optimization "
        "profiles. Valid range for profile 0: [1,3,32,32]..[4,3,64,64]."
    )
    assert first(log).fixes[0].flags == (
        "--minShapes=image:1x3x16x32 --optShapes=image:1x3x16x96 --maxShapes=image:4x3x64x96"
    )


@pytest.mark.parametrize(("loaded", "harmless"), [("8.1.1", True), ("7.6.5", False)])
def test_another_cudnn_is_harmless_within_its_major_version(loaded, harmless):
    log = f"[W] [TRT] TensorRT was linked against cuDNN 8.2.1 but loaded cuDNN {loaded}"
    assert [note.harmless for note in triage(log, confirm=False).notes] == [harmless]


def test_a_stale_engine_that_the_program_rebuilds_is_only_a_note():
    stale = (
        "ERROR: [TRT]: 6: The engine plan file is generated on an incompatible device\n"
        "ERROR: [TRT]: 4: Error Code 4: Internal Error (Engine deserialization failed.)\n"
    )
    rebuilt = "INFO: serialize cuda engine to file: model.engine successfully\n"
    report = triage(stale + rebuilt, confirm=False)
    assert report.outcome == "succeeded"
    assert [note.pattern for note in report.notes] == ["plan-built-for-other-gpu"]
    assert first(rebuilt + stale).pattern == "plan-built-for-other-gpu"
    fault = "ERROR: [TRT]: 1: Error Code 1: Cuda Runtime (an illegal memory access was encountered)"
    assert first(stale + rebuilt + fault).pattern == "cuda-illegal-memory-access"


def set_shape_error(given, wanted):
    return (
        "[TRT] [E] Static dimension mismatch while setting input shape for image. "
        f"Set dimensions are [{given}]. Expected dimensions are [{wanted}]."
    )


@pytest.mark.parametrize(
    ("given", "wanted", "words"),
    [
        ("4,3,64,64", "1,3,64,64", "--maxShapes=image:4x3x64x64"),
        ("1,64,64,3", "1,3,64,64", "transpose(0, 3, 1, 2)"),
        ("1,3,48,64", "1,3,64,64", "[1,3,64,64]"),
        ("2,3,48,64", "-1,3,64,64", "tuple(x.shape)"),
    ],
)
def test_a_fixed_dimension_is_cured_by_the_axis_that_differs(given, wanted, words):
    fix = first(set_shape_error(given, wanted)).fixes[0]
    assert words in fix.code + fix.detail


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("[TRT] [E] 1: Error Code 1: Cuda Runtime (invalid resource handle)", "primary_context"),
        ("[reformat.cu::run::16] Error Code 1: Cuda Runtime (invalid resource handle)", "cudaSet"),
        ("[TRT] [E] 1: Error Code 1: Cuda Runtime (misaligned address)", "get_tensor_shape"),
    ],
)
def test_a_cuda_fault_leads_with_a_cure_in_the_programs_language(log, words):
    fix = first(log).fixes[0]
    assert (fix.kind, words in fix.code) == ("cure", True)


def test_an_illegal_access_outranks_the_cudnn_error_that_it_caused():
    log = (
        "ERROR: 1: [context.cpp::setStream::82] Error Code 1: Cudnn (CUDNN_STATUS_MAPPING_ERROR)\n"
        "CUDA runtime API error cudaErrorIllegalAddress at line 70 in file infer.cpp"
    )
    assert first(log).pattern == "cuda-illegal-memory-access"


def test_a_refused_image_height_widens_the_width_too():
    log = (
        "[TRT] [E] 3: Supplied binding dimension [2,3,480,704] for bindings[0] exceed min ~ max "
        "range at index 2, maximum dimension in profile is 640, minimum dimension in profile is "
        "640, but supplied dimension is 480."
    )
    assert "[2,3,320,320], [2,3,480,704], [2,3,1024,1024]" in first(log).fixes[0].code


@pytest.mark.parametrize(("here", "asked"), [("8.7", False), ("8.6", True)])
def test_a_jetson_is_not_asked_about_its_other_gpus(here, asked):
    found = first(
        "[E] [TRT] The engine plan file is generated on an incompatible device, "
        f"expecting compute {here} got compute 7.5, please rebuild."
    )
    assert any("nvidia-smi" in fix.command for fix in found.fixes) == asked
