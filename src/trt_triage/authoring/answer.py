"""Answer a GitHub issue through `gh`, keeping one comment of our own up to date."""

import json
import subprocess
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from trt_triage.errors import InputError
from trt_triage.pipeline import Triager
from trt_triage.render.markdown import render_markdown

MARKER = "<!-- trt-triage -->"
FOOTER = "<sub>Written by trt-triage from the log above. A maintainer has not checked it.</sub>"
WITHDRAWN = "The issue has changed, and no known pattern matches it now."


class _Repository(BaseModel):
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")


class _Issue(BaseModel):
    number: int
    title: str
    body: str | None = None


class _Event(BaseModel):
    repository: _Repository
    issue: _Issue


def answer_issue(event_file: Path, triager: Triager, author: str, template: Path | None) -> str:
    """Returns what was done. The issue's text reaches `gh` only as JSON on standard input."""
    try:
        event = _Event.model_validate_json(event_file.read_bytes())
    except ValidationError as error:
        raise InputError(f"{event_file} is not the event of an issue") from error
    # The title comes last: it is often the error cut short, and it would shift the line numbers.
    case = triager.diagnose(f"{event.issue.body or ''}\n\n\n\n{event.issue.title}")
    issues = f"repos/{event.repository.full_name}/issues"
    comments = f"{issues}/{event.issue.number}/comments"
    own = _own_comment(comments, author)
    if case.report.diagnoses and case.report.diagnoses[0].pattern:
        body = f"{render_markdown(triager.finish(case), template)}\n{FOOTER}"
    elif own is None:
        return "No pattern matches, so nothing was posted."
    else:
        body = WITHDRAWN
    method, target = ("POST", comments) if own is None else ("PATCH", f"{issues}/comments/{own}")
    _gh("--method", method, target, "--input", "-", stdin=json.dumps({"body": f"{MARKER}\n{body}"}))
    return "Posted an answer." if own is None else "Updated the answer."


def _own_comment(comments: str, author: str) -> int | None:
    """Anyone can write the marker, so the author has to be ours too."""
    pages = json.loads(_gh("--paginate", "--slurp", comments))
    for comment in (comment for page in pages for comment in page):
        if (comment["user"] or {}).get("login") == author and comment["body"].startswith(MARKER):
            return int(comment["id"])
    return None


def _gh(*arguments: str, stdin: str = "") -> str:
    try:
        run = subprocess.run(
            ["gh", "api", *arguments],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
    except FileNotFoundError as error:
        raise InputError("answering takes GitHub's command line, gh") from error
    except subprocess.CalledProcessError as error:
        raise InputError(f"gh failed: {error.stderr}") from error
    return run.stdout
