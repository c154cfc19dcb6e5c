"""CONTRIBUTING's worked example, followed step by step in a copy of the checkout."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest
import tomli
import tomli_w
from support import CONV, ROOT, cli

from trt_triage.authoring.generalize import generalize
from trt_triage.catalog.pattern import compile_regex

PAGE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")


def blocks(language):
    return [textwrap.dedent(block) for block in re.findall(rf"(?s)```{language}\n(.*?) *```", PAGE)]


@pytest.fixture
def checkout(tmp_path):
    if sys.platform == "win32":
        pytest.skip("the steps are for a POSIX shell")
    for folder in ("src", "patterns", "kb", "corpus", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / "checkout" / folder)
    return tmp_path / "checkout"


@pytest.fixture
def run(checkout, tmp_path):
    env = {"PYTHONPATH": "src", "PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": str(tmp_path)}

    def run(command):
        line = command.replace("trt-triage", f"{sys.executable} -m trt_triage")
        return subprocess.run(
            line, shell=True, cwd=checkout, env=env, capture_output=True, text=True
        )

    return run


def test_one_new_file_gives_advice_in_a_products_terms(checkout, run):
    look, check = blocks("sh")[4:]
    promised = re.search(r"`(kiln bake .*)`", PAGE)[1]
    assert "trtexec ... --memPoolSize" in run(look).stdout
    (checkout / check.split()[-1]).write_text(blocks("toml")[1])
    assert run(check).stdout.endswith(" 0 problems\n")
    answer = run(look).stdout
    assert ("Kiln" in answer, promised in answer, "trtexec ..." in answer.split("\nElse")[0]) == (
        True,
        True,
        False,
    )


def test_two_new_files_give_a_confirmed_diagnosis(checkout, run):
    before = set(checkout.rglob("*"))
    look, draft, check, again = blocks("sh")[:4]
    assert run(look).stdout.startswith("error[unknown]")
    assert run(draft).returncode == 0
    assert "unfinished draft" in run(check).stdout

    file = checkout / check.split()[-1]
    file.write_text(tomli_w.dumps(tomli.loads(file.read_text()) | tomli.loads(blocks("toml")[0])))
    assert "1 reproduced, 0 problems" in run(check).stdout
    answer = run(again).stdout
    assert answer.startswith("error[gelu-approximation]: /mlp/Gelu asks for the sigmoid")
    assert "Confirmed" in answer
    assert set(checkout.rglob("*")) - before == {file, checkout / "corpus/gelu-approximation.log"}


def test_a_draft_fits_other_names_and_numbers():
    draft = generalize("/a/Conv_1: has 12 widgets of [1,3] in /opt/m.onnx at x.cpp::f::41", None)
    other = compile_regex(draft.regex).search("Mul_9: has 7 widgets of [2] in m.bin at x.cpp::f::7")
    assert other.groupdict() == {"layer": "Mul_9", "number": "7", "shape": "[2]", "name": "m.bin"}


def test_a_private_draft_holds_no_personal_details_and_overwrites_nothing(tmp_path):
    log, ours = tmp_path / "build.log", tmp_path / "ours"
    log.write_text("[E] [TRT] the widget table in /home/quokka/m.onnx has gone stale\n")
    ours.mkdir()
    arguments = ("pattern", "new", "stale-widgets", "--from-log", log, "--patterns", ours)
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    assert cli(*arguments, env=env).returncode == 0
    written = [path.read_text() for path in sorted(ours.iterdir())]
    assert [("widget table" in text, "quokka" in text) for text in written] == [(True, False)] * 2
    assert cli(*arguments, env=env).returncode == 2
    assert [path.read_text() for path in sorted(ours.iterdir())] == written


def test_a_known_failure_is_not_drafted_again(tmp_path):
    (tmp_path / "build.log").write_text(CONV)
    run = cli("pattern", "new", "again", "--from-log", tmp_path / "build.log", cwd=ROOT)
    assert (run.returncode, "conv-weight-count already explains" in run.stderr) == (2, True)
