"""The documented commands, options, fields and links are the real ones."""

import re
import runpy
from importlib import import_module

import pytest
import typer
from support import ROOT, cli

from trt_triage import report
from trt_triage.catalog import default_catalog, helpers, pattern, product, remedy
from trt_triage.cli.entry import COMMANDS

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def real_commands():
    for name in ("diagnose", *COMMANDS):
        command = typer.main.get_command(import_module(f"trt_triage.cli.{name}").app)
        for sub, leaf in getattr(command, "commands", {"": command}).items():
            options = {o for p in leaf.params for o in p.opts if o.startswith("--")}
            yield f"{name} {sub}".removeprefix("diagnose").strip(), options


def test_the_table_of_commands_is_true():
    table = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `trt-triage((?: [a-z]+)*)[^|]*\|[^|]*\|(.*)", table)
    documented = {name.strip(): set(re.findall(r"--[\w-]+", options)) for name, options in rows}
    assert documented == dict(real_commands())


def test_commands_in_docs_and_fixes_use_only_real_options():
    commands, wrong = dict(real_commands()), []
    for path in [*PAGES, *ROOT.glob("patterns/**/*.toml"), *ROOT.glob("kb/*/*.toml")]:
        for line in re.findall(r"trt-triage ([^`|\n\"]*)", path.read_text(encoding="utf-8")):
            name = max((name for name in commands if f"{line} ".startswith(name)), key=len)
            used = set(re.findall(r"(?<!\S)--\w[\w-]*", line.partition(" -- ")[0]))
            used -= (
                default_catalog().kb.flags.keys() if name in ("check", "reduce", "fix") else set()
            )
            wrong += [(path.name, option) for option in used - commands[name] - {"--help"}]
    assert wrong == []


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("json", "Report Environment Files Diagnosis Confirmation Fix Note"),
        ("patterns", "Pattern Matcher Case FixTemplate Reproducer Proof"),
        ("products", "Product Command Remedy Argument Way"),
    ],
)
def test_every_field_is_documented(page, models):
    words = set(
        re.findall(r"`\[*(\w+)[\w.]*\]*`", (ROOT / f"docs/{page}.md").read_text(encoding="utf-8"))
    )
    classes = vars(report) if page == "json" else vars(pattern) | vars(product) | vars(remedy)
    fields = (item for name in models.split() for item in classes[name].model_fields.items())
    assert {field.alias or name for name, field in fields if not field.exclude} <= words


def test_every_remedy_and_filter_is_documented():
    docs = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = [*default_catalog().ids("remedies"), *helpers.FILTERS]
    assert [name for name in names if not re.search(rf"`{name}[`(]", docs)] == []


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https:)([^)#\s]+)", page.read_text(encoding="utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []


def test_the_readmes_answer_and_test_command_are_the_real_ones():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    answer = cli(ROOT / re.search(r"corpus/\S+\.log", readme)[0], env={"COLUMNS": "110"}).stdout
    shown = readme.partition("| trt-triage\n")[2].partition("```")[0].splitlines()
    assert [line for line in shown if line.removesuffix("...").strip() not in answer] == []
    assert re.search(r".*pytest.*", readme)[0] in (ROOT / ".ci/run").read_text()


def test_the_first_page_leads_from_a_failure_to_a_model_that_builds(tmp_path, rtx):
    page = (ROOT / "docs/start.md").read_text(encoding="utf-8")
    commands = re.findall(r"(?m)^trt-triage (.*)", page.replace(" corpus/", f" {ROOT}/corpus/"))
    assert [cli(*line.split(), cwd=tmp_path).returncode for line in commands] == [1, 1, 0, 0]


def test_the_picture_is_the_real_answer(rtx):
    """If not, run docs/example/picture.py. The engine's version may differ."""
    drawn = runpy.run_path(str(ROOT / "docs/example/picture.py"))["picture"]()
    saved = (ROOT / "docs/example/answer.svg").read_text(encoding="utf-8")
    words = [re.sub(r"(?s)<style>.*</style>|<[^>]*>|[\d\s.]", "", svg) for svg in (drawn, saved)]
    assert words[0] == words[1]
