from pathlib import Path

import onnx.defs
import pytest
import tomli

from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.templates import fill

KB = Path(__file__).parents[2] / "kb"


def load(name):
    return tomli.loads((KB / f"{name}.toml").read_text())


@pytest.fixture(scope="module")
def kb():
    return KnowledgeBase(load)


def test_validate_loads_every_file():
    loaded = []
    KnowledgeBase(lambda name: loaded.append(name) or load(name)).validate()
    assert {*loaded, "unexplained"} == {path.stem for path in KB.glob("*.toml")}


def test_a_look_up_loads_only_its_table():
    loaded = []
    KnowledgeBase(lambda name: loaded.append(name) or load(name)).operator("Relu")
    assert loaded == ["operators"]


def test_every_operator_of_a_covered_opset_is_listed(kb):
    newest = kb.releases[-1].max_opset
    schemas = onnx.defs.get_all_schemas_with_history()
    assert {s.name for s in schemas if not s.domain and s.since_version <= newest} <= {
        *kb.operators
    }


def test_rows_refer_to_listed_names(kb):
    operators = load("operators")
    mentioned = {op for limit in kb.limits for op in limit.ops}
    assert {*operators["about"], *operators["rtx_lacks"].split(), *mentioned} <= {*kb.operators}
    assert not {*kb.custom_operators} & {*kb.operators}
    for table in load("flags"), load("api"):
        listed = [name for row in table["cohorts"] for name in row["names"].split()]
        assert len(listed) == len(set(listed))
        assert {name for row in table["changes"] for name in row["names"].split()} <= set(listed)


def test_operators(kb):
    assert kb.operator("GridSample").since == "8.5"
    assert not kb.operator("GridSample").exists("8.4.3")
    assert kb.operator("Col2Im").since is None
    assert kb.operator("NonZero").exists("10.3") and not kb.operator("NonZero").rtx
    assert kb.operator("RoiAlign").rtx and kb.operator("RoiAlign").fails_on_rtx_alone
    assert kb.custom_operator("mmdeploy::TRTBatchedNMS").project == "MMDeploy"
    assert kb.custom_operator("BatchedNMS_TRT").versions == "<11.0"


def test_limits(kb):
    assert kb.limit("TopK", "initializer", 1).applies("8.5.3")
    assert not kb.limit("TopK", "initializer", 1).applies("8.6.1")
    assert kb.limit("GridSample", "rank", 0).lifted == kb.operator("DFT").since == "11.2"
    assert kb.data_type("uint8").since == "8.5"


@pytest.mark.parametrize("spelling", ["8.6", "86", 86, "sm_86", "SM86", "0x806"])
def test_gpu_in_any_spelling(kb, spelling):
    assert kb.gpu(spelling).capability == "8.6"


def test_platforms(kb):
    assert kb.gpu("0xc00").first == "10.8"
    assert kb.gpu("7.0").versions == "<=10.4"
    assert kb.jetpack("8.5.2.2").jetpack == kb.jetpack("8.5").jetpack == "5.1"
    assert kb.first_jetpack("8.6").boards == ["Orin"]
    assert kb.first_jetpack("10.0").tensorrt == "10.3.0"
    assert kb.release("10.3.0.26").max_opset == 20
    assert kb.deepstream("7.1") == "10.3.0"
    assert kb.gpu("sm_121").first == "10.14"
    assert [kb.first_jetpack(v).jetpack for v in ("11.0", "11.5")] == ["7.2.2", "7.3"]
    assert kb.covers("11.5.1") and not kb.covers("12.0")


def test_unknowns_are_none(kb):
    assert kb.jetpack("8.5.3") is kb.first_jetpack("99") is kb.release("8.1") is None
    assert kb.api("Builder.num_bindings") is kb.limit("Relu", "rank", 0) is None
    for look_up in kb.operator, kb.custom_operator, kb.flag, kb.api, kb.gpu, kb.data_type:
        assert look_up("nonsense") is look_up(None) is None


def test_api(kb):
    assert kb.api("tensorrt.tensorrt.Builder.max_workspace_size").removed == "8.0"
    assert kb.api("max_workspace_size").removed == "10.0"
    assert "enqueueV3" in kb.api("nvinfer1::IExecutionContext::enqueueV2").after
    assert kb.api("tensorrt.UffParser").removed == "9.0"
    assert kb.api("NetworkDefinitionCreati.EXPLICIT_BATCH").removed == "11.0"
    assert kb.api("IBuilder::setMemoryPoolLimit") is None


def test_misspelt_flags(kb):
    assert kb.nearest_flag("--saveengine") == kb.nearest_flag("--save_engine") == "--saveEngine"
    assert kb.nearest_flag("--saveEngine") is kb.nearest_flag("--mystery") is None


def test_without_flags(kb):
    argv = ["trtexec", "--shapes=x:1", "--shapesCalib", "--fp16"]
    assert kb.without_flags(argv, "--shapes --fp16") == ["trtexec", "--shapesCalib"]


@pytest.mark.parametrize(
    ("given", "version", "expected"),
    [
        ("--workspace=4096 --explicitBatch --fp16", "10.3", "--memPoolSize=workspace:4096 --fp16"),
        (
            "--workspace=4096 --fp16 --buildOnly",
            "11.0",
            "--memPoolSize=workspace:4096 --skipInference",
        ),
        ("--memPoolSize=workspace:512M --skipInference", "8.2.1", "--workspace=512 --buildOnly"),
        ("--staticPlugins=a.so --stronglyTyped", "8.5", "--plugins=a.so"),
        ("--workspace=1 --mystery fp16", "8.6", "--workspace=1 --mystery fp16"),
    ],
)
def test_corrected_command(kb, given, version, expected):
    assert kb.corrected_command(["trtexec", *given.split()], version)[1:] == expected.split()


@pytest.mark.parametrize(
    ("text", "versions", "names"),
    [
        ("--fp16", "", ["--fp16"]),
        ("--fp16", ">=8.2,<11", []),
        ("trtexec --workspace=1 \\\n --ni", ">=8.5", ["--workspace", "--ni"]),
        ("trtexec --fp61", "", ["--fp61"]),
        ("polygraphy run m.onnx --fp16 --output x", "", []),
        ("trtexec --onnx=m.onnx 2>&1 | trt-triage --model m.onnx", "", []),
        ("trt-triage --trtexec bin/x --model m.onnx", "", []),
        ("config.set_flag(trt.BuilderFlag.FP16)", ">=10", ["BuilderFlag.FP16"]),
        ("context->enqueueV3(stream);", ">=8.4", ["enqueueV3"]),
        ("context.execute_async_v3(s)  # not context.execute_async_v2", ">=8.5", []),
        ("x.astype(np.int64), conv.kernel_size, onnx.TensorProto.INT64", "", []),
    ],
)
def test_unavailable(kb, text, versions, names):
    problems = kb.unavailable(text, versions)
    assert len(problems) == len(names)
    assert all(name in problem for name, problem in zip(names, problems, strict=True))


def test_templates_paste_snippets_unquoted(kb):
    code = fill("{{ kb.api('enqueueV2').after }}", {"kb": kb}, "code")
    assert code.endswith("\ncontext->enqueueV3(stream);")


def test_replacement_code_exists_where_the_name_does_not(kb):
    for change in load("api")["changes"]:
        entry = kb.api(change["names"].split()[0])
        if entry.before:
            # Memory pools came in 8.4; that snippet's comment serves 8.0 and 8.2.
            removed = "8.4" if entry.removed == "8.0" else entry.removed
            releases = f"=={removed}" if removed else f"<{entry.since}"
            assert kb.unavailable(entry.after, releases) == []
