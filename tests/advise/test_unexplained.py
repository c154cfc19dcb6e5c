import pytest

from trt_triage import triage
from trt_triage.catalog import default_catalog

TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line 3, in <module>\n    go()\n{}\n'
TIMING = "[V] [TRT] --------------- Timing Runner: {} (CaskConvolution[0x80000009])\n"
TACTIC = "[V] [TRT] Tactic: 0x0000000000000003 Time: 0.01\n"
CASES = {
    "stopped-in-compiler": (TIMING.format("{ForeignNode[a...b]}"), "compiles {ForeignNode[a...b]}"),
    "stopped": (TIMING.format("first") + TIMING.format("second") + TACTIC, "works on second"),
    "named-log": (
        "RuntimeError: trtexec execution fails, log has been written to /tmp/trtexec_1.log",
        "another log, trtexec_1.log",
    ),
    "parser": (
        'While parsing node number 3 [Gelu -> "y"]:\nERROR: ops.cpp:9 In function importGelu:\n'
        '[8] Assertion failed: flavour < 3 && "Only plain flavours will do."',
        "Its own words: Only plain flavours will do.",
    ),
    "refused-call": (
        "[E] [TRT] IFoo::setBar: Error Code 3: API Usage Error (Parameter check failed, "
        "condition: bar < kMAX_BARS. )",
        "requires `bar < kMAX_BARS`",
    ),
    "tensorrt": (
        TIMING.format("conv7") + "[E] [TRT] Error Code 9: Gremlins (in the works)",
        "TensorRT failed at conv7",
    ),
    "missing-path": (
        TRACEBACK.format("app.py", "FileNotFoundError: [Errno 2] No such file or directory: 'a/b'"),
        "looked for b,",
    ),
    "missing-module": (
        TRACEBACK.format("app.py", "ModuleNotFoundError: No module named 'yaml'"),
        "no module yaml",
    ),
    "exception": (
        TRACEBACK.format("/v/site-packages/pandas/io.py", "KeyError: 'rows'"),
        "pandas raised KeyError",
    ),
    "other": ("[ERROR] the camera is asleep", "No known pattern"),
}


def answer(log):
    report = triage(log, confirm=False)
    return report.diagnoses[0] if report.diagnoses else report.notes[0]


def test_each_case_has_a_test():
    assert [case["id"] for case in default_catalog().kb_data("unexplained")["case"]] == list(CASES)


@pytest.mark.parametrize(("log", "words"), CASES.values(), ids=CASES)
def test_an_unexplained_log_gets_what_is_known_of_it(log, words):
    said = answer(log)
    assert said.pattern is None
    assert words in f"{said.title} {getattr(said, 'cause', '')}"


def test_an_error_with_no_sign_of_tensorrt_gets_no_advice_about_it():
    assert answer(CASES["exception"][0]).fixes == []
    crash = answer("Segmentation fault (core dumped)")
    assert [fix.remedy for fix in crash.fixes] == ["get-backtrace"]


def test_a_crash_names_the_last_layer_and_not_an_earlier_one():
    layers = "".join(TIMING.format(f"conv{n}") + TACTIC * 20 for n in range(400))
    crash = answer(layers + "Segmentation fault (core dumped)\n")
    assert crash.title == "The process crashed while building an engine at conv399"


@pytest.mark.parametrize("after", ["[I] [TRT] Detected 1 inputs\n", TACTIC * 5000])
def test_a_layer_that_the_run_has_left_behind_is_not_named(after):
    crash = TIMING.format("conv1") + after + "Segmentation fault (core dumped)\n"
    assert triage(crash, confirm=False).environment.last_layer is None


def test_a_line_that_brings_in_a_traceback_yields_to_its_exception():
    log = "[ERROR] Something went wrong.\n" + CASES["exception"][0]
    assert answer(log).evidence[0].text == "KeyError: 'rows'"


def test_the_last_exception_of_a_chain_is_quoted_too():
    chain = "\nDuring handling of the above exception, another exception occurred:\n\n"
    log = CASES["exception"][0] + chain + TRACEBACK.format("app.py", "ValueError: no table")
    assert [e.text for e in answer(log).evidence] == ["KeyError: 'rows'", "ValueError: no table"]
