"""format1/ holds patterns as format 1 was first released. Never edit them."""

from pathlib import Path

import pytest
from support import diagnose

from trt_triage.authoring.review import review
from trt_triage.catalog import open_catalog, sources

FROZEN = Path(__file__).parent / "format1"


@pytest.mark.parametrize("file", sources.toml_files(FROZEN), ids=lambda file: file.stem)
def test_every_key_of_an_old_file_is_kept(file):
    written = sources.read_toml(file)
    assert sources.read_pattern(file).model_dump(by_alias=True, exclude_unset=True) == written
    assert open_catalog([FROZEN]).pattern(file.stem) == sources.read_pattern(file)


def test_old_files_pass_review_with_the_digests_that_they_had(rtx):
    result = review([FROZEN], (), rtx)
    assert [str(problem) for problem in result.problems] == []
    assert "reshape-volume" in result.reproduced


def test_an_old_file_keeps_its_fixes_and_their_order():
    log = "NvDsInferContext[UID 1]: x\n[E] [TRT] Error Code 1: Version tag does not match."
    [found] = diagnose(log, patterns=[FROZEN]).diagnoses
    assert found.fixes[0].summary == "Have DeepStream build the engine again, on this machine"
    assert [fix.kind for fix in found.fixes] == ["cure"] * 4
