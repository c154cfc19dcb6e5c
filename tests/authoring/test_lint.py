import pytest
from support import ROOT, cli

from trt_triage.authoring import products
from trt_triage.authoring.lint import lint
from trt_triage.authoring.review import review
from trt_triage.catalog import default_catalog, open_catalog
from trt_triage.catalog.product import Product
from trt_triage.errors import InputError

PATTERN = """format = 1
role = "cause"
title = "{title}"
cause = "c"
near_misses = ["x"]
no_reproducer = "n"
[[match]]
needle = "stale widget"
{guard}
examples = ["[E] stale widget"]
[[fix]]
{fix}
"""
OWN = 'summary = "s"\nsources = ["run: x"]\n'
TIDY = {"title": "t", "guard": "", "fix": 'remedy = "check-model"'}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "ours").mkdir()

    def write(**parts):
        file = tmp_path / "ours/widget.toml"
        file.write_text(PATTERN.format(**TIDY | parts))
        return file

    return write


def test_the_lint_lists_each_thing_that_is_left(write):
    file = write(
        title="{{ a // 2 }}" + "{% if a %}b{% endif %}" * 5,
        guard='without = ["tensorrt_llm", "Engine generation completed in"]',
        fix=OWN + 'command = "nvidia-smi"\nwhen = "env.windows"',
    )
    problems = lint([file], open_catalog([file.parent]))
    assert sorted((p.line, p.message.split(": ")[1]) for p in problems) == [
        (3, "arithmetic"),
        (3, "too many blocks"),
        *[(9, "product's literal")] * 2,
        (11, "copied fix"),
        (11, "no kind"),
        (15, "product's literal"),
    ]


def test_a_pattern_that_was_moved_is_clean():
    run = cli("pattern", "check", "--lint", ROOT / "patterns/tensorrt/builder/reshape-volume.toml")
    assert (run.returncode, run.stdout) == (0, "1 patterns, 0 with something left, 0 findings\n")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"fix": 'remedy = "pray"'}, "no remedy is called pray"),
        ({"fix": 'remedy = "set-workspace"\narguments = { gb = 1 }'}, "set-workspace takes no gb"),
        ({"fix": OWN + 'edit = "nothing"'}, "no command is called nothing"),
        ({"guard": 'only = ["amiga"]'}, "no product or trait is called amiga"),
    ],
)
def test_a_name_that_nothing_has_is_refused(write, parts, message):
    file = write(**parts)
    assert [message in problem.message for problem in review([file], (), None).problems] == [True]
    with pytest.raises(InputError, match=message):
        open_catalog([file.parent])


def test_an_argument_that_is_text_without_quotes_is_caught(write):
    file = write(fix='remedy = "change-precision"\narguments = { precision = "fp32" }')
    [problem] = review([file], (), None).problems
    assert "no example gives precision a value" in problem.message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"marks": ["Kiln"]}, "give `examples`"),
        ({"examples": ["Ultralytics 8.3.0"]}, "is read as ultralytics"),
        ({"facts": [{"needle": "abc", "regex": "(?P<colour>x)"}]}, "which is no fact"),
        ({"facts": ["<model>"]}, "too little literal text"),
        ({"remedy": {"set-workspace": [{"code": "x = {{ gb }}"}]}}, "'gb' is undefined"),
        ({"remedy": {"enable-precision": [{"flags": "--fp16"}]}}, "is not in TensorRT 11"),
    ],
)
def test_a_fault_in_a_products_file_is_named(keys, message):
    product = Product.model_validate({"name": "Kiln", "sources": ["run: x"], **keys})
    checked = products.check_product("trtexec", product, default_catalog())
    found = [*products.check_lines("trtexec", product), *checked]
    assert any(message in problem for _, problem in found)
