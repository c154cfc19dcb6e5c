import random
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import onnx
import pytest
from markdown_it import MarkdownIt
from support import CONV, CORPUS, cli, diagnose

from trt_triage import triage
from trt_triage.confirm.models import model_bytes
from trt_triage.errors import InputError
from trt_triage.match.wording import core_message
from trt_triage.render.markdown import render_markdown
from trt_triage.render.markup import markdown_environment, prose, tidy
from trt_triage.render.redact import redact_text

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ATTACKS = [
    *(
        "<img src=x onerror=alert(1)>",
        "[x](https://evil.test)",
        "![x](//evil.test/a.png)",
        "```",
        "`",
    ),
    *(
        "@octocat",
        "#1",
        "www.evil.test",
        "https://evil.test",
        "</details>",
        "<!--",
        "~~~",
        "*x*",
        "\\",
    ),
    *("&lt;", "[", "]", "(", ")", "|", " ", "a", ".", "\n"),
]


class Page(HTMLParser):
    """The tags of rendered Markdown, and its text outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.text, self._quoted = set(), [], "", 0
        self.feed(GITHUB.render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name == "href"]
        self._quoted += tag == "code"

    def handle_endtag(self, tag):
        self._quoted -= tag == "code"

    def handle_data(self, data):
        self.text += "" if self._quoted else data


def attacks(count):
    rng = random.Random(0)
    return ATTACKS + ["".join(rng.choices(ATTACKS, k=rng.randint(2, 7))) for _ in range(count)]


def test_any_text_stays_text():
    for attack in attacks(2000):
        page = Page(f"a {prose(attack)} z")
        assert page.tags <= {"p", "code"}, attack
        assert not re.search(r"[@#<]|www\.|://", page.text), attack


def test_no_field_of_a_report_lets_markup_through():
    report = triage(CONV)
    clean = Page(render_markdown(report))
    for attack in attacks(30):
        hostile = report.model_copy(deep=True)
        diagnosis = hostile.diagnoses[0]
        diagnosis.title = diagnosis.cause = f"a {attack}"
        diagnosis.node = diagnosis.op = diagnosis.fixes[0].after = attack
        diagnosis.evidence[0].text = diagnosis.confirmation.output = hostile.environment.gpu = (
            attack
        )
        page = Page(render_markdown(hostile, redacted=False))
        assert (page.tags, page.links) == (clean.tags, clean.links), attack
        assert not re.search(r"[@#]\w|www\.|://", page.text), attack


def test_the_reply_leads_with_the_cause_and_folds_the_rest():
    top, _, folded = render_markdown(triage(CONV)).partition("<details>")
    order = [
        "receives 4 channels",
        "weights are probably fine",
        "Reproduced on",
        "```python\nx = x.view(n, -1, h, w)\n```\n\nwith\n\n```python\nh, w = ",
    ]
    assert sorted(order, key=top.index) == order
    assert "Evidence" in folded


def test_it_asks_for_what_is_missing():
    reply = render_markdown(diagnose(CORPUS["stdout-only"].text))
    assert "- the log with stderr in it" in reply
    assert "- the TensorRT version" not in reply


@pytest.mark.skipif(sys.platform == "win32", reason="the block is for a POSIX shell")
def test_the_pasted_reproducer_writes_the_model_that_was_run(tmp_path):
    report = triage(CONV)
    block = next(t.content for t in GITHUB.parse(render_markdown(report)) if "END!" in t.content)
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "TMPDIR": str(tmp_path)}
    script = f'trtexec() {{ echo "$@"; }}\n{block}'
    run = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True, check=True)
    assert run.stdout.startswith("--onnx=failing.onnx --shapes=")
    pasted = onnx.load(next(tmp_path.glob("*/failing.onnx"))).graph
    ran = onnx.load_from_string(model_bytes(report.diagnoses[0].confirmation.reproducer)).graph
    assert pasted.node == ran.node
    weights = [
        [onnx.numpy_helper.to_array(t).tolist() for t in g.initializer] for g in (pasted, ran)
    ]
    assert weights[0] == weights[1]


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("/home/quokka/m.onnx and /data/quokka/m.plan", "quokka"),
        (r"C:\Users\Quokka Two\m.onnx", "Two"),
        ("/mnt/c/Users/quokka/m.onnx", "quokka"),
        ("quokka@gpubox:~/work$ trtexec", "gpubox"),
        ("Jan 02 09:44:01 gpubox trtexec[1]: x", "gpubox"),
        ("[gpubox:12345] Signal", "gpubox"),
        ("https://models.example.com/m.onnx", "example"),
        ("https://github.com.example.net/m.onnx", "example"),
        ("https://quokka:hunter22@github.com/a", "hunter22"),
        ("connect to 192.168.1.20 or 10.1.2.3:8001", "1.2"),
        ("UUID: GPU-01234567-89ab-cdef-0123-456789abcdef", "89ab"),
        ("hf_" + "a1" * 17, "a1a1"),
        ("NGC_API_KEY=abcd1234", "abcd"),
        ("tao-converter -k abcd1234 m.etlt", "abcd"),
        ("Authorization: Bearer abcd1234abcd1234", "abcd"),
    ],
)
def test_personal_details_are_left_out(text, secret):
    assert secret not in redact_text(text)


def test_versions_and_node_names_are_not_taken_for_personal_details():
    text = "TensorRT 10.3.0.26 and 8.6.1.6: /encoder/local/Conv https://github.com/NVIDIA/TensorRT"
    assert redact_text(text) == text


def test_tensorrts_own_source_trail_is_left_out_on_windows_too():
    line = (  # As TensorRT-RTX 1.7 for Windows prints it.
        "reshape changes volume. In nvinfer1::builder::reshapeCanFaultHelper::<lambda_1>::"
        r"operator () at C:\_src\optimizer\common\shape\shapeContext.cpp:4633"
    )
    assert core_message(redact_text(line)) == "reshape changes volume."


def test_markdown_is_redacted_by_default():
    log = CORPUS["stdout-only"].text.replace("--onnx=", "--onnx=/home/quokka/")
    assert "quokka" not in cli("--format=markdown", stdin=log).stdout
    assert "quokka" in cli("--format=markdown", "--no-redact", stdin=log).stdout


def test_it_fits_in_a_comment():
    report = triage(CONV)
    report.diagnoses *= 60
    reply = render_markdown(report)
    assert len(reply) < 65_536
    assert "than fit in a comment" in reply


def test_the_template_can_be_replaced_and_values_are_still_text(tmp_path):
    template = tmp_path / "short.md.j2"
    template.write_text("Node: {{ report.diagnoses[0].node }}")
    options = ("--format=markdown", "--no-confirm", "--template", template)
    assert cli(*options, stdin=CONV).stdout.strip() == "Node: `/block.1/Conv`"
    template.write_text("{{ report.__class__.__mro__ }}")
    assert cli(*options, stdin=CONV).returncode == 2


def test_a_pipe_stays_a_pipe_in_words_and_in_a_table():
    template = markdown_environment().from_string("{{ text }}\n\n| a |\n|---|\n| {{ text }} |\n")
    html = GITHUB.render(tidy(template.render(text="Run `dmesg | tail` now")))
    assert html.count("Run <code>dmesg | tail</code> now") == 2


def test_an_answer_links_to_its_page_only_where_a_site_is_configured(monkeypatch):
    report = diagnose(CONV)
    monkeypatch.delenv("TRT_TRIAGE_SITE", raising=False)
    assert "errors/" not in render_markdown(report)
    monkeypatch.setenv("TRT_TRIAGE_SITE", "https://example.test/kb/")
    assert "(https://example.test/kb/errors/conv-weight-count.html)" in render_markdown(report)
    monkeypatch.setenv("TRT_TRIAGE_SITE", "example.test) [x")
    with pytest.raises(InputError, match="TRT_TRIAGE_SITE"):
        render_markdown(report)
