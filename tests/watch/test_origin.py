"""When this machine is looked at, and when it must not be."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from engine_helpers import linux_only
from support import COMMAND, cli

pytestmark = linux_only

TRIAGE = shlex.join([*COMMAND, "--format=json", "--no-confirm"])


@pytest.fixture(autouse=True)
def shadowed(project):
    Path("tensorrt.py").touch()
    Path("app.py").write_text("import tensorrt\ntensorrt.Logger")
    Path("saved.log").write_text(project.output("env/bin/python", "app.py").stdout)


def observed(output):
    return json.loads(output.splitlines()[-1])["diagnoses"][0]["observed"]


@pytest.mark.parametrize(
    ("command", "looked"),
    [
        ("env/bin/python app.py", True),
        ("env A=1 env/bin/python app.py", True),
        ("sh -c 'env/bin/python slow.py; exit 1'", True),
        ("cat saved.log", False),
        ("sh -c 'cat saved.log; exit 1'", False),
        ("./docker run image python app.py", False),
    ],
)
def test_run_looks_only_at_what_ran_here(command, looked):
    Path("slow.py").write_text("import time\ntime.sleep(1)\nimport app")
    Path("docker").write_text("#!/bin/sh\nenv/bin/python app.py")
    Path("docker").chmod(0o755)
    result = cli("run", "--format=json", "--no-confirm", "--", *shlex.split(command))
    assert bool(observed(result.stdout)) == looked


@pytest.mark.parametrize(
    ("writer", "looked"),
    [
        ("env/bin/python held.py 2>&1", True),
        ("env/bin/python held.py 2>&1 | tee copy.log", True),
        ("cat saved.log", False),
        ("env/bin/python fetch.py", False),
    ],
)
def test_a_pipe_is_looked_at_only_if_its_writer_made_the_log(project, writer, looked):
    # More than a pipe holds, so that the writer is still there when the reader starts.
    hold = "print('loading\\n' * 100_000, flush=True)\n"
    Path("held.py").write_text(hold + "import app")
    Path("fetch.py").write_text(hold + "print(open('saved.log').read())")
    assert bool(observed(project.output("sh", "-c", f"{writer} | {TRIAGE}").stdout)) == looked


def test_a_saved_log_is_looked_at_only_with_here():
    (diagnosis,) = json.loads(cli("saved.log", "--format=json").stdout)["diagnoses"]
    assert diagnosis["observed"] is None
    assert diagnosis["confirm_with"] == "trt-triage run -- YOUR_COMMAND"
    here = cli("saved.log", "--format=json", "--here", "--python=env/bin/python")
    assert observed(here.stdout)["status"] == "confirmed"


def test_an_ordinary_log_imports_no_probe(project):
    timed = shlex.join([sys.executable, "-X", "importtime", *COMMAND[1:], "--no-confirm"])
    imported = project.output("sh", "-c", f"cat saved.log | {timed}").stdout
    assert "trt_triage.pipeline" in imported
    assert not any(name in imported for name in ("observed", "elftools", "probes.question"))


def test_markdown_keeps_this_machines_folders_out(project):
    project.install("tensorrt", "10.3.0", {"tensorrt/__init__.py": ""})
    page = cli("run", "--format=markdown", "--", project.python, project.folder / "app.py").stdout
    assert "hides the tensorrt package" in page and project.folder.parent.name not in page
