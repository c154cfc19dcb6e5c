import json
import random
import shutil
import subprocess
import sys

import pytest

from trt_triage import shells
from trt_triage.command_line import CommandLine, typed_words

ECHO = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def hostile_words(alphabet):
    rng = random.Random(0)
    words = ["".join(rng.choices(alphabet, k=rng.randint(1, 8))) for _ in range(60)]
    return [*words, *(f"--onnx={word}" for word in words), "--shapes='a:0':1x3,b:4"]


@pytest.mark.parametrize(
    ("shell", "program", "alphabet"),
    [
        ("sh", ["sh", "-c"], "ab /\\'\"$`;&|<>()*?!#~%,=-"),
        ("powershell", ["pwsh", "-NoProfile", "-Command"], "ab /'’$;&|<>)@#%,=.-"),
    ],
)
def test_a_real_shell_reads_the_words_back(shell, program, alphabet):
    if not shutil.which(program[0]):
        pytest.skip(f"needs {program[0]}")
    words = hostile_words(alphabet)
    line = shells.command_line([*ECHO, *words], shell)
    assert json.loads(subprocess.check_output([*program, line])) == words


@pytest.mark.parametrize(
    ("word", "cmd", "powershell"),
    [
        (r"--onnx=C:\m\a.onnx", r"--onnx=C:\m\a.onnx", r"--onnx=C:\m\a.onnx"),
        (r"--onnx=C:\my m\a.onnx", r'--onnx="C:\my m\a.onnx"', r"'--onnx=C:\my m\a.onnx'"),
        ("--shapes=a:1,b:2", '--shapes="a:1,b:2"', "'--shapes=a:1,b:2'"),
        ("a&b|c", '"a&b|c"', "'a&b|c'"),
        ("%PATH%", '""^%"PATH"^%""', "'%PATH%'"),
        ("C:\\a b\\", '"C:\\a b\\\\"', "'C:\\a b\\'"),
        ('a"&$(b)`', '"a_&_(b)_"', "'a_&_(b)_'"),
    ],
)
def test_windows_gets_its_own_quotes(word, cmd, powershell):
    assert (shells.join([word], "cmd"), shells.join([word], "powershell")) == (cmd, powershell)


@pytest.mark.parametrize(
    ("line", "flags", "edited"),
    [
        ("t --a=1 --b", "--a=2 --c", "t --a=2 --b --c"),
        ("t run m --a x y --b 1", "--a z", "t run m --a z --b 1"),
        ("yolo export model=a.pt half=True", "half=False", "yolo export model=a.pt half=False"),
        ("t --device -1 --a 1 --a 2", "--a 3", "t --device -1 --a 3"),
    ],
)
def test_a_flag_replaces_its_namesake(line, flags, edited):
    assert CommandLine(line.split()).setting(flags.split()).words == edited.split()


def test_a_typed_command_ends_at_its_pipe_and_has_no_variables():
    assert typed_words("t --a='b c' 2>&1 | tee x", "sh") == ["t", "--a=b c"]
    assert typed_words(r't --a="C:\b c" > x', "cmd") == ["t", r"--a=C:\b c"]
    with pytest.raises(ValueError, match="variable"):
        typed_words("t --a=$MODEL", "sh")
