from trt_triage.authoring.review import review
from trt_triage.confirm.engines import embedded_engine


def test_every_pattern_passes_review_on_the_real_engine():
    with embedded_engine() as engine:
        result = review((), (), engine)
    assert [str(problem) for problem in result.problems] == []
    assert len(result.reproduced) >= 80
