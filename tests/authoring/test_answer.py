"""`trt-triage answer`, against a stand-in for gh that keeps an issue's comments in a file."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import CONV, ROOT, cli

GH = """#!{python}
import json, pathlib, sys
store = pathlib.Path(__file__).with_name("comments.json")
comments, arguments = json.loads(store.read_text()), " ".join(sys.argv[1:])
if arguments == "api --paginate --slurp repos/o/r/issues/7/comments":
    print(json.dumps([comments]))
elif arguments == "api --method POST repos/o/r/issues/7/comments --input -":
    author = {{"login": "github-actions[bot]"}}
    comments.append({{"id": len(comments), "user": author, **json.load(sys.stdin)}})
else:
    id = arguments.removeprefix("api --method PATCH repos/o/r/issues/comments/")
    comments[int(id.removesuffix(" --input -"))].update(json.load(sys.stdin))
store.write_text(json.dumps(comments))
"""
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")


@pytest.fixture
def edit_issue(tmp_path):
    (tmp_path / "gh").write_text(GH.format(python=sys.executable))
    (tmp_path / "gh").chmod(0o755)
    impostor = {"id": 0, "user": {"login": "someone"}, "body": "<!-- trt-triage --> mine"}
    (tmp_path / "comments.json").write_text(json.dumps([impostor]))

    def edit(body):
        issue = {"number": 7, "title": "$(touch pwned) `touch pwned`", "body": body}
        event = tmp_path / "event.json"
        event.write_text(json.dumps({"repository": {"full_name": "o/r"}, "issue": issue}))
        path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
        run = cli("answer", event, env={"PATH": path}, cwd=tmp_path)
        assert run.returncode == 0, run.stderr
        assert not (tmp_path / "pwned").exists()
        first, *ours = json.loads((tmp_path / "comments.json").read_text())
        assert first == impostor
        return [comment["body"] for comment in ours]

    return edit


def test_it_stays_quiet_unless_a_pattern_matches(edit_issue):
    assert edit_issue(None) == []
    assert edit_issue("[E] [TRT] Error Code 4: Internal Error (the weights are plaid)") == []


def test_it_answers_once_and_then_updates_its_own_comment(edit_issue):
    [comment] = edit_issue(f"```\n{CONV}```")
    assert "`/block.1/Conv` receives 4 channels" in comment
    [comment] = edit_issue(CONV.replace("block.1", "head"))
    assert "`/head/Conv` receives" in comment
    [comment] = edit_issue("Never mind.")
    assert "no known pattern matches" in comment


def test_no_workflow_puts_an_expression_in_a_shell_line():
    workflows = "".join(path.read_text() for path in ROOT.glob(".github/workflows/*.yml"))
    lines = re.findall(r"run: (.*)", workflows)
    assert 'trt-triage answer "$GITHUB_EVENT_PATH"' in lines
    assert not [line for line in lines if "${{" in line or line.startswith(("|", ">"))]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint():
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    assert subprocess.run(["actionlint", *workflows], check=False).returncode == 0
