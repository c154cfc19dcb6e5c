"""An article is true for every reader. The pattern here is the tests' own."""

import pytest
from support import cli

from trt_triage.advise.placeholders import Placeholders, plainest, say_the_same
from trt_triage.advise.reference import article
from trt_triage.catalog import open_catalog
from trt_triage.render.reference import article_markdown, releases

PATTERN = """
format = 1
role = "cause"
title = "The kiln cannot bake {{ op }}"
cause = '''
It needs TensorRT {{ kb.operator(op).since }}.{% if mib %} It took {{ mib }} MiB.{% endif %}'''
near_misses = ["[E] kiln is fine"]
no_reproducer = "It needs a kiln."

[[match]]
needle = "kiln cannot bake"
regex = 'kiln cannot bake (?P<op>\\w+)(?: in (?P<mib>\\d+))?'
examples = [
  "[E] kiln cannot bake Gelu in 123",
  "[E] kiln cannot bake Mish",
  "[W] the door is open\\n[E] kiln cannot bake Gelu",
]

[[case]]
id = "door-open"
clues = ["the door is open"]
title = "The kiln's door is open"
cause = "The heat gets out."

[[fix]]
summary = "Give it {{ mib }} MiB"
when = "mib"
remedy = "set-workspace"
arguments = { mib = "mib" }

[[fix]]
summary = "Cool the board"
only = ["jetson"]
command = "sudo jetson_clocks --fan"
sources = ["run: a kiln"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")
    (folder / "kiln-cold.toml").write_text(PATTERN, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def kiln(folder):
    catalog = open_catalog([folder])
    return article(catalog, catalog.entry("kiln-cold"))


def test_each_case_is_given_once_with_placeholders(kiln):
    general, door = kiln.cases
    assert kiln.title == "The kiln cannot bake ‹operator›"
    assert general.cause == "It needs TensorRT ‹release›. It took ‹mib› MiB."
    assert general.placeholders == {"‹operator›": "Gelu", "‹release›": "10.0", "‹mib›": "123"}
    assert (door.title, door.clue) == ("The kiln's door is open", "the door is open")
    assert kiln.depends_on == ["operator"]


def test_a_fix_says_whom_it_is_for_and_whose_values_it_holds(kiln):
    workspace, fan = kiln.cases[0].options
    assert {"trtexec", "python-api", "ultralytics"} <= {r.product for r in workspace.recipes}
    assert (workspace.summary, workspace.placeholders) == ("Give it ‹mib› MiB", {"‹mib›": "123"})
    assert (fan.audience, fan.worked_for) == ("Jetson", None)
    assert [option.first_in for option in kiln.cases[1].options] == [1]
    assert "Only for the example, where `‹mib›` is `123`" in article_markdown(kiln)


def test_explain_gives_a_products_own_way(folder):
    explain = ("explain", "kiln-cold", "--patterns", folder)
    assert "yolo export" not in cli(*explain).stdout
    assert "yolo export" in cli(*explain, "--product", "ultralytics").stdout
    wrong = cli(*explain, "--product", "oven")
    assert (wrong.returncode, "deepstream" in wrong.stderr) == (2, True)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ('{{ node or "A Conv" }} fails', "A Conv fails"),
        ("{{ 'from ' ~ size if size else 'never' }}", "from ‹size›"),
        (
            "{{ size }}, {{ size | string }} and {{ size | round_up(8) }}",
            "‹size›, ‹size› and ‹size2›",
        ),
        ("{{ absent or 3840 }} or {{ size or 3840 }}", "3840 or ‹size›"),
        ("{{ 'a %s by %s' % (size, node) }}", "a ‹size› by ‹node›"),
        ("So. {{ advice }}", "So."),
        ("{{ size // 0 }} left", "... left"),
    ],
)
def test_no_value_of_the_example_is_printed(template, expected):
    values = {"node": "/a/Conv", "size": 5, "advice": "Only this one needs it."}
    assert Placeholders(values, lambda _: False).fill(template) == expected


def test_texts_are_one_only_if_they_differ_in_the_values_that_they_quote():
    plain = "The kiln is too hot to open. Let it cool."
    assert say_the_same(plain, "The kiln ‹name› is too hot to open. It is at ‹heat›. Let it cool.")
    assert say_the_same(plain, "The kiln is too hot to open. Wait ‹hours› hours.")
    assert not say_the_same(plain, "The kiln is too cold to open. Let it cool.")
    assert not say_the_same(plain, f"{plain} Its fan is broken.")


def test_a_title_loses_placeholders_but_gains_no_claim():
    title = "The pot was made in ‹age› kiln than this one"
    others = [title.replace("‹age›", word) for word in ("an older", "?", "another")]
    assert plainest(title, others) == others[2]
    assert plainest("‹pot› is too large to fit", ["is too large to fit"]).startswith("‹pot›")


def test_a_range_of_releases_in_words():
    assert releases(">=8.2,<11") == "TensorRT 8.2 or later, before 11"
    assert releases("") == ""
