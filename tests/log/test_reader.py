import io

import pytest
from support import CONV, CORPUS, diagnose, patterns

from trt_triage.catalog import default_catalog
from trt_triage.log import Chunk, needles_for, read_chunks, read_log
from trt_triage.log.line_filter import EDGE

ROUTINE = "[01/02/2027-09:00:00] [V] [TRT] Tactic: 0x0000000000000001 Time: 0.0123\n"
RESHAPE = (
    "[E] Error[4]: (IShuffleLayer Reshape_0: reshape changes volume. Reshaping [1,6] to [1,4].)\n"
)


CONV_FOUND = diagnose(CONV).diagnoses[0]


def read(text):
    return read_log(
        read_chunks(io.BytesIO(text.encode())), needles_for([]), default_catalog().vocabulary
    )


@pytest.mark.parametrize(
    ("prefix", "severity"),
    [
        ("[E] [TRT] ", "error"),
        ("[01/02/2027-09:44:01] [W] [TRT] ", "warning"),
        ("[01/02/2027-09:44:01] [TRT] [E] 4: ", "error"),
        ("[01/02/2027-09:44:01] [01/02/2027-09:44:01] [F] [TRT] ", "error"),
        ("[TensorRT] INTERNAL ERROR: ", "error"),
        ("[VERBOSE] ModelImporter.cpp:103: ", "verbose"),
        ("WARNING: [TRT]: onnx2trt_utils.cpp:377: ", "warning"),
        ("E0331 05:56:08.209208 11359 logging.cc:43] ", "error"),
        (
            "2027-01-02 11:29:28.409 [W:onnxruntime:Default, log] [2027-01-02 10:29:28   ERROR] ",
            "error",
        ),
        ("ERROR: [Torch-TensorRT] - ", "error"),
        ("12_30_0900[TRT: ERR]", "error"),
        ("> svc-1  | [node-1] [error] ", "error"),
        ("", None),
    ],
)
def test_prefixes_come_off_and_give_the_severity(prefix, severity):
    [message] = read(f"{prefix}the words").messages
    assert (message.text, message.severity) == ("the words", severity)


@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ("CMake Error at CMakeLists.txt:3 (message):", "error"),
        ("[ONNXRuntimeError] : 11 : EP_FAIL : the words", "error"),
        ("ValueError('the words',)", "error"),
        ("E0820 14:11:53.628000 1396 torch/fx/recording.py:280] the words", "error"),
        ("nvcc fatal   : Unknown option '-Wall'", "error"),
        ("12.5 ptxas /tmp/k.ptx, line 9; error   : Unknown symbol 'f'", "error"),
        (r"2>C:\My Code\main.cpp(3,9): error C2065: 'x': undeclared identifier", "error"),
        ("main.obj : error LNK2019: unresolved external symbol f", "error"),
        ('/my code/k.cu(27): error: identifier "f" is undefined', "error"),
        ("main.cpp:(.text+0xa): undefined reference to `f'", "error"),
        ("fatal error: plaid.h: No such file or directory", "error"),
        ("错误 | LNK2019 | 无法解析的外部符号 f", "error"),
        ("Error\tC2065\t'x': undeclared identifier", "error"),
        ("Warning\tC4244\tconversion from 'double' to 'float'", None),
        ("C2050 is the oldest GPU that we have", None),
        ("make[2]: *** [Makefile:9: all] Error 1", "error"),
        ("CMake Warning at CMakeLists.txt:3 (message):", None),
        ("nvcc warning : The 'compute_35' architecture is deprecated", None),
        ("-- Performing Test HAVE_ERROR_CODES - Failed", None),
    ],
)
def test_build_tools_errors_are_errors(line, severity):
    assert read(line).messages[0].severity == severity


def test_an_unknown_prefix_does_not_hide_the_message():
    assert read("myapp ~~ worker 3 [E] [TRT] the words").messages[-1].text == "the words"


@pytest.mark.parametrize(
    ("text", "op", "name", "function"),
    [
        (
            "While parsing node number 3 [Pad]:\nERROR: x.cpp:1 In function importPad:\n[8] no",
            "Pad",
            None,
            "importPad",
        ),
        ("In node 3 (importTopK): UNSUPPORTED_NODE: no", "TopK", None, "importTopK"),
        ("In node -1 (importModel): INVALID_VALUE: no", None, None, "importModel"),
        (
            "In node 3 with name: /a/Det and operator: Det (checkDet): UNSUPPORTED_NODE: false",
            "Det",
            "/a/Det",
            "checkDet",
        ),
        (CONV, "Conv", "/block.1/Conv", "parseGraph"),
        (" ".join(CONV.splitlines()), "Conv", "/block.1/Conv", "parseGraph"),
    ],
    ids=["7", "python-8", "no-node", "python-10", "8", "joined"],
)
def test_each_form_of_the_parsers_report(text, op, name, function):
    report = read(text).reports[0]
    assert (report.op, report.name, report.function) == (op, name, function)


def test_the_node_dump_gives_inputs_and_attributes():
    report = read(CONV).reports[0]
    assert (report.inputs, report.attributes) == (["r", "k"], {"group": 2})


def test_facts():
    env = diagnose(CONV).environment
    assert (env.tensorrt, env.front_end, env.opset) == ("8.5.3", "trtexec", 13)
    assert (env.gpu, env.compute_capability) == ("NVIDIA H100 80GB HBM3", "9.0")
    assert env.shapes == {"x": [(1, 8, 2, 4)] * 3}
    assert "--onnx=convcount.onnx" in env.command


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec", "8.6.1"),
        ("&&&& RUNNING TensorRT.trtexec [TensorRT v101303] [b9] # trtexec", "10.13.3"),
        ("[I] TensorRT version: 8001", "8.0.1"),
        ("**TensorRT Version**: 10.3.0.26", "10.3.0"),
        ("### TensorRT version\n\n10.3", "10.3"),
        ("**TensorRT Version**:\n\n**CUDA Version**: 12.2", None),
        ("[I] TensorRT version: ٣.1.1", None),
        ("This needs TensorRT 8.6 or later", None),
    ],
)
def test_only_a_stated_version_is_reported(text, version):
    assert diagnose(text).environment.tensorrt == version


def test_with_no_banner_a_range_is_inferred_and_labelled():
    env = diagnose("ERROR: onnxOpImporters.cpp:1 In function importPad:\n[8] no").environment
    assert (env.tensorrt, env.inferred) == (None, ">=10")


def test_the_users_version_wins():
    assert diagnose(CONV, trt_version="10.3").environment.tensorrt == "10.3"


@pytest.mark.parametrize("before", [0, 900, 15_000, 40_000])
def test_an_error_anywhere_in_a_long_log_is_found_with_its_line(before):
    log = ROUTINE * before + RESHAPE + ROUTINE * (40_000 - before)
    [diagnosis] = diagnose(log).diagnoses
    assert (diagnosis.pattern, diagnosis.evidence[0].line) == ("reshape-volume", before + 1)


def test_a_report_in_the_middle_of_a_long_log_is_read_whole():
    [diagnosis] = diagnose(ROUTINE * 20_000 + CONV + ROUTINE * 20_000).diagnoses
    assert diagnosis.title == diagnose(CONV).diagnoses[0].title


def test_repeats_are_counted_and_not_kept():
    warning = "[W] [TRT] Your ONNX model has been generated with INT64 weights, while\n"
    assert diagnose((warning + ROUTINE) * 20_000).notes[0].count == 20_000


def test_distinct_errors_are_kept_in_bounded_memory_and_the_end_is_still_read():
    words = ("".join(chr(97 + n // 26**k % 26) for k in range(4)) for n in range(120_000))
    log = read("".join(f"[E] app: {word} went wrong\n" for word in words) + RESHAPE)
    assert log.overflowed
    assert len(log.lines) < 70_000
    assert "reshape changes volume" in log.messages[-1].text


@pytest.mark.parametrize("offset", [0, EDGE - 20, 3 * EDGE, 10 * EDGE])
def test_one_enormous_line(offset):
    line = "x " * (offset // 2) + RESHAPE.strip() + " y" * (5 * EDGE - offset // 2)
    assert patterns(line) == ["reshape-volume"]


def test_a_report_that_straddles_two_chunks_is_read_whole():
    report = "[E] [TRT] ERROR: onnxOpCheckers.cpp:1 In function checkDet:\n[8] false\n"
    routine = (ROUTINE * 3000).encode()
    for cut in range(1, len(report)):
        moved = [routine, routine + report[:cut].encode(), report[cut:].encode() + routine, routine]
        log = read_log(map(Chunk, moved), needles_for([]), default_catalog().vocabulary)
        assert [(m.line, m.text[-9:]) for m in log.messages] == [
            (6001, "checkDet:"),
            (6002, "[8] false"),
        ]


def test_compiled_needles_are_reused_only_where_they_fit():
    needles = needles_for(["first"])
    for stored in (needles.serialize(), b"from another processor"):
        assert needles_for(["first"], (), {needles.key: stored}).scan(b"first") == [(5, "first")]
    other = needles_for(["second"], (), {needles.key: needles.serialize()})
    assert other.scan(b"first second") == [(12, "second")]


def test_long_lines_that_are_equal_by_chance_are_not_taken_for_wrapping():
    lines = ["[E] " + "a" * 90, "[8] false", "[E] " + "b" * 90, "[E] c"]
    assert [message.line for message in read("\n".join(lines)).messages] == [1, 2, 3, 4]


def test_one_line_as_wide_as_a_terminal_does_not_take_in_the_next_message():
    lines = ["[E] " + "a" * 96, "parseModel: Failed to parse"]
    assert [message.line for message in read("\n".join(lines)).messages] == [1, 2]


def test_letters_that_a_console_spaced_out_are_closed_up():
    error = "Error Code 4: Internal Error (the weights are plaid)"
    assert read("log: " + " ".join(error)).messages[0].text == f"log: {error}"
    assert read("mask:" + " 1" * 40).messages[0].text == "mask:" + " 1" * 40


def test_a_traceback_pasted_as_one_line_gives_its_exception():
    log = read(
        '[I] Loading Traceback (most recent call last): File "a.py", line 9, in <module> main()'
        ' File "a.py", line 2, in main load() KeyError: plaid'
    )
    assert [m.text for m in log.messages if m.severity == "error"] == ["KeyError: plaid"]


def test_an_error_that_was_broken_after_its_code_is_one_message():
    [message] = read("[E] Error[2]: \n[a.cpp::f::1] Error Code 2: Internal Error (plaid)").messages
    assert message.text.endswith("(plaid)")


def test_the_status_line_is_found_among_lines_of_the_dump():
    log = read('ERROR: a.cpp:1 In function parseGraph:\ninput: "x"\n[8] the reason\ninput: "w"')
    assert log.messages[log.reports[0].description].text == "[8] the reason"


@pytest.mark.parametrize(
    "line",
    [
        "*** ModuleNotFoundError: No module named 'plaid'",
        "| net | 1 | UNAVAILABLE: Invalid argument: plaid |",
        "LLVM ERROR: plaid",
        "cuda failure in file 'layer.cu' line 51",
        '0 INTERNAL ASSERT FAILED at "ir.cpp":608, please report a bug to PyTorch.',
        "./app: relocation error: ./app: symbol plaid not defined",
    ],
)
def test_other_programs_ways_of_saying_error(line):
    assert [message.severity for message in read(line).messages] == ["error"]


PLACED = "[x.cpp::f::9] Error Code 2: Internal Error (Assertion bound >= 0 failed. )"


@pytest.mark.parametrize(
    "log",
    [
        f"[TRT] [E] 2: Assertion bound >= 0 failed. \n[TRT] [E] 2: {PLACED}",
        f"[E] Error[2]: Assertion bound >= 0 failed. \n[TRT] [E] 2: {PLACED}",
        "[TRT] [E] 2: " + PLACED.replace("] ", "]\n"),
    ],
)
def test_an_error_printed_twice_or_wrapped_after_its_place_is_one_message(log):
    assert [message.text for message in read(log).messages] == [PLACED]


@pytest.mark.parametrize(
    ("prefix", "front_end"),
    [
        ("ERROR: ../nvdsinfer/nvdsinfer_func_utils.cpp:33 [TRT]: ", "DeepStream"),
        ("[error] [trt_net.cpp:28] TRTNet: ", "mmdeploy"),
        ("DefaultLogger ", "TF-TRT"),
    ],
)
def test_a_logger_gives_the_front_end(prefix, front_end):
    assert diagnose(prefix + PLACED).environment.front_end == front_end


def test_a_paste_that_begins_inside_the_node_dump_keeps_the_operator():
    log = CORPUS["layernorm"].text
    [found] = diagnose(log[log.index('op_type: "') :]).diagnoses
    assert found.op == "LayerNormalization"


@pytest.mark.parametrize("before", [0, 20_000])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize("bars", [3, 30_000])
def test_line_numbers_are_those_of_grep(before, newline, bars):
    bar = "\r 50%|##   | 3/9 [00:01<00:02]" * bars
    log = f"{ROUTINE * before}{bar}\n{bar}\r{CONV}{ROUTINE * before}".replace("\n", newline)
    [found] = diagnose(log).diagnoses
    assert (found.title, found.follow_on) == (CONV_FOUND.title, CONV_FOUND.follow_on)
    assert [e.line for e in found.evidence] == [e.line + before + 1 for e in CONV_FOUND.evidence]


def test_a_long_log_with_no_lf_is_all_line_1():
    [found] = diagnose((ROUTINE * 20_000 + CONV + ROUTINE * 20_000).replace("\n", "\r")).diagnoses
    assert (found.title, found.follow_on) == (CONV_FOUND.title, CONV_FOUND.follow_on)
    assert {evidence.line for evidence in found.evidence} == {1}


@pytest.mark.parametrize(
    "line",
    [
        "Loading /home/xavier/m.onnx",
        "Loading /home/Xavier Orin/m.onnx",
        r"Loading C:\Users\Jetson Smith\m.onnx",
        "Loading /data/Jetson/orin/jetson-nano/m.onnx",
        "Loading jetson_nano.onnx",
        "xavier@orin:~$ python build.py",
        "nvidia@jetson-nano:~/tegra$ python build.py",
        "Jan 02 09:44:01 jetson python[42]: Loading",
        "Running on xavier",
        "Hostname: Jetson",
        "Runner name: 'jetson-orin-1'",
        "srun: job 4 on jetson-nano-3",
        "USER=xavier",
        "Thanks, Xavier",
        "Using the Xavier initializer, as an integral part of monitoring",
        "Selected Device: NVIDIA GeForce RTX 3070\nTo be deployed on a Jetson",
    ],
)
def test_a_name_is_not_a_jetson(line):
    assert not diagnose(f"{line}\n{RESHAPE}").environment.jetson


@pytest.mark.parametrize(
    "line",
    [
        "[I] Selected Device: Xavier",
        "[I] Selected Device: Orin",
        "[I] Selected Device: NVIDIA Tegra X1",
        "Ultralytics 8.3.0 Python-3.10.12 torch-2.3.0 CUDA:0 (Orin, 7620MiB)",
        "I use a Jetson Nano.",
        "on my jetson nano, with /home/xavier/m.onnx",
        "JetPack 4.6/5.0",
        "Board: AGX Orin",
        "It fails on Xavier NX",
        "/usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1",
        "Linux box 5.10.120-tegra #1 SMP",
    ],
)
def test_a_jetson_is_one(line):
    assert diagnose(f"{line}\n{RESHAPE}").environment.jetson
