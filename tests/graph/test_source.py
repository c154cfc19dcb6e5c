import os
import random

import model_cases as cases
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from trt_triage.errors import InputError
from trt_triage.fix.editing import loading
from trt_triage.graph.runtime.reference import Reference, ReferenceFailure
from trt_triage.graph.source import inline, read_source

SHAPES = {"x": (1, 3, 8, 8)}


def external(save):
    return save(cases.wildcard_channels(), save_as_external_data=True, location="weights.bin")


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = location if entry.key == "location" else entry.value
    path.write_bytes(model.SerializeToString())


def test_large_weights_stay_on_disk_and_read_back_equal(save):
    model = cases.wildcard_channels()
    source = read_source(save(model))
    assert source.proto.ByteSize() < 5000 < model.ByteSize() / 50
    for tensor, original in zip(
        source.proto.graph.initializer, model.graph.initializer, strict=True
    ):
        if tensor.external_data:
            inline(tensor, source.folder)
        assert np.array_equal(numpy_helper.to_array(tensor), numpy_helper.to_array(original))


@pytest.mark.parametrize("limit", [loading.SINGLE_FILE_BYTES, 10])
def test_saving_keeps_the_outputs(save, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(loading, "SINGLE_FILE_BYTES", limit)
    source, copy = read_source(external(save)), tmp_path / "elsewhere" / "copy.onnx"
    copy.parent.mkdir()
    loading.save_model(loading.load_model(source), copy)
    assert len(list(copy.parent.iterdir())) == (2 if limit == 10 else 1)
    outputs = [Reference(s).run_at(SHAPES)["y"] for s in (source, read_source(copy))]
    assert outputs[0].any()
    assert np.array_equal(*outputs)


def test_saving_never_overwrites(save):
    path = save(cases.crop())
    before = path.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        loading.save_model(loading.load_model(read_source(path)), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"just some words", "not an ONNX model"),
        (cases.wildcard_channels().SerializeToString()[:90_000], "truncated"),
        (onnx.ModelProto(ir_version=8).SerializeToString(), "not a whole ONNX model"),
    ],
    ids=["empty", "lfs", "zip", "text", "truncated", "hollow"],
)
def test_what_is_not_a_model_is_named(tmp_path, content, complaint):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        read_source(tmp_path / "m.onnx")


def test_damage_anywhere_gives_a_model_or_an_input_error(tmp_path):
    data, path = cases.position_table().SerializeToString(), tmp_path / "m.onnx"
    rng, refused = random.Random(0), 0
    for _ in range(200):
        damaged = bytearray(data)
        damaged[rng.randrange(600)] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            read_source(path)
        except InputError:
            refused += 1
    assert 0 < refused < 200


@pytest.mark.parametrize("way", ["parent", "absolute", "link"])
def test_external_data_outside_the_folder_is_refused(save, tmp_path, way):
    path, inner = external(save), tmp_path / "inner"
    inner.mkdir()
    path = path.rename(inner / path.name)
    if way == "link":
        (inner / "weights.bin").symlink_to(tmp_path / "weights.bin")
    else:
        relocate(path, "../weights.bin" if way == "parent" else str(tmp_path / "weights.bin"))
    with pytest.raises(InputError, match="outside the model's folder"):
        read_source(path)


def test_missing_and_short_external_data(save, tmp_path):
    path = external(save)
    os.truncate(tmp_path / "weights.bin", 2000)
    with pytest.raises(InputError, match="truncated"):
        read_source(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(InputError, match="is missing"):
        read_source(path)


def test_a_download_cache_of_links_is_read(save, tmp_path):
    path, snapshot = external(save), tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(path)
    (snapshot / "weights.bin").symlink_to((tmp_path / "weights.bin").rename(tmp_path / "3f9a"))
    outputs = Reference(read_source(snapshot / "model.onnx")).run_at(SHAPES)
    assert outputs["y"].shape == (1, 32, 4, 4)


def test_the_reference_refuses_shapes_that_cannot_run(save):
    with pytest.raises(ReferenceFailure):
        Reference(read_source(save(cases.crop()))).run_at({"x": (1, 3, 20, 20)})
