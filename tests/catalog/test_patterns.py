"""`pattern check`, with one case for each pattern, product, remedy and log of the corpus."""

from contextlib import closing

import pytest

from trt_triage.authoring import review
from trt_triage.authoring.corpus import corpus_files
from trt_triage.authoring.snippets import SnippetRunner
from trt_triage.catalog import default_catalog, sources
from trt_triage.engines import embedded_engine

PATTERNS = sources.toml_files(sources.PATTERNS)


def each(files):
    return pytest.mark.parametrize("file", files, ids=[file.stem for file in files])


@pytest.fixture(scope="module")
def runners():
    with embedded_engine() as engine, closing(SnippetRunner(allowed=True)) as snippets:
        yield engine, snippets


@each(PATTERNS)
def test_a_pattern_passes_review_on_the_real_engine(file, runners):
    result, catalog = review.Review(), default_catalog()
    problems = [*review.check_file(file), *review.check_pattern(file, catalog, *runners, result)]
    assert [str(problem) for problem in problems] == []
    assert all(reason.endswith("is not installed") for reason in result.proofs.not_run)
    pattern = catalog.pattern(file.stem)
    if any(reproducer.on_rtx == "reproduced" for reproducer in pattern.reproducer):
        assert result.reproduced == [file.stem]


@each([*sources.toml_files(sources.PRODUCTS), *sources.toml_files(sources.REMEDIES)])
def test_a_product_or_remedy_passes_review(file):
    problems = [*review.check_file(file), *review.check_shared(file, default_catalog())]
    assert [str(problem) for problem in problems] == []


@each(corpus_files(sources.CORPUS))
def test_a_log_of_the_corpus_gives_what_its_header_says(file):
    assert [str(problem) for problem in review.check_log(file, default_catalog())] == []


def test_a_pattern_lies_in_its_products_folder():
    catalog = default_catalog()
    products = set(catalog.ids("products"))
    folders = {f.stem: f.parent.name if f.parent.name in products else None for f in PATTERNS}
    assert {id: catalog.pattern(id).product for id in folders} == folders
