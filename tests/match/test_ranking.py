from itertools import permutations

import pytest
from support import CONV, CORPUS, diagnose, patterns

from trt_triage.catalog import default_catalog

RUNNING = "&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=m.onnx\n"
PASSED, FAILED = (RUNNING.replace("RUNNING", verdict) for verdict in ("PASSED", "FAILED"))
RESHAPE = (
    "[E] Error[4]: (IShuffleLayer Reshape_0: reshape changes volume. Reshaping [1,6] to [1,4].)\n"
)
SCALES = """While parsing node number 5 [Upsample]:
ERROR: builtin_op_importers.cpp:3395 In function importUpsample:
[8] Assertion failed: scales_input.is_weights()
"""
# Written for these tests: TensorRT has no such message.
UNKNOWN = "[E] [TRT] 4: [a.cpp::f::1] Error Code 4: Internal Error (the kernel weights are plaid)\n"
CLOSING = "[E] Engine could not be created from network\n[E] Building engine failed\n"


def test_follow_on_errors_fold_under_the_cause_and_harmless_warnings_are_named():
    report = diagnose(CONV)
    [diagnosis] = report.diagnoses
    assert "kernel weights has count" in diagnosis.evidence[0].text
    assert diagnosis.follow_on > 5
    assert [(note.pattern, note.harmless) for note in report.notes] == [("int64-weights", True)]


def test_two_independent_failures_give_two_diagnoses_in_order():
    assert patterns(RESHAPE + SCALES) == ["reshape-volume", "resize-scales-not-constant"]
    assert patterns(SCALES + RESHAPE) == ["resize-scales-not-constant", "reshape-volume"]


def test_a_failure_does_not_borrow_the_node_of_the_next():
    assert [d.op for d in diagnose(RESHAPE + SCALES).diagnoses] == ["Reshape", "Upsample"]


def test_an_earlier_error_that_a_pattern_explains_is_quoted_after_its_own():
    library = "libnvinfer.so.10: cannot open shared object file"
    [diagnosis] = diagnose(
        f"[E] {library}\n[W] Failed to create TensorrtExecutionProvider."
    ).diagnoses
    assert diagnosis.pattern == "ort-provider-not-loaded"
    assert [quote.line for quote in diagnosis.evidence] == [2, 1]


def test_repeats_merge():
    [diagnosis] = diagnose(RESHAPE + RESHAPE.replace("Reshape_0", "Reshape_9")).diagnoses
    assert (diagnosis.node, diagnosis.repeats) == ("Reshape_0", 2)


@pytest.mark.parametrize("error", [RESHAPE, UNKNOWN])
@pytest.mark.parametrize("times", [2, 5, 500])
def test_copies_of_the_root_error_are_repeats_and_not_follow_on_errors(error, times):
    [diagnosis] = diagnose(error * times + CLOSING).diagnoses
    assert (diagnosis.repeats, diagnosis.follow_on) == (times, 2)


def test_an_unknown_error_is_shown_with_no_pattern_and_no_cure():
    [diagnosis] = diagnose(RUNNING + UNKNOWN + CLOSING + FAILED).diagnoses
    assert diagnosis.pattern is None
    assert "plaid" in diagnosis.evidence[0].text
    assert "cure" not in [fix.kind for fix in diagnosis.fixes]


def test_a_symptom_never_hides_an_unknown_error_before_it():
    symptom = "[5] Assertion failed: tensors.count(input_name)\n"
    assert patterns(symptom) == ["node-input-missing"]
    assert patterns(UNKNOWN + symptom) == [None]


def test_a_failed_log_with_no_errors_asks_for_stderr():
    [diagnosis] = diagnose(RUNNING + FAILED).diagnoses
    assert diagnosis.pattern is None
    assert diagnosis.fixes[0].command == "trtexec --onnx=m.onnx 2>&1 | trt-triage"


def test_a_failed_log_that_has_stderr_is_not_told_to_add_it():
    warning = "[W] [TRT] Your ONNX model has been generated with INT64 weights\n"
    [diagnosis] = diagnose(RUNNING + warning + FAILED).diagnoses
    assert "add 2>&1" not in diagnosis.cause


def test_stderr_that_was_saved_after_stdout_still_belongs_to_its_run():
    assert patterns(RUNNING + FAILED + RESHAPE + CLOSING) == ["reshape-volume"]
    assert patterns(UNKNOWN + RUNNING + FAILED) == [None]


def test_errors_in_a_run_that_passed_are_notes():
    report = diagnose(RUNNING + UNKNOWN + PASSED)
    assert (report.outcome, report.diagnoses) == ("succeeded", [])
    assert [note.harmless for note in report.notes] == [False]


def test_a_later_run_that_passed_does_not_hide_one_that_failed():
    report = diagnose(RUNNING + PASSED + CONV + RUNNING + PASSED)
    assert [d.pattern for d in report.diagnoses] == ["conv-weight-count"]
    assert report.environment.tensorrt == "8.5.3"


def test_a_programs_own_word_of_success_does_not_outweigh_tensorrts_error():
    assert diagnose(UNKNOWN + "Engine built successfully!\n").outcome == "failed"


def test_a_log_that_shows_no_outcome_is_inconclusive():
    assert diagnose("[TRT] [I] Local timing cache in use.").outcome == "inconclusive"


def test_a_useless_engine_from_a_run_that_passed_is_reported():
    report = diagnose(CORPUS["passed-no-shapes"].text)
    assert report.outcome == "succeeded"
    assert (report.notes[0].pattern, report.notes[0].harmless) == ("shapes-overridden", False)


def test_fixes_are_ordered_and_marked_for_the_version():
    def fixes(**options):
        return [(f.versions, f.applies) for f in diagnose(SCALES, **options).diagnoses[0].fixes]

    assert fixes(trt_version="7.0")[-1] == (">=7.1", False)
    assert (">=7.1", True) in fixes(trt_version="7.2")
    assert {applies for _, applies in fixes()} == {None}


def test_an_upgrade_names_the_jetpack_and_is_never_first():
    fixes = diagnose("GPU Type: Jetson Nano\n" + SCALES, trt_version="7.2").diagnoses[0].fixes
    assert fixes[-1].upgrade == "8.4"
    assert "JetPack 5.0.2 or later, which Nano, TX1 and TX2 cannot run" in fixes[-1].detail


@pytest.mark.parametrize(
    ("operator", "wanted"), [("Einsum", ">=8.5,<9"), ("DeformConv", ">=10.1,<11")]
)
def test_an_upgrade_stops_at_the_nearest_major_version_that_has_wheels(operator, wanted):
    log = f"import tensorrt as trt\n[8] No importer registered for op: {operator}"
    [diagnosis] = diagnose(log, trt_version="7.2").diagnoses
    [upgrade] = [fix for fix in diagnosis.fixes if fix.upgrade]
    assert upgrade.command == f'pip install "tensorrt{wanted}"'


def test_the_source_line_in_a_torchscript_name_is_not_a_node():
    layer = "%x.8 : Tensor = aten::_convolution(%a) # /src/conv.py:790:0"
    [diagnosis] = diagnose(f"[E] {layer}: kernel weights has count 8 but 16 was expected").diagnoses
    assert (diagnosis.pattern, diagnosis.node) == ("conv-weight-count", None)


def test_a_layer_that_paddle_named_keeps_its_whole_name():
    layer = "conv2d (Output: tmp_7)"
    [diagnosis] = diagnose(f"[E] {layer}: kernel weights has count 8 but 16 was expected").diagnoses
    assert diagnosis.node == layer


def test_a_release_newer_than_the_knowledge_base_is_said_to_be():
    assert "newer than the knowledge base" in diagnose(RESHAPE, trt_version="99.0").notes[0].title


def test_a_whole_issue_thread_is_input():
    thread = f"""## Description
My build fails with an error, and I cannot see why.

```python
print("ERROR: Failed to parse the ONNX file.")
```

## Environment
**TensorRT Version**: 8.6.1.6
**NVIDIA GPU**: RTX 3070

```
{RESHAPE}```

> {RESHAPE}
Same error here.
"""
    report = diagnose(thread)
    assert [d.pattern for d in report.diagnoses] == ["reshape-volume"]
    assert (report.environment.tensorrt, report.environment.gpu) == ("8.6.1", "RTX 3070")


TRACEBACK = 'Traceback (most recent call last):\n  File "run.py", line 3, in main\n    step()\n'


@pytest.mark.parametrize(
    ("log", "root"),
    [
        (TRACEBACK + "torch._dynamo.exc.Unsupported: plaid\n", "plaid"),
        (TRACEBACK + "StopIteration\n", "StopIteration"),
        (TRACEBACK + '  File "net.py", line 8, in step\n    go()\n', "net.py"),
        ("got prompt\n!!! Exception during processing !!! plaid\n" + TRACEBACK, "plaid"),
        ("Error occurred when executing Sampler:\n\nplaid\n", "plaid"),
        ("- **Node ID:** 3\n- **Exception Message:** plaid\n", "plaid"),
        ("****** EP Error ******\nEP Error plaid when using []\n", "plaid"),
        ("Loading\nUnhandled exception caught in plaid.h\n", "plaid"),
        ("Starting\nOpen the plaid file failed: a.bin\n", "plaid"),
        (
            "ERROR | An error has been caught in function 'f':\n"
            + TRACEBACK
            + "  └ 1\n" * 4
            + "Oops: plaid",
            "plaid",
        ),
        (
            "Error occurred when executing Loader:\nCould not deserialize engine.",
            "deserialize",
        ),
        ("Error in infer: plaid\n", "plaid"),
        ("CUDA error 12345 at plaid.cpp:3\n", "plaid"),
        ("build.sh: line 3: plaid: command not found\n", "plaid"),
        (
            "ERROR:root:!!! Exception during processing !!!\nERROR:root:"
            + TRACEBACK
            + "Oops: plaid",
            "plaid",
        ),
    ],
)
def test_a_program_that_plainly_failed_gets_its_root_error(log, root):
    [diagnosis] = diagnose(log).diagnoses
    assert diagnosis.pattern is None
    assert any(root in line.text for line in diagnosis.evidence)


@pytest.mark.parametrize(
    "log",
    [
        "I get no Unhandled exception and no EP Error now.\nNote: it works\n",
        "Failed to find a cache\nBuilding anew\n",
        'File "run.py", line 3, in main\nTime: 2.9s\n',
        TRACEBACK + "pkg.Missing: optional\n[I] Engine built in 3.2 sec.\n",
    ],
)
def test_prose_and_survived_exceptions_raise_no_alarm(log):
    assert not diagnose(log).diagnoses


@pytest.mark.parametrize(("size", "outcome"), [("0", "failed"), ("0.02", "succeeded")])
def test_an_empty_engine_is_not_a_finished_build(size, outcome):
    end = f"[I] Created engine with size: {size} MiB\n[I] Engine built in 9.1 sec.\n"
    assert diagnose(UNKNOWN + end).outcome == outcome


def test_a_rebuild_that_fails_outranks_the_stale_engine_that_started_it():
    stale = "ERROR: [TRT]: 1: Serialization assertion failed.Magic tag does not match\n"
    rebuild = "INFO: Trying to create engine from model files\n"
    assert patterns(stale + rebuild) == ["plan-not-recognized"]
    assert patterns(stale + rebuild + RESHAPE) == ["reshape-volume"]


@pytest.mark.parametrize(("level", "outcome"), [("W", "succeeded"), ("E", "failed")])
def test_a_cause_that_was_only_a_warning_is_a_note_once_the_engine_is_built(level, outcome):
    cause = "/a/Conv:kernel weights has count 144 but 72 was expected"
    report = diagnose(f"[TRT] [{level}] {cause}\n[TRT] [I] Engine generation completed in 3 s.")
    assert report.outcome == outcome
    assert [found.pattern for found in (*report.diagnoses, *report.notes)] == ["conv-weight-count"]


def test_two_errors_of_one_kind_do_not_mix_their_values():
    pattern = default_catalog().pattern("shape-outside-profile")
    alone = {example: diagnose(example).diagnoses[0].title for example in pattern.examples}
    for first, second in permutations(alone, 2):
        [found] = diagnose(f"{first}\n{second}").diagnoses
        assert found.title in (alone[first], alone[second])


def test_a_guard_sees_a_prefix():
    error = "ValueError: but Transformers does not recognize this architecture."
    assert patterns(error) == [None]
    assert patterns(f"[TRT-LLM] [I] Loading\n{error}") == ["trtllm-transformers-too-old"]


def test_a_front_end_with_no_onnx_file_is_not_asked_for_one():
    [unknown] = diagnose("[TRT-LLM] [I] Building\n" + UNKNOWN).diagnoses
    assert "the model, the command and TensorRT-LLM's version" in unknown.missing
    assert "onnx" not in " ".join(unknown.missing)


WARNED = "[W] [TRT] /a/Conv:kernel weights has count 144 but 72 was expected\n"


@pytest.mark.parametrize(
    "error", [UNKNOWN, RESHAPE, SCALES, UNKNOWN.replace("the kernel", "/a/Conv_1: the kernel")]
)
def test_a_warning_is_not_the_root_when_an_unrelated_error_follows(error):
    report, alone = diagnose(WARNED + error + CLOSING), diagnose(error + CLOSING)
    assert [d.title for d in report.diagnoses] == [d.title for d in alone.diagnoses]
    assert report.diagnoses[0].evidence[0].text == alone.diagnoses[0].evidence[0].text
    assert [note.pattern for note in report.notes] == ["conv-weight-count"]


@pytest.mark.parametrize(
    "error", [WARNED.replace("[W]", "[E]"), UNKNOWN.replace("the kernel", "/a/Conv: the kernel")]
)
def test_a_warning_that_the_next_error_bears_out_is_the_root_and_the_error_is_shown(error):
    [found] = diagnose(WARNED + error + CLOSING).diagnoses
    assert (found.pattern, [e.line for e in found.evidence]) == ("conv-weight-count", [1, 2])


def test_a_warning_is_the_root_when_only_closing_lines_follow():
    assert patterns(WARNED + CLOSING) == ["conv-weight-count"]


def test_myelins_error_names_its_node_past_a_warning_about_another():
    report = diagnose(CORPUS["myelin-resize-after-warning"].text)
    assert [(d.node, d.op) for d in report.diagnoses] == [
        ("/encoder/N.1/upsample/Resize", "Resize")
    ]


def test_of_errors_that_come_together_the_one_that_states_a_cause_leads():
    vague = "[E] [TRT] Error Code 9: Gremlins (in the works)\n"
    cause = "[E] [TRT] Conv_3: kernel weights has count 144 but 72 was expected\n"

    def order(log):
        return [diagnosis.pattern for diagnosis in diagnose(log).diagnoses]

    assert order(vague + cause) == ["conv-weight-count", None]
    assert order(vague + "[E] Engine creation failed\n" + cause) == [None, "conv-weight-count"]


def test_a_failed_clean_up_before_a_success_is_a_note():
    error = (
        "[E] [TRT] 1: [defaultAllocator.cpp::deallocate::64] Error Code 1: Cuda Runtime"
        " (initialization error)\n"
    )
    report = diagnose(error + "The engine was built successfully\n")
    assert (report.outcome, len(report.notes)) == ("succeeded", 1)
    assert diagnose(error).outcome == "failed"


def test_a_node_that_tf2onnx_named_has_no_pytorch_source():
    error = "[E] [TRT] {}: kernel weights has count 144 but 72 was expected"
    assert diagnose(error.format("Conv__31")).environment.pytorch is False
    assert diagnose(error.format("Conv_31")).environment.pytorch is None


@pytest.mark.parametrize(
    ("name", "tensorflow"),
    [("net/Conv2D__49:0", True), ("p2o.Reshape.3", False), ("/Reshape", False)],
)
def test_a_tensors_name_tells_whose_exporter_to_call(name, tensorflow):
    report = diagnose(
        f'ERROR: ModelImporter.cpp:773: While parsing node number 2 [Reshape -> "{name}"]:\n'
        "ERROR: ModelImporter.cpp:779: ERROR: ModelImporter.cpp:163 In function parseGraph:\n"
        "[6] Invalid Node - n\nAttribute not found: allowzero\n"
    )
    fixes = report.diagnoses[0].fixes
    assert ("tf2onnx" in fixes[0].command) == tensorflow
    assert [fix.upgrade for fix in fixes if fix.upgrade] == ["8.5"]
