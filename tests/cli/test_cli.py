import gzip
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
import tomli
from support import COMMAND, CONV, CORPUS, ROOT, cli

from trt_triage import triage

PASSED = CORPUS["passed-no-shapes"].text
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and signals")


def test_a_piped_log_is_diagnosed_and_confirmed():
    run = cli(stdin=CONV)
    assert run.returncode == 1
    assert run.stdout.startswith("error[conv-weight-count]: /block.1/Conv receives 4 channels")
    assert "Reproduced on TensorRT" in run.stdout
    assert "+ x = x.view(n, 8, h, w)" in run.stdout
    assert "\x1b" not in run.stdout


def test_json_has_the_documented_shape_and_equals_the_python_report():
    report = json.loads(cli("--format", "json", stdin=CONV).stdout)
    assert report == json.loads(triage(CONV).model_dump_json())
    assert (report["schema"], report["outcome"]) == (1, "failed")
    [diagnosis] = report["diagnoses"]
    assert {"pattern", "title", "cause", "node", "op", "evidence"} <= diagnosis.keys()
    assert {"status", "engine", "version", "device", "detail"} <= diagnosis["confirmation"].keys()
    assert [fix["verified"] for fix in diagnosis["fixes"]][:2] == [True, False]


def test_without_a_run_nothing_is_verified():
    [diagnosis] = json.loads(cli("--format=json", "--no-confirm", stdin=CONV).stdout)["diagnoses"]
    assert diagnosis["confirmation"]["status"] == "not-run"
    assert not any(fix["verified"] for fix in diagnosis["fixes"])


def test_a_run_that_passed_exits_with_0():
    assert cli(stdin=PASSED).returncode == 0


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (
            onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [])).SerializeToString(),
            "ONNX",
        ),
        (b"ftrt\x00\x00\x00\x00" + bytes(range(256)), "engine"),
        (gzip.compress(CONV.encode())[:12], "damaged"),
        (CONV.encode("utf-16-le"), "UTF-16"),
        (random.Random(0).randbytes(100_000), "binary"),
        (bytes(100_000), "binary"),
        (None, "No such file"),
    ],
    ids=["empty", "blank", "onnx", "engine", "gzip", "utf-16", "random", "zeros", "missing"],
)
def test_what_is_not_a_log_gets_one_line_and_status_2(tmp_path, data, words):
    path = tmp_path / "input"
    if data is not None:
        path.write_bytes(data)
    run = cli(path)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert words in run.stderr


def test_a_bad_version_is_refused():
    run = cli("--trt-version", "latest", stdin=CONV)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_escape_sequences_never_reach_the_terminal(format):
    hostile = CONV.replace("block.1", "b\x1b]0;title\x07\x1b[2J\x9b31m&#27;c\u202e\x08")
    output = cli("--no-confirm", "--format", format, stdin=hostile).stdout
    assert "conv-weight-count" in output
    assert all(character.isprintable() or character == "\n" for character in output)


def test_saved_reproducers_are_valid_and_overwrite_nothing(tmp_path):
    for _ in range(2):
        assert cli("--save-repro", tmp_path, stdin=CONV).returncode == 1
    first, second = sorted(tmp_path.iterdir())
    assert (first.name, second.name) == ("conv-weight-count", "conv-weight-count-2")
    assert "trtexec --onnx=failing.onnx --shapes=x:1x8x4" in (first / "run.sh").read_text()
    statuses = [
        cli("check", first / name, "--shapes=x:1x8x4").returncode
        for name in ("failing.onnx", "fixed.onnx")
    ]
    assert statuses == [1, 0]


@pytest.fixture
def fleet(tmp_path):
    logs = [CONV, PASSED, CONV.replace("block.1", "head"), CORPUS["reshape-volume"].text]
    for number, log in enumerate(logs):
        (tmp_path / f"{number}.log").write_text(log)
    return sorted(tmp_path.iterdir())


def test_many_logs_give_one_summary_by_cause(fleet):
    run = cli("--no-confirm", *fleet)
    assert run.stdout.startswith("4 logs: 3 failed, 1 succeeded; 2 causes\n\n     2  conv-weight")
    assert run.stdout.count("error[") == 2
    assert (
        "| 2 | `conv-weight-count (Conv)` |"
        in cli("--no-confirm", "--format=markdown", *fleet).stdout
    )


def test_many_logs_give_a_line_of_json_each_and_a_bad_one_loses_no_other(fleet):
    run = cli("--no-confirm", "--format=json", fleet[0], "absent.log", *fleet[1:])
    assert [json.loads(line)["source"] for line in run.stdout.splitlines()] == list(map(str, fleet))
    assert run.returncode == 2


def test_many_logs_are_each_confirmed(fleet):
    reports = map(json.loads, cli("--format=json", *fleet, *fleet).stdout.splitlines())
    confirmations = [d["confirmation"] for report in reports for d in report["diagnoses"]]
    assert [c["status"] for c in confirmations] == ["reproduced"] * 6
    assert "/head/Conv" in confirmations[1]["output"]


def test_search_explain_and_list():
    pasted = '[E] [TRT] 3: /x/Conv:kernel weights has count 9 but 3 was expected "AND (NEAR *'
    assert cli("search", pasted).stdout.startswith("conv-weight-count:")
    assert "shape-tensor-rank" in cli("search", "F.pad", "shape", "tensor").stdout
    assert "def pad_reflect" in cli("explain", "shape-tensor-rank").stdout
    assert "reshape-volume" in cli("list").stdout
    wrong = cli("explain", "reshape-volumes")
    assert (wrong.returncode, "reshape-volume" in wrong.stderr) == (2, True)


@posix
def test_a_closed_pipe_and_a_full_disk_give_no_traceback():
    reader, closed = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        for output, expected in ((closed, b""), (full, b"No space left")):
            run = subprocess.run(
                COMMAND, input=CONV.encode(), stdout=output, stderr=subprocess.PIPE
            )
            assert expected in run.stderr
            assert run.stderr.count(b"\n") == bool(expected)
    os.close(closed)


@posix
def test_ctrl_c_while_reading_gives_no_traceback():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # A pipe holds 64 KiB, so this returns only once the command is reading.
        process.stdin.write(b"[I] building\n" * 100_000)
        process.stdin.flush()
        process.send_signal(2)
        process.stdin.close()  # Ctrl-C ends the writer too.
        assert (process.wait(60), process.stderr.read().strip()) == (130, b"")


@posix
def test_a_home_that_cannot_be_written_to():
    run = cli("--no-confirm", stdin=CONV, env={"HOME": "/proc/none", "XDG_CACHE_HOME": ""})
    assert (run.returncode, run.stderr) == (1, "")


@posix
def test_many_first_runs_at_once_leave_one_sound_catalogue(tmp_path):
    def run(_=None):
        done = cli("--no-confirm", stdin=CONV, env={"XDG_CACHE_HOME": str(tmp_path)})
        return done.returncode, done.stderr

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(run, range(6))) == {(1, "")}
    [catalogue] = (tmp_path / "trt-triage").iterdir()
    catalogue.write_bytes(catalogue.read_bytes()[:5000])
    assert run() == (1, "")


def test_a_plain_diagnosis_loads_nothing_heavy():
    cli("list")  # Compiles the catalogue, if it is stale.
    imported = cli("--no-confirm", stdin=CONV, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert not {"onnx", "numpy", "rich", "sqlite_utils", "onnxruntime"} & set(imported)


@pytest.mark.usefixtures("rtx")
@pytest.mark.parametrize(("name", "shown"), [("conv-weight-count", True), ("layernorm", False)])
def test_a_saved_model_is_said_to_show_the_failure_only_if_it_did(tmp_path, name, shown):
    said = cli("--save-repro", tmp_path, stdin=CORPUS[name].text).stderr
    assert ("Wrote" in said, "shows the failure" in said) == (True, shown)


def test_the_version_is_the_projects():
    stated = tomli.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    run = cli("--version")
    assert (run.returncode, run.stdout) == (0, f"trt-triage {stated['version']}\n")
