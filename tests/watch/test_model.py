"""`run -- trtexec --onnx=...`. The stand-in for trtexec shows only that the plumbing works."""

import json
from pathlib import Path

import pytest
from engine_helpers import DYNAMIC, conv, linux_only, script
from support import cli

from trt_triage.engines import Job

pytestmark = linux_only

TRTEXEC = """
import pathlib, sys
flags = dict(argument[2:].partition("=")[::2] for argument in sys.argv[1:])
with open("calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
banner = "TensorRT.trtexec [TensorRT v100300] # trtexec " + " ".join(sys.argv[1:])
def end(error=None):
    print(*[error] * bool(error), "&&&& " + ("FAILED " if error else "PASSED ") + banner, sep="\\n")
    sys.exit(bool(error))
print("&&&& RUNNING", banner)
if "explicitBatch" in flags:
    end("[E] Unknown option: --explicitBatch")
print("[I] Selected Device: Stand-in\\n[I] Start parsing network model")
if "saveEngine" in flags:
    pathlib.Path(flags["saveEngine"]).write_text("overwritten")
end("[E] Engine set up failed" if pathlib.Path("hopeless").exists() else None)
"""


@pytest.fixture
def run(project):
    script(Path("bin/trtexec"), TRTEXEC)
    Path("net.onnx").write_bytes(DYNAMIC)
    Path("net.plan").write_text("precious")
    command = (
        "bin/trtexec --onnx=net.onnx --saveEngine=net.plan --timingCacheFile=c --explicitBatch"
    )

    def run(*options):
        result = cli("run", "--format=json", *options, "--", *command.split(), "--fp16")
        assert (result.returncode, Path("net.plan").read_text()) == (1, "precious")
        return json.loads(result.stdout)["diagnoses"][0], Path("calls").read_text().splitlines()

    return run


def test_a_change_of_flags_is_tried_on_the_model_and_writes_nothing(run):
    diagnosis, calls = run()
    fix = diagnosis["fixes"][0]
    assert fix["verified"] and fix["detail"].startswith("Your model builds with these flags on")
    assert "--fp16" in calls[-1] and "net.onnx" in calls[-1]
    assert not any("net.plan" in call or "timingCache" in call for call in calls[1:])


def test_flags_that_do_not_help_are_said_not_to(run):
    Path("hopeless").touch()
    fixes = run()[0]["fixes"]
    assert not any(fix["verified"] for fix in fixes)
    assert fixes[-1]["detail"].startswith("Your model still fails")


def test_nothing_is_built_with_no_confirm(run):
    assert len(run("--no-confirm")[1]) == 1


def test_the_culprit_is_named_in_the_commands_model(project, rtx):
    Path("net.onnx").write_bytes(conv(8))
    Path("failure").write_text(rtx.run(Job(conv(8))).log)
    script(Path("bin/trtexec"), "raise SystemExit(open('failure').read())")
    result = cli("run", "--format=json", "--", "bin/trtexec", "--onnx=net.onnx")
    assert json.loads(result.stdout)["diagnoses"][0]["in_model"]["neighbourhood"]
    banner = "&&&& RUNNING TensorRT.trtexec [TensorRT v100300] # trtexec --onnx=net.onnx\n"
    piped = cli("--format=json", "--no-confirm", stdin=banner + Path("failure").read_text())
    (diagnosis,) = json.loads(piped.stdout)["diagnoses"]
    assert diagnosis["confirm_with"] == "trt-triage run -- trtexec --onnx=net.onnx"
