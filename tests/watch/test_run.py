"""trt-triage run, as a user starts it."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from engine_helpers import conv, linux_only, running, wait_for

pytestmark = linux_only

RUN = [sys.executable, "-c", "from trt_triage.cli import main; main()", "run"]
BUILD = """
import sys, tensorrt_rtx_bindings as trt
logger = trt.Logger()
builder = trt.Builder(logger)
network, config = builder.create_network(0), builder.create_builder_config()
parser = trt.OnnxParser(network, logger)
parser.parse(sys.stdin.buffer.read())
profile = builder.create_optimization_profile()
profile.set_shape("x", *[(1, 8, 1, 8)] * 3)
config.add_optimization_profile(profile)
sys.exit(0 if builder.build_serialized_network(network, config) else 3)
"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=b""):
    return subprocess.run([*RUN, *arguments], input=stdin, capture_output=True)


def report(shell):
    result = run("--format", "json", "--no-confirm", "--log", "log", "--", "sh", "-c", shell)
    return result.returncode, json.loads(result.stdout)


def test_a_real_failure_is_kept_diagnosed_and_its_status_passed_on(tmp_path):
    result = run("--format", "json", "--", sys.executable, "-c", BUILD, stdin=conv(8))
    (log,) = tmp_path.glob("trt-triage-*.log")
    assert result.returncode == 3
    assert log.name in result.stderr.decode()
    assert "weights has count" in log.read_text()
    assert json.loads(result.stdout)["diagnoses"][0]["pattern"] == "conv-weight-count"


@pytest.mark.parametrize(
    ("shell", "status", "log"),
    [
        (
            "echo out; printf err >&2; ulimit -c 0; kill -SEGV $$",
            139,
            "out\nerr\nSegmentation fault\n",
        ),
        ("kill -KILL $$", 137, "Killed\n"),
        ("exit 137", 137, "Killed\n"),
        ("echo Killed; exit 137", 137, "Killed\n"),
        ("echo a > /dev/stderr; echo b > /dev/stderr; exit 4", 4, "a\nb\n"),
        ("exit 5", 5, ""),
    ],
)
def test_a_bad_end_is_a_failure_whatever_was_printed(tmp_path, shell, status, log):
    returned, found = report(shell)
    assert (returned, found["outcome"]) == (status, "failed")
    assert found["diagnoses"]
    assert (tmp_path / "log").read_text() == log


def test_an_unexplained_failure_shows_the_last_line():
    _, found = report("echo one; echo two; echo; exit 1")
    assert found["diagnoses"][0]["evidence"] == [{"line": 2, "text": "two"}]
    assert b"exit status 1" in run("false").stdout


def test_a_quiet_success_is_a_success():
    status, found = report("true")
    assert (status, found["outcome"], found["diagnoses"]) == (0, "succeeded", [])


def test_the_commands_own_options_are_left_to_it(tmp_path):
    assert run("--log", "log", "echo", "--format", "json").returncode == 0
    assert (tmp_path / "log").read_text() == "--format json\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--log", "mine", "--", "touch", "ran"],
        ["--trt-version", "x", "--", "touch", "ran"],
        ["--", "no-such-command"],
    ],
)
def test_bad_usage_runs_nothing_and_loses_nothing(tmp_path, arguments):
    (tmp_path / "mine").write_text("mine")
    result = run(*arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine": "mine"}


def test_progress_shows_the_latest_line_without_its_escapes():
    shell = r"printf 'one\n\033[31mtwo\n'; read _"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*RUN, "--", "sh", "-c", shell], **pipes) as process:
        line = next(line for line in process.stderr if b"2 lines" in line)
        process.communicate(b"\n")
    assert line.endswith(b"] two\n")


def test_a_daemon_that_keeps_the_output_open_does_not_hold_up_the_report(tmp_path):
    status, _ = report("sleep 60 & echo $! > daemon")
    daemon = psutil.Process(int((tmp_path / "daemon").read_text()))
    daemon.kill()
    assert status == 0


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGHUP)],
    ids=["Ctrl-C", "kill", "hang-up"],
)
def test_an_interruption_keeps_the_log_and_leaves_no_process(tmp_path, send, number):
    stubborn = "trap '' TERM;" if number == signal.SIGINT else ""
    shell = f"({stubborn} setsid sleep 60 &); sleep 60 & echo building; wait"
    command = [*RUN, "--log", "log", "--", "sh", "-c", shell]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_for(lambda: (tmp_path / "log").exists() and (tmp_path / "log").read_text())
        descendants = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert len(descendants) == 3
    assert not any(map(running, descendants))
    assert (tmp_path / "log").read_text() == "building\n"


def test_trtexec_that_ends_with_no_verdict_is_told_by_its_status():
    status, found = report("echo '&&&& RUNNING TensorRT.trtexec # trtexec --onnx=m'; exit 3")
    assert (status, found["diagnoses"][0]["title"]) == (3, "the command failed (exit status 3)")


@pytest.mark.parametrize("status", [0, 3])
@pytest.mark.parametrize(
    "streams", ["2>&-", "2>/dev/full", ">&-", ">/dev/full", "<&- >&- 2>&-", "2>&1 | true"]
)
def test_the_build_and_its_status_outlive_any_state_of_the_streams(tmp_path, streams, status):
    build = f"cat; sleep 1.3; touch built; exit {status}"  # Long enough for a line of progress.
    script = ["bash", "-o", "pipefail", "-c", f'"$@" {streams}', "bash"]
    done = subprocess.run([*script, *RUN, "--", "sh", "-c", build], input=b"", capture_output=True)
    assert (done.returncode, (tmp_path / "built").exists()) == (status, True)
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("lines", [10, 2_000_000])
def test_a_log_that_cannot_be_written_is_still_diagnosed(tmp_path, lines):
    run("true")  # Compiles the catalogue, if it is stale.
    error = "[E] Error[4]: (IShuffleLayer R: reshape changes volume. Reshaping [6] to [4].)"
    build = f"yes '[V] [TRT] building' | head -n {lines}; echo '{error}'; exit 3"
    limited = ["prlimit", "--fsize=100", *RUN, "--format=json", "--no-confirm", "--log", "log"]
    done = subprocess.run([*limited, "--", "sh", "-c", build], capture_output=True)
    [found] = json.loads(done.stdout)["diagnoses"]
    assert (found["pattern"], found["evidence"][0]["line"]) == ("reshape-volume", lines + 1)
    assert (done.returncode, b"The log is incomplete" in done.stderr) == (3, True)
    assert (tmp_path / "log").read_text() == ("[V] [TRT] building\n" * 10)[:100]


def test_a_command_that_deletes_the_log_is_still_diagnosed():
    _, found = report("echo 'KeyError: plaid'; rm log; exit 1")
    assert found["diagnoses"][0]["title"] == "The program raised KeyError, which no pattern knows"


def test_under_nohup_a_hang_up_ends_nothing(tmp_path):
    command = ["nohup", *RUN, "--", "sh", "-c", "kill -HUP $PPID; sleep 0.3; touch built"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert (tmp_path / "built").exists()


RESHAPE = "[E] Error[4]: (IShuffleLayer R: reshape changes volume. Reshaping [6] to [4].)\n"
# Written for these tests: TensorRT has no such message.
UNKNOWN = "[TRT] [E] 4: [a.cpp::f::1] Error Code 4: Internal Error (the weights are plaid)\n"
BUILT = "[TRT] [I] Engine generation completed in 8 seconds.\n"
RAISED = 'Traceback (most recent call last):\n  File "b.py", line 1, in <module>\nKeyError: 1\n'


def trtexec(flags, body, verdict):
    banner = f"TensorRT.trtexec [TensorRT v100300] # trtexec {flags}\n"
    return f"&&&& RUNNING {banner}{body}" + f"&&&& {verdict} {banner}" * bool(verdict)


FAILED = trtexec("--onnx=a --fp16", RESHAPE, "FAILED")
SWALLOWED = {
    "bad-plan": trtexec("--loadEngine=m --skipInference", UNKNOWN, "PASSED"),
    "trtexec": FAILED + "engine saved\n",
    "crash": trtexec("--onnx=a", "", None),
    "another-model": FAILED + trtexec("--onnx=b", "", "PASSED"),
    "builder": UNKNOWN + "no engine was built\n",
    "false-claim": RESHAPE + "Engine saved to m.engine\n",
    "exception": RAISED + "done\n",
    "killed": BUILT + "./b.sh: line 4: 2817 Killed                  python run.py\n",
}
GONE_PAST = {
    "retry": RESHAPE + BUILT,
    "second-try": FAILED + trtexec("--onnx=a", "", "PASSED"),
    "own-words": UNKNOWN + "Wrote m.engine\n",
    "at-exit": BUILT + UNKNOWN,
    "another-tool": "ERROR: plaid is not on the path\ndone\n",
}


@pytest.mark.parametrize("name", SWALLOWED)
def test_a_failure_that_the_command_swallowed_gives_status_1(tmp_path, name):
    (tmp_path / "said").write_text(SWALLOWED[name])
    status, found = report("cat said")
    assert (status, found["outcome"]) == (1, "failed")
    assert found["notes"][0]["title"] == "The command exited with 0 all the same"


@pytest.mark.parametrize("name", GONE_PAST)
def test_an_error_that_a_good_build_went_past_is_a_note(tmp_path, name):
    (tmp_path / "said").write_text(GONE_PAST[name])
    status, found = report("cat said")
    assert (status, found["outcome"], found["diagnoses"]) == (0, "succeeded", [])
    assert found["notes"][0]["title"].startswith("The run went on in spite of this")
