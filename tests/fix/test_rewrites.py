import ast
import re
from pathlib import Path

import onnx
import pytest
from fix.nesting import NESTINGS, in_branches, in_loop
from fix.rewrite_cases import FITS, LOSSY, NEAR_MISSES, profile_of

from trt_triage.catalog import open_catalog
from trt_triage.engines import Job
from trt_triage.fix.compare import Baseline
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.loading import normalized
from trt_triage.fix.editing.rewrite import Target, all_rewrites, apply
from trt_triage.graph.protos import walk
from trt_triage.graph.source import Source
from trt_triage.report import Grade
from trt_triage.versions import in_range


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.rewrite)


def changes_interface(case):
    grade = all_rewrites()[case.rewrite].grade
    return grade is Grade.INTERFACE or case.rewrite == "keep-dimension"


def rewritten(case, folder, nest=lambda model: model):
    source = normalized(Source(folder / "model.onnx", nest(case.model()), folder))
    node = next((n.name for n in source.proto.graph.node if n.op_type == case.op), None)
    facts = Facts(source, profile_of(source.proto))
    edited = apply(all_rewrites()[case.rewrite], facts, Target(case.op, node))
    return edited and edited.source


def comparisons(case, folder, nest=lambda model: model):
    original = Source(folder / "model.onnx", nest(case.model(case.like)), folder)
    result = rewritten(case, folder, nest)
    assert result, "the rewrite did not fit"
    nodes = result.proto.graph.node
    inside = list(walk(nodes))[len(nodes) :] if nest is in_branches else walk(nodes)
    assert case.gone not in {node.op_type for node in inside}
    onnx.checker.check_model(result.proto, full_check=True)
    new_interface = changes_interface(case)
    return Baseline(original, profile_of(original.proto)).compare(result, new_interface)


@each(FITS)
def test_outputs_are_the_same(case, tmp_path):
    results = comparisons(case, tmp_path)
    assert [result.problem for result in results] == [None] * len(results)
    assert all(result.elements for result in results if result.data == "typical")


@pytest.mark.parametrize("nest", NESTINGS)
@each([case for case in FITS if case.nests and not changes_interface(case)])
def test_it_works_inside_functions_and_subgraphs(case, nest, tmp_path):
    if nest is in_loop and case.opset < 11:
        pytest.skip("before opset 11, a Loop must carry a value")
    assert not any(result.problem for result in comparisons(case, tmp_path, nest))


@each(LOSSY)
def test_a_lossy_rewrite_runs_and_is_seen_to_differ(case, tmp_path):
    results = comparisons(case, tmp_path)
    assert all(result.ran for result in results)
    results = [result for result in results if result.data == "typical"]
    assert all(result.problem for result in results)
    assert max(result.difference for result in results) <= 1


@each([case for case in FITS + LOSSY if in_range("1.7", all_rewrites()[case.rewrite].releases)])
def test_tensorrt_builds_the_result(case, rtx, tmp_path):
    profile = profile_of(case.model())
    if case.rtx_refuses:
        assert rtx.run(Job(case.model().SerializeToString(), profile)).status == "failed"
    run = rtx.run(Job(rewritten(case, tmp_path).proto.SerializeToString(), profile))
    assert run.status == "ok", run.log


@each(NEAR_MISSES)
def test_near_misses_are_left_alone(case, tmp_path):
    assert rewritten(case, tmp_path) is None


def test_every_rewrite_has_a_case():
    assert {case.rewrite for case in FITS + LOSSY} == set(all_rewrites())


@pytest.mark.parametrize("name", all_rewrites())
def test_a_rewrite_declares_its_limits_and_its_pytorch(name):
    rewrite = all_rewrites()[name]
    assert rewrite.caveat or rewrite.grade in (Grade.EXACT, Grade.RANGE, Grade.ASSUMED)
    for before, after in filter(any, [(rewrite.before, rewrite.after), *rewrite.examples.values()]):
        assert ast.dump(ast.parse(before)) != ast.dump(ast.parse(after))


@pytest.mark.parametrize("name", all_rewrites())
def test_the_patterns_that_a_rewrite_answers_exist(name):
    rewrite, catalog = all_rewrites()[name], open_catalog(())
    assert rewrite.patterns or rewrite.needed_by
    assert set(rewrite.patterns) <= {entry.id for entry in catalog.entries()}


def test_the_manual_lists_every_rewrite_with_its_grade():
    manual = (Path(__file__).parents[2] / "docs/fix.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"(?m)^\| `(.+?)` \| (.+?) \|", manual.partition("## Rewrites")[2]))
    assert listed == {name: rewrite.grade.value for name, rewrite in all_rewrites().items()}
