"""A fix is the user's own command or setting, corrected. The lines are written for these tests."""

import shlex

import pytest
from support import diagnose

from trt_triage import triage
from trt_triage.catalog import default_catalog

CATALOG = default_catalog()
WORKSPACE = "[E] Could not find any implementation for node C, try increasing the workspace size"
STALE = "[E] Error Code 1: Serialization (Version tag does not match.)"
STATIC = (
    "[E] Error Code 4: API Usage Error (Dimension mismatch for tensor b and profile 0."
    " At dimension axis 1, profile has min=2, opt=4, max=4 but tensor has 2.)"
)
PATTERN = """format = 1
role = "cause"
title = "t"
cause = "c"
near_misses = ["x"]
no_reproducer = "n"
[[match]]
needle = "stale widget"
examples = ["[E] stale widget"]
"""


def trtexec(arguments, *lines, version=100300):
    return "\n".join([f"&&&& RUNNING TensorRT.trtexec [TensorRT v{version}] # {arguments}", *lines])


def first(log):
    return diagnose(log).diagnoses[0].fixes[0]


@pytest.fixture
def offered(tmp_path, monkeypatch):
    """The fixes of a pattern that has these, for a log that begins so."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def fixes(tables, *logs):
        (tmp_path / "ours").mkdir()
        own = (
            f'[[fix]]\nsummary = "{n}"\nsources = ["run: x"]\n{t}\n' for n, t in enumerate(tables)
        )
        (tmp_path / "ours/widget.toml").write_text(PATTERN + "".join(own))
        reports = [
            diagnose(f"{log}\n[E] stale widget", patterns=[tmp_path / "ours"]) for log in logs
        ]
        return [report.diagnoses[0].fixes for report in reports]

    return fixes


@pytest.mark.parametrize(
    ("start", "paste"),
    [
        (
            trtexec("trtexec --onnx=a.onnx --memPoolSize=workspace:1,dlaSRAM:1 --fp16"),
            "trtexec --onnx=a.onnx --memPoolSize=workspace:4096,dlaSRAM:1 --fp16",
        ),
        (
            trtexec("./trtexec --onnx=a.onnx", version=8201),
            "./trtexec --onnx=a.onnx --workspace=4096",
        ),
        (
            "[TRT] [I] x\nTensorRT version: 10.3",
            "set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 4096 << 20)",
        ),
        ("&&&& RUNNING TensorRT.sample_x [TensorRT v8601] # x", "config->setMemoryPoolLimit("),
        ("NvDsInferContext[UID 1]: x", "workspace-size=4096"),
        ("[W:onnxruntime:Default, a.h:1 log] x", '"trt_max_workspace_size": 4096 << 20'),
        (
            "$ yolo export model=best.pt format=engine\nUltralytics 8.3.0",
            "yolo export model=best.pt format=engine workspace=4",
        ),
        ("Loading weights: a.wts", "config->setMemoryPoolLimit("),
    ],
)
def test_one_remedy_in_each_products_terms(start, paste):
    fix = first(f"{start}\n{WORKSPACE}")
    assert paste in fix.command + fix.code


def test_an_unknown_product_is_shown_trtexec_and_python():
    fixes = diagnose(WORKSPACE, trt_version="10.3").diagnoses[0].fixes
    assert [fix.summary.split(":")[0] for fix in fixes[:2]] == ["trtexec", "Python API"]
    assert (fixes[0].command, fixes[0].flags) == ("", "--memPoolSize=workspace:4096")


def test_a_corrected_profile_has_every_input():
    shapes = "--minShapes=a:1,b:1x2 --optShapes=a:2,b:2x4 --maxShapes=a:4,b:4x4"
    fix = first(trtexec(f"trtexec --onnx=m.onnx {shapes} --fp16", STATIC))
    assert fix.command == f"trtexec --onnx=m.onnx {shapes.replace('x4', 'x2')} --fp16"


def test_flags_for_one_input_keep_the_others_and_an_example_is_not_put_in(offered):
    log = trtexec("trtexec --onnx=m.onnx --shapes=a:1,b:2")
    [fixes] = offered(['flags = "--shapes=b:3"', 'flags = "--shapes=input:3"'], log)
    assert [fix.command for fix in fixes] == ["trtexec --onnx=m.onnx --shapes=a:1,b:3", ""]
    assert [fix.stock is None for fix in fixes] == [True, False]  # The first is not what was run.


def test_build_flags_are_not_put_into_a_command_that_loads(offered):
    [[fix]] = offered(['flags = "--fp16"'], trtexec("trtexec --loadEngine=a.engine"))
    assert (fix.command, fix.flags) == ("", "--fp16")


@pytest.mark.parametrize(
    ("flags", "tool", "built"),
    [("--fp16", "autocast", "fp16"), ("--fp16 --int8", "quantization", "int8")],
)
def test_tensorrt_11_converts_the_model_in_place_of_a_precision_flag(flags, tool, built):
    command = f"trtexec --onnx=m/a.onnx {flags} --inputIOFormats=fp16:chw,int32:chw"
    log = trtexec(command, "[E] Unknown option: --fp16", version=110000)
    convert, build = first(log).command.splitlines()
    assert f"modelopt.onnx.{tool} --onnx_path m/a.onnx --output_path m/a.{built}.onnx" in convert
    assert build == f"trtexec --onnx=m/a.{built}.onnx --inputIOFormats=chw,chw"


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("", r'"C:\My TRT\trtexec.exe" --onnx="C:\my m\a.onnx" --memPoolSize=workspace:4096'),
        (
            "PS C:\\> x\n",
            r"& 'C:\My TRT\trtexec.exe' '--onnx=C:\my m\a.onnx' --memPoolSize=workspace:4096",
        ),
    ],
)
def test_a_command_is_quoted_for_windows(prompt, command):
    log = trtexec(r"C:\My TRT\trtexec.exe --onnx=C:\my m\a.onnx", prompt + WORKSPACE)
    assert first(log).command == command


def test_text_from_a_log_stays_one_word_and_never_becomes_the_program():
    path = "/m/$(touch x); a.engine"
    log = f"{STALE}\nTensorRT EP could not deserialize engine from cache: {path}"
    assert shlex.split(first(log).command) == ["mv", path, f"{path}.old"]
    assert first(trtexec("rm -rf x/trtexec --onnx=a.onnx", WORKSPACE)).command == ""


def test_stock_names_become_the_logs_files(offered):
    tables = [
        'command = "tool model.onnx -o folded.onnx"',
        "code = 'onnx.load(\"model.onnx\")'",
        "command = '''python -c \"load('model.onnx')\"'''",
    ]
    spaced, taken = offered(tables, "Input filename: /m/a b.onnx", "Input filename: folded.onnx")
    assert [fix.command + fix.code for fix in spaced] == [
        "tool '/m/a b.onnx' -o folded.onnx",
        'onnx.load("/m/a b.onnx")',
        "python -c \"load('model.onnx')\"",
    ]
    assert taken[0].command == "tool folded.onnx -o new_folded.onnx"


def test_what_cannot_be_done_in_a_run_is_left_out(offered):
    tables = [
        'before = "y = x.view(4)"\nafter = "y = x.flatten()"',
        'command = "polygraphy inspect model model.onnx"',
        'command = "gdb --args app"',
        'command = "pip install tensorrt"',
        'code = "config.clear_flag(flag)"',
        'language = "cpp"\ncode = "config->clearFlag(flag);"',
        'only = ["jetson"]\ncommand = "tegrastats"',
    ]
    logs = ["", "Loading weights: a.wts", r"C:\app\a.exe", "GPU Type: Orin", "[TRT] [I] x"]
    orders = ["".join(fix.summary for fix in fixes) for fixes in offered(tables, *logs)]
    assert orders == ["012345", "2354", "01345", "012456", "012345"]


def test_the_only_fix_keeps_its_words_where_it_cannot_be_pasted(offered):
    [[fix]] = offered(['command = "gdb --args app"'], r"C:\app\a.exe")
    assert fix.summary
    assert not any(fix.paste)


def test_a_clue_chooses_the_case_and_is_quoted():
    error = CATALOG.pattern("reshape-volume").examples[0]
    warning = (
        "[W] Dynamic dimensions required for input: {}, but no shapes were provided."
        " Automatically overriding shape to: {}"
    )
    made_up = [warning.format("image", "1x3x1x1"), warning.format("ids", "1x1")]
    [plain], [found] = (diagnose("\n".join([*lines, error])).diagnoses for lines in ([], made_up))
    assert ("innocent" in plain.cause, "innocent" in found.cause) == (False, True)
    assert "Automatically overriding" in found.evidence[1].text
    assert found.fixes[0].flags == "--shapes=image:1x3x256x256,ids:1x256"


def test_only_the_way_that_was_run_is_verified(rtx):
    def verified(start):
        return [f.verified for f in triage(f"{start}\n{WORKSPACE}").diagnoses[0].fixes][:1]

    assert verified(trtexec("trtexec --onnx=mine.onnx --memPoolSize=workspace:1")) == [True]
    assert verified(trtexec("trtexec --onnx=mine.onnx", version=8201)) == [False]
    assert verified("[W:onnxruntime:Default, a.h:1 log] x") == [False]


def test_a_proved_command_stays_verified_with_the_users_file(rtx):
    log = f"Input filename: mine.onnx\n{CATALOG.pattern('conv-kernel-shape-dynamic').examples[0]}"
    [fix] = [fix for fix in triage(log).diagnoses[0].fixes if fix.verified]
    assert fix.command.startswith("polygraphy surgeon sanitize mine.onnx --override")
