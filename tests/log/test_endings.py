"""A run that failed is never taken for one that did not, whoever reports its end.

The lines are written for these tests in each program's wording, but for those that a real shell
prints here.
"""

import shutil
import subprocess
import sys

import pytest
from support import CONV, cli, diagnose, patterns

KILLED, CRASHED, STOPPED = "process-killed", "process-crashed", "process-terminated"
ILLEGAL = "illegal-instruction"
RUNNING = "&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=m.onnx\n"
PASSED = RUNNING.replace("RUNNING", "PASSED")
BUILDING = "[01/02/2027-09:44:01] [TRT] [I] Local timing cache in use.\n"
BUILT = "[01/02/2027-09:44:09] [TRT] [I] Engine generation completed in 8 seconds.\n"
ROUTINE = "[01/02/2027-09:00:00] [V] [TRT] Tactic: 0x0000000000000001 Time: 0.0123\n" * 5000

ENDINGS = {
    # CI
    "2027-01-02T09:44:01.1234567Z ##[error]Process completed with exit code 1.": None,
    "Error: Process completed with exit code 139.": CRASHED,
    "##[error]The operation was canceled.": STOPPED,
    "##[error]The action 'Build' has timed out after 30 minutes.": STOPPED,
    "The job has exceeded the maximum execution time of 6h0m0s": STOPPED,
    "##[error]Bash exited with code '137'.": KILLED,
    "##[error]Cmd.exe exited with code '-1073741819'.": CRASHED,
    "ERROR: Job failed: exit code 137": KILLED,
    "ERROR: Job failed: command terminated with exit code 1": None,
    "ERROR: Job failed: execution took longer than 1h0m0s seconds": STOPPED,
    "ERROR: script returned exit code 143": STOPPED,
    "Finished: FAILURE": None,
    "Build timed out after 30 minutes": STOPPED,
    "Exited with code exit status 2": None,
    "Too long with no output (exceeded 10m0s): context deadline exceeded": STOPPED,
    'The command "./build.sh" exited with 1.': None,
    "🚨 Error: The command exited with status 137": KILLED,
    "Command exited with code 1": None,
    "[Container] 2027/01/02 09:44:01 Command did not exit successfully ./b.sh exit status 1": None,
    "Process finished with exit code 134 (interrupted by signal 6: SIGABRT)": None,
    # Docker and Kubernetes
    "trt-build-1 exited with code 137": KILLED,
    '#9 ERROR: process "./b.sh" did not complete successfully: exit code: 132': ILLEGAL,
    "The command '/bin/sh -c ./b.sh' returned a non-zero code: 139": CRASHED,
    "3f2a9c1d  trt:latest  Exited (137) 2 minutes ago  builder": KILLED,
    '    "ExitCode": 137,': KILLED,
    "command terminated with exit code 137": KILLED,
    "      Reason:       OOMKilled": KILLED,
    "      Exit Code:    143": STOPPED,
    "build-7d9f   0/1   OOMKilled   0   3m": KILLED,
    "pod default/build terminated (Error)": None,
    # systemd and other supervisors
    "systemd[1]: trt.service: Main process exited, code=killed, status=9/KILL": KILLED,
    "trt.service: Main process exited, code=dumped, status=11/SEGV": CRASHED,
    "trt.service: Main process exited, code=exited, status=1/FAILURE": None,
    "trt.service: Main process exited, code=exited, status=203/EXEC": None,
    "trt.service: Failed with result 'oom-kill'.": KILLED,
    "2027-01-02 09:44:01,123 INFO exited: trt (exit status 1; not expected)": None,
    "[ERROR] [node-1]: process has died [pid 42, exit code -11, cmd '/opt/node'].": CRASHED,
    # Slurm, MPI and torchrun
    "srun: error: gpu01: task 0: Exited with exit code 1": None,
    "srun: error: gpu01: tasks 0-3: Killed": KILLED,
    "srun: error: gpu01: task 1: Out Of Memory": KILLED,
    "slurmstepd: error: *** STEP 42.0 ON gpu01 CANCELLED AT 2027-01-02T09:44:01 ***": STOPPED,
    "slurmstepd: error: Detected 1 oom_kill event in StepId=42.0.": KILLED,
    "JobState=FAILED Reason=RaisedSignal ExitCode=0:9": KILLED,
    "mpirun noticed that process rank 1 with PID 0 on node a exited on signal 6 (Aborted).": None,
    "mpirun detected that one or more processes exited with non-zero status, thus causing": None,
    "=   EXIT CODE: 139": CRASHED,
    "=   KILLED BY SIGNAL: 9 (Killed)": KILLED,
    "E0102 09:44:01.123000 42 api.py:869] failed (exitcode: -9) local_rank: 0 (pid: 43) of": KILLED,
    # make, Python and others
    "make: *** [Makefile:9: model.engine] Error 137": KILLED,
    "make[1]: *** [Makefile:9: model.engine] Terminated": STOPPED,
    "ninja: build stopped: subcommand failed.": None,
    "subprocess.CalledProcessError: Command 'b' returned non-zero exit status 137.": KILLED,
    "subprocess.CalledProcessError: Command 'b' died with <Signals.SIGTERM: 15>.": STOPPED,
    "trtexec failed with return code -11": CRASHED,
    "CompletedProcess(args=['trtexec'], returncode=1)": None,
    "Command terminated by signal 9": KILLED,
    "Command exited with non-zero status 1": None,
    "running trtexec: signal: killed": KILLED,
    "Signal (11) received.": CRASHED,
    "The kernel appears to have died. It will restart automatically.": None,
    # Shells
    "Terminated": STOPPED,
    "Hangup": STOPPED,
    "Aborted": None,
    "Bus error (core dumped)": CRASHED,
    "Floating point exception": CRASHED,
    "Killed                  ./trtexec --onnx=m.onnx": KILLED,
    "Exporting ━━━━━━━━ 0:02:25Killed": KILLED,
    "./b.sh: line 4: 2817 Terminated              python build.py": STOPPED,
    "./b.sh: line 4: 2817 Aborted                 ./app": None,
    "[1]+  Exit 1                  nohup ./b.sh": None,
    "[1]    4242 terminated  python3 build.py": STOPPED,
    "+ exit 1": None,
    "bash: ./app: Permission denied": None,
    "sh: 1: polygraphy: not found": None,
    "bash: ./app: cannot execute: required file not found": None,
    "exec /entry.sh: exec format error": "exec-format-error",
}

HARMLESS = [
    "Process finished with exit code 0",
    "trt-build-1 exited with code 0",
    "      Exit Code:    0",
    "    State:          Terminated",
    "      Reason:       Completed",
    '    "OOMKilled": false,',
    "3f2a9c1d  trt:latest  Exited (0) 2 minutes ago  builder",
    "trt.service: Main process exited, code=exited, status=0/SUCCESS",
    "JobState=COMPLETED ExitCode=0:0",
    "Finished: SUCCESS",
    "CompletedProcess(args=['trtexec'], returncode=0)",
    'The command "./build.sh" exited with 0.',
    "make: [Makefile:9: clean] Error 1 (ignored)",
    "+ exit 0",
    '+ echo "failed with exit code 1"',
    'echo "trtexec exited with code 1" >&2',
    "    if result.returncode == 1:",
    "# exit code 137 is the OOM killer",
    "Exit code 137 means that memory ran out.",
    "If the job is killed by signal 9, add swap.",
    "lint exited with code 1, ignoring",
    "The test exited with code 1 as expected",
    "WARNING: nvidia-smi exited with code 9",
    "[V] [TRT] Registering tensor: audio_signal: exit code 3",
    "Terminated 3 idle workers",
    "Signal (15) received.",
    "mpirun -n 2 python build.py",
    "[1]+  Terminated              nvidia-smi -l 1",
    "./bench.sh: line 9: 4242 Terminated              tegrastats",
    "Gracefully stopping... (press Ctrl+C again to force)\nredis-1 exited with code 137",
    "Stopping trt.service...\ntrt.service: Main process exited, code=killed, status=15/TERM",
]


@pytest.mark.parametrize("line", ENDINGS)
def test_a_bad_end_is_a_failure(line):
    for before in ("", BUILDING, BUILT, RUNNING, RUNNING + PASSED, ROUTINE):
        after = ROUTINE if before is ROUTINE else ""
        report = diagnose(f"{before}{line}\n{after}")
        found = [(d.pattern, d.evidence[0].line) for d in report.diagnoses]
        assert (report.outcome, found) == ("failed", [(ENDINGS[line], before.count("\n") + 1)])


@pytest.mark.parametrize("line", ENDINGS)
def test_a_bad_end_is_only_the_consequence_of_a_cause(line):
    expected = ["conv-weight-count"] + ["exec-format-error"] * ("format error" in line)
    assert patterns(CONV + line) == expected


@pytest.mark.parametrize("line", HARMLESS)
def test_a_harmless_mention_raises_no_alarm(line):
    for passed in (BUILT, RUNNING + PASSED):
        assert diagnose(f"{passed}{line}\n").outcome == "succeeded"
        assert diagnose(f"{line}\n{passed}").outcome == "succeeded" or "topping" in line


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's shells")
@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize(
    ("name", "pattern"),
    [("KILL", KILLED), ("TERM", STOPPED), ("SEGV", CRASHED), ("BUS", CRASHED), ("ABRT", None)],
)
def test_what_a_real_shell_says_of_a_signal(tmp_path, shell, name, pattern):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    script = tmp_path / "build.sh"
    script.write_text(f"ulimit -c 0\nsh -c 'kill -{name} $$'\ntrue\n")
    said = subprocess.run([shell, script], capture_output=True, env={"PATH": "/bin"}).stderr
    assert patterns(BUILDING.encode() + said) == [pattern]


def test_a_helper_that_failed_before_the_build_passed_is_no_failure():
    assert diagnose("git describe exited with code 128\n" + BUILT).outcome == "succeeded"


def test_an_orderly_stop_excuses_only_what_was_stopped():
    stop = "Gracefully stopping...\nredis-1 exited with code 137\n"
    assert patterns(f"{BUILT}{stop}Process completed with exit code 143.") == [STOPPED]


def test_a_crash_is_not_hidden_by_an_error_that_the_run_outlived():
    assert patterns(f"[E] plaid\n{BUILT}Segmentation fault\n") == [CRASHED]


def test_a_status_is_not_lost_among_lines_that_differ_only_in_it():
    steps = "".join(f"step exited with code {status}\n{ROUTINE}" for status in (0, 0, 0, 0, 137))
    assert patterns(ROUTINE + steps) == [KILLED]


def test_the_signal_says_more_than_the_status_of_the_script_around_it():
    assert patterns("step exited with code 1\nmake: *** [all] Error 137\n") == [KILLED]


def test_a_programs_own_error_stays_the_root_though_it_names_a_status():
    [found] = diagnose("RuntimeError: plaid exited with code 2\nError: and so on\n").diagnoses
    assert (found.evidence[0].line, found.pattern) == (1, None)


@pytest.mark.parametrize("rest", ["", BUILDING, "[I] Engine built in 3 sec.\n", RUNNING + PASSED])
def test_trtexec_with_no_verdict_has_failed(rest):
    [found] = diagnose(RUNNING + rest).diagnoses
    assert (found.pattern, found.title) == (None, "trtexec began, and never said PASSED or FAILED")
    assert found.fixes[0].command == "trt-triage run -- trtexec --onnx=m.onnx"
    assert cli("--no-confirm", stdin=RUNNING + rest).returncode == 1


@pytest.mark.parametrize("arguments", [" --help", " -h", ""])
def test_trtexecs_help_needs_no_verdict(arguments):
    assert not diagnose(RUNNING.replace(" --onnx=m.onnx", arguments)).diagnoses
