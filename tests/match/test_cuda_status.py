"""A CUDA status means the same, whichever program prints it."""

import re

import pytest
from support import diagnose, patterns

from trt_triage.catalog import default_catalog

CATALOG = default_catalog()
SPELLINGS = [
    "RuntimeError: CUDA error: {text}",
    "RuntimeError: CUDA error code={number} (b'{name}')",
    "RuntimeError: Cuda Runtime Error: {number}",
    "RuntimeError: Cuda Runtime Error: cudaError_t.{name}",
    "[E:onnxruntime:Default, cuda_call.cc:116 CudaCall] CUDA failure {number}: {text} ; GPU=0",
    "CUDA error {number} at src/layer.cu:52",
    "CUDA runtime API error {name} at line 20 in file plugin.cu",
    "Cuda failure: {number}",
    "CUDA failure: {text} in file net.cpp at line 9",
    "cuda failure in file 'layer.cu' line 51:{number}",
    "{name} ({number})@src/detector.cpp#L40",
    "[!] CUDA Error: {number}. To figure out what this means, refer to",
    "CUDA Failure at main.cpp:9 {text}",
    "CUDA Error:\n    Error text: {text}",
    "ERROR: Failed to copy, cuda err_no:{number}, err_str:{name}",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_each_status_gives_its_pattern(spelling):
    for status in CATALOG.kb.cuda_statuses:
        log = spelling.format(**status.model_dump())
        assert patterns(log) == CATALOG.for_cuda_status(status.number) != [], log


def test_search_finds_each_status_by_its_name():
    for status in CATALOG.kb.cuda_statuses:
        found = [entry.id for entry in CATALOG.search(status.name, 3)]
        assert CATALOG.for_cuda_status(status.number)[0] in found, status.name


def test_myelin_prints_statuses_without_naming_cuda():
    log = "Error Code 1: Myelin ([impl.cpp:675: unload_cuda] Error 700 destroying event '0x4e08'.)"
    assert patterns(log) == ["cuda-illegal-memory-access"]


def test_the_text_outranks_a_number_from_before_the_renumbering():
    assert patterns("CUDA error 11 (invalid argument)") == ["cuda-invalid-argument"]


@pytest.mark.parametrize(
    "line",
    [
        "    if (status == cudaErrorNoDevice) return;",
        "[W] CUDA error 2 while probing, will retry",
        "[V] CUDA error: out of memory",
        "CUDA runtime 12.4, invalid argument count is ignored",
        "CUDA error check 2 passed",
    ],
)
def test_lines_that_report_no_failure(line):
    assert diagnose(line).diagnoses == []


def test_a_status_that_the_run_outlived_is_no_failure():
    report = diagnose("[E] CUDA error: out of memory\n[I] Engine built in 3.2 sec.")
    assert (report.outcome, report.diagnoses) == ("succeeded", [])


def test_a_status_is_found_in_the_middle_of_a_long_log():
    filler = "[V] [TRT] Timing a tactic\n" * 10_000
    assert patterns(f"{filler}CUDA failure 35\n{filler}") == ["cuda-driver-too-old"]


def test_a_status_after_its_place_means_the_same():
    """TensorRT-RTX 1.7 prints `Cuda Runtime (In f at x.cpp:1 (cudaError 2: out of memory))`."""
    numbers = {status.text: status.number for status in CATALOG.kb.cuda_statuses}

    def placed(found):
        status = f"(cudaError {numbers[found[1]]}: {found[1]})"
        return f"Cuda Runtime (In f at x.cpp:1 {status})"

    plain = re.compile(rf"Cuda Runtime \(({'|'.join(map(re.escape, numbers))})\)")
    examples = [e for entry in CATALOG.entries() for e in CATALOG.pattern(entry.id).examples]
    logs = list(filter(plain.search, examples))
    assert len(logs) > 10
    assert [log for log in logs if patterns(plain.sub(placed, log)) != patterns(log)] == []
