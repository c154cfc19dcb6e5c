"""Closed streams, a hang-up and a damaged cache."""

import os
import random
import signal
import subprocess
import sys

import onnx
import pytest
from engine_helpers import linux_only, wait_for
from support import COMMAND, CONV, cli

from trt_triage.cli.entry import COMMANDS

pytestmark = linux_only

MODEL = """<ir_version: 8, opset_import: ["" : 13]>
g (uint8[1,4,4,3] x) => (float[1,3,4,4] y) {
    t = Transpose <perm = [0, 3, 1, 2]> (x)
    y = Cast <to = 1> (t)
}"""
ARGUMENTS = {
    "": ["log"],
    "run": ["true"],
    "check": ["m.onnx"],
    "reduce": ["m.onnx", "-o", "out.onnx"],
    "fix": ["m.onnx", "-o", "out.onnx"],
    "search": ["reshape"],
    "explain": ["reshape-volume"],
    "pattern": ["schema"],
    "answer": ["absent.json"],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log").write_text(CONV)
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "m.onnx")


def redirected(streams, *command):
    return subprocess.run(["sh", "-c", f'"$@" {streams}', "sh", *command], capture_output=True)


@pytest.mark.usefixtures("rtx")
@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_closed_streams_change_no_commands_status(tmp_path, name):
    command = [*COMMAND, *name.split(), *ARGUMENTS.get(name, [])]
    status = {"": 1, "check": 1, "answer": 2}.get(name, 0)
    for streams in ("<&- >&-", "2>&-"):
        done = redirected(streams, *command)
        assert (done.returncode, b"Traceback" in done.stdout + done.stderr) == (status, False)
        (tmp_path / "out.onnx").unlink(missing_ok=name not in ("reduce", "fix"))


def test_a_closed_stdin_is_an_empty_log():
    done = redirected("<&-", *COMMAND)
    assert (done.returncode, done.stderr.count(b"\n"), b"empty" in done.stderr) == (2, 1, True)


@pytest.mark.parametrize("streams", ["2>&-", "2>/dev/full"])
def test_a_model_commands_progress_needs_no_stderr(streams):
    script = """
import sys, threading
from trt_triage import cli
from trt_triage.engines import progress
progress.FIRST_AFTER = 0
threading.excepthook = lambda _: print("the progress line died")
sys.argv[1:] = ["check", "m.onnx", "--format=json"]
cli.main()
"""
    done = redirected(streams, sys.executable, "-c", script)
    assert (done.returncode, done.stdout[:1], done.stdout.count(b"\n")) == (1, b"{", 1)


@pytest.mark.usefixtures("rtx")
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM] if os.name == "posix" else [])
def test_a_signal_leaves_no_drafts(tmp_path, number):
    (tmp_path / "tmp").mkdir()
    before = set(tmp_path.rglob("*"))
    command = [*COMMAND, "fix", "m.onnx", "-o", "out.onnx"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen(command, env=environment) as process:
        wait_for(lambda: any(tmp_path.glob(".trt-triage-*")))
        process.send_signal(number)
        process.send_signal(signal.SIGHUP)
    assert process.returncode in (128 + number, 128 + signal.SIGHUP)
    assert set(tmp_path.rglob("*")) == before


def test_a_damaged_cache_is_rebuilt(tmp_path):
    def run():
        done = cli("--no-confirm", "log", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
        [catalogue] = (tmp_path / "cache/trt-triage").iterdir()
        return (done.returncode, done.stdout, done.stderr), catalogue

    expected, catalogue = run()
    sound = catalogue.read_bytes()
    noise = random.Random(0).randbytes(len(sound) // 2)
    for damaged in (
        sound[: len(sound) // 4] + noise + sound[len(sound) // 4 + len(noise) :],
        sound.replace(b"but its weights are for", b"but its weights are fur"),
    ):
        assert damaged != sound
        catalogue.write_bytes(damaged)
        said, catalogue = run()
        assert said == expected
        assert catalogue.read_bytes() != damaged
