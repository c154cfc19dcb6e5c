from trt_triage.authoring.review import review
from trt_triage.engines import embedded_engine


def test_every_pattern_passes_review_on_the_real_engine():
    with embedded_engine() as engine:
        result = review((), (), engine, run_python=True)
    assert [str(problem) for problem in result.problems] == []
    assert len(result.reproduced) >= 80
    assert len(result.proofs.worked) >= 35
    assert all(reason.endswith("is not installed") for reason in result.proofs.not_run)
