"""The whole site is built once, and tried in a browser."""

import html
import os
import posixpath
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import CORPUS, ROOT, cli

from trt_triage.authoring.site.lookup import literals
from trt_triage.authoring.site.manual import manual_pages
from trt_triage.authoring.site.page import SourceFiles
from trt_triage.catalog import default_catalog
from trt_triage.match import examine

REPOSITORY = "https://example.test/team/trt-triage"
MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
OWN_PATTERN = f"""
format = 1
role = "warning"
title = "The kiln {MARKUP} is at {{{{ heat }}}} degrees"
cause = "Run `dmesg | tail`. {MARKUP}"
near_misses = ["[W] kiln is fine"]

[[match]]
needle = "kiln overheated"
regex = 'kiln overheated at (?P<heat>\\d+)'
examples = ["[W] </title>{MARKUP} kiln overheated at 1371"]

[[fix]]
summary = "Cool it"
before = "kiln.heat()"
after = "kiln.cool()\\n\\nprint('a | b')"
sources = ["run: a kiln"]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    own, folder = tmp_path_factory.mktemp("own"), tmp_path_factory.mktemp("site")
    (own / "kiln-overheated.toml").write_text(OWN_PATTERN, encoding="utf-8")
    run = cli("pattern", "site", folder, "--patterns", own, "--repository", REPOSITORY)
    assert run.returncode == 0, run.stderr
    return folder


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), ""
    )
    if not path and os.environ.get("TRT_TRIAGE_TEST_BROWSER") != "required":
        pytest.skip("no Chromium is on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def address(site):
    """Below a folder, as on GitHub Pages."""
    handler = partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@pytest.fixture
def tab(browser, address, site):
    """On the front page. Any script error, or any request for more than a file, fails the test."""
    context = browser.new_context(
        base_url=address, permissions=["clipboard-read", "clipboard-write"]
    )
    tab, errors, requests = context.new_page(), [], []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("console", lambda said: said.type == "error" and errors.append(said.text))
    tab.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    tab.goto("index.html")
    yield tab
    context.close()
    assert errors == []
    files = (url.removeprefix(address).removeprefix(f"{site.as_uri()}/") for url in requests)
    assert [name for name in files if not (site / name).is_file()] == []


def paste(tab, text):
    """The pages that the box lists."""
    tab.locator("#lookup textarea").evaluate(
        "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')) }", text
    )
    tab.wait_for_function("document.getElementById('results').ariaBusy == 'false'")
    links = tab.locator(".result > a").evaluate_all("links => links.map(link => link.pathname)")
    return [re.search(r"[^/]+/[^/]+(?=\.html)", link)[0] for link in links]


def test_every_pattern_and_product_has_a_page_and_no_link_is_broken(site):
    catalog = default_catalog()
    names = {path.relative_to(site).as_posix() for path in site.rglob("*")}
    assert {f"errors/{entry.id}.html" for entry in catalog.entries()} <= names
    assert {f"products/{id}.html" for id in catalog.ids("products")} <= names
    pages = {n: (site / n).read_text(encoding="utf-8") for n in names if n.endswith(".html")}
    del pages["404.html"]
    broken, linked = set(), set()
    for name, text in pages.items():
        for target in set(re.findall(r'<a [^>]*?href="([^"#]+)', text)):
            if target.startswith(f"{REPOSITORY}/blob/HEAD/"):
                broken |= {target} if not (ROOT / target.partition("HEAD/")[2]).exists() else set()
            elif "://" not in target:
                linked.add(posixpath.normpath(posixpath.join(posixpath.dirname(name), target)))
    assert broken | (linked - names) == set()
    assert pages.keys() - linked == set()


def test_no_markup_is_left_unrendered(site):
    for path in site.rglob("*.html"):
        body = path.read_text(encoding="utf-8").partition("<article")[2].partition("</article")[0]
        words = html.unescape(re.sub(r"(?s)<code.*?</code>", "", body))
        assert re.findall(r'```|=== "|\?\?\? |!!! |\{ ?[.#]\w|\]\(|\|---|¦', words) == [], path.name


def test_the_steps_of_the_manual_are_one_list(site):
    page = (site / "manual/contributing.html").read_text(encoding="utf-8")
    firsts = re.findall(r"(?m)^1\. ", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"))
    assert page.count("<ol>") == len(firsts) > 0


def test_corpus_logs_and_their_root_errors_find_their_page_first(tab):
    logs = [log for log in CORPUS.values() if log.expectation.patterns[:1] not in ([], ["unknown"])]
    for part in (lambda log: log.text, lambda log: examine(log.text).findings[0].evidence[0].text):
        pages = {log.path.stem: f"errors/{log.expectation.patterns[0]}" for log in logs}
        firsts = {log.path.stem: paste(tab, part(log))[:1] for log in logs}
        missed = {name: first for name, first in firsts.items() if first != [pages[name]]}
        assert len(missed) <= 0.05 * len(logs), missed


def test_the_examples_of_patterns_find_their_page_first(tab):
    catalog = default_catalog()
    ids = [entry.id for entry in catalog.entries()]
    paste(tab, "anything")
    firsts = tab.evaluate(
        "logs => logs.map(log => lookUp(LOOKUP_INDEX, log).found[0]?.page)",
        [catalog.pattern(id).examples[0] for id in ids],
    )
    missed = [id for id, first in zip(ids, firsts, strict=True) if first != f"errors/{id}"]
    assert len(missed) <= 0.05 * len(ids), missed


def test_a_log_that_passed_shows_no_error_and_a_long_one_is_read_to_its_middle(tab):
    passed = [log for name, log in CORPUS.items() if name.startswith("passed-")]
    assert passed
    for log in passed:
        paste(tab, log.text)
        assert "No known root error" in tab.inner_text("#results"), log.path.name
    noise = "[I] step done\n" * 3000
    found = paste(tab, noise + CORPUS["reshape-volume"].text + noise)
    assert found[0] == "errors/reshape-volume"


def test_an_operator_leads_to_its_own_releases(tab):
    paste(tab, "No importer registered for op: GridSample")
    assert "8.6" not in tab.inner_text("#results")
    tab.click(".result:first-child .operator a")
    facts = tab.locator("article table").first.inner_text()
    assert "8.5 or later" in facts
    assert "JetPack 5.1 or later" in facts


def test_real_names_closing_lines_and_plain_words(tab, site):
    tab.goto((site / "errors/kiln-overheated.html").as_uri())  # No server is needed.
    line = "IElementWiseLayer /embeddings/Add_1: broadcast dimensions must be conformable"
    assert paste(tab, line)[0] == "errors/broadcast-mismatch"
    assert paste(tab, f"[E] Engine set up failed\n[E] {line}") == ["errors/broadcast-mismatch"]
    assert (
        paste(tab, "my zorblat says the kiln has too many degrees")[0] == "errors/kiln-overheated"
    )
    assert paste(tab, "GridSample")[0] == "operators/GridSample"
    assert paste(tab, "zorblat") == []
    assert "trt-triage build.log" in tab.inner_text("#results")


def test_html_in_a_log_or_in_a_pattern_stays_text(tab):
    assert paste(tab, f"[W] {MARKUP} kiln overheated at 9") == ["errors/kiln-overheated"]
    assert MARKUP in tab.inner_text("#results samp")
    for _ in ("the front page", "the pattern's page"):
        assert tab.locator("body img, article script").count() == 0
        assert tab.evaluate("window.ran") is None
        tab.goto("errors/kiln-overheated.html")
    assert MARKUP in tab.title()


def test_a_page_marks_placeholders_and_its_code_copies_whole(tab):
    tab.goto("errors/kiln-overheated.html")
    assert tab.inner_text("h1 .placeholder") == "‹heat›"
    assert "1371" not in tab.inner_text("h1")
    assert "dmesg | tail" in tab.inner_text("article")
    tab.locator(".language-python", has_text="cool").locator("button").click()
    assert tab.evaluate("navigator.clipboard.readText()").strip() == "kiln.cool()\n\nprint('a | b')"


def test_on_a_phone_the_box_shows_and_a_table_keeps_its_header(tab):
    tab.set_viewport_size({"width": 360, "height": 640})
    for name in ("index", "errors/unsupported-operator", "manual/commands", "operators"):
        tab.goto(f"{name}.html")
        assert 0 < tab.locator("#lookup textarea").bounding_box()["y"] < 400
        assert tab.locator("h1").bounding_box()["height"] < 160
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    header = tab.locator("th").first
    before = header.bounding_box()["y"]
    assert tab.locator("table").first.evaluate("table => (table.scrollTop = 900, table.scrollTop)")
    assert header.bounding_box()["y"] == pytest.approx(before, abs=2)


def test_with_no_repository_the_manual_links_to_copies():
    files = SourceFiles("")
    answers = next(page for page in manual_pages(files) if page.name == "manual/answers")
    assert "(../source/github/workflows/pages.yml.txt)" in answers.markdown
    assert files.copies["source/github/workflows/pages.yml.txt"].is_file()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r"has count (?P<have>\d+) but", ["has count ", " but"]),
        (r"<layer>: colou?r \[x\]", [": colo", "r [x]"]),
        (r"lib(?:nvinfer|nvonnx)\.so(?: found)?", ["lib", [["nvinfer"], ["nvonnx"]], ".so"]),
        (r"gone(?! for good)[)|]", ["gone"]),
        (r"this|\d+", []),
        (r"(?i)any case", []),
    ],
)
def test_the_literals_of_a_regex(expression, expected):
    assert literals(expression) == expected


def test_a_folder_that_holds_anything_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    for target in (tmp_path, tmp_path / "index.html"):
        assert cli("pattern", "site", target).returncode == 2
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_bad_address_is_refused(tmp_path):
    run = cli("pattern", "site", tmp_path, "--repository", "team/trt-triage")
    assert (run.returncode, "--repository must be" in run.stderr) == (2, True)
