"""The user's trtexec flags, and what becomes of them on an engine."""

import shutil
import subprocess
from pathlib import Path

import pytest
from engine_helpers import DYNAMIC, linux_only

from trt_triage.engines import Job
from trt_triage.engines.command import BuildCommand
from trt_triage.engines.trtexec import build_arguments


def command(line):
    return BuildCommand(tuple(line.split()))


def test_only_what_bears_on_the_build_reaches_an_engine():
    typed = command("--fp16 --saveEngine=a --timingCacheFile=b --verbose --useDLACore=0 --calib=c")
    assert typed.options == ("--fp16", "--useDLACore=0")
    assert typed.never_tried == ["--calib=c"]


@pytest.mark.parametrize(
    "flag", ["--workspace=2048", "--memPoolSize=workspace:2048", "--memPoolSize=workspace:2G"]
)
def test_the_workspace_in_each_spelling(flag):
    assert command(flag).pools == {"workspace": 2 << 30}


def test_input_files():
    files = command(r"--loadInputs=x:a.bin,'in:0':b.bin,y:C:\data\c.bin,z:0:d.bin").input_files
    names = {"x": "a.bin", "in:0": "b.bin", "y": r"C:\data\c.bin", "z:0": "d.bin"}
    assert files == {name: Path(file) for name, file in names.items()}


def test_a_trtexec_gets_them_in_its_own_spelling():
    typed = command("--staticPlugins=p.so --int8 --memPoolSize=dlaSRAM:1,workspace:64")
    job = Job(b"", workspace=typed.pools["workspace"], options=typed.options)
    pools = "--memPoolSize=dlaSRAM:1,workspace:64.0000000"
    assert build_arguments(job, "8.5.3")[1:] == ["--plugins=p.so", "--int8", pools]
    assert build_arguments(job, "10.3.0")[1:] == ["--staticPlugins=p.so", "--int8", pools]


def test_what_an_engine_lacks_is_left_out_and_named(rtx):
    run = rtx.run(Job(DYNAMIC, options=("--fp16", "--useDLACore=0", "--plugins=/no/such.so")))
    assert run.status == "ok"
    assert list(run.left_out) == ["--fp16", "--useDLACore=0", "--plugins=/no/such.so"]
    assert rtx.run(Job(DYNAMIC, options=("--stronglyTyped",))).left_out == {}


@linux_only
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("body", "loads"), [('puts("in the library");', True), ("abort();", False)]
)
def test_a_library_is_loaded_and_its_crash_is_not_the_models(rtx, tmp_path, body, loads):
    source = "#include <stdio.h>\n#include <stdlib.h>\n__attribute__((constructor)) void start()"
    library = tmp_path / "plugin.so"
    compile = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compile, input=f"{source} {{ {body} }}", text=True, check=True)
    run = rtx.run(Job(DYNAMIC, options=(f"--staticPlugins={library}",)))
    assert (run.status, not run.left_out) == ("ok", loads)
    rtx.close()
