"""Secrets are planted in every kind of field, and looked for in the bytes that `reduce` writes."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from model_cases import parse, profile
from onnx import TensorProto, helper, numpy_helper

from trt_triage.engines.builds import OutOfTime
from trt_triage.reduce.fields import parts
from trt_triage.render.in_model import reduction_contents
from trt_triage.render.markdown import render_reduction

CLAIM = "none of your weights"
WORD = "quokka"
PATHS = [
    "/home/{}/net/Conv",
    "C:\\Users\\{}\\w",
    "/lab/{}/net.py:12",
    "{}/last.ckpt",
    "/data/{}/Det",
]
UNKNOWN_FIELD = b"\xfa\xf0\x04\x06" + WORD.encode()
"""Field 9999, with six bytes."""


class Planter:
    """Makes values, and remembers each way in which protobuf could store them."""

    def __init__(self, seed):
        self.random, self.needles = random.Random(seed), {WORD.encode()}

    def numbers(self, dtype, count=None):
        count = count or self.random.choice([1, 2, 5, 8, 9, 40, 64, 65, 1500])
        values = np.array([self.random.randrange(1 << 22, 1 << 24) for _ in range(count)], dtype)
        for value in (values[0], values[-1]):
            self.needles.add(value.tobytes())
            self.needles.add(TensorProto(int64_data=[int(value)]).SerializeToString()[2:])
        return values

    def text(self):
        return self.random.choice(PATHS).format(WORD) + "x" * self.random.choice([0, 0, 5000])

    def name(self, plain):
        path = self.random.choice(PATHS).format(f"{WORD}{self.random.randrange(10**6)}")
        return self.random.choice([path, plain])

    def tensor(self, name="", dtypes=("f4", "f8", "i4", "i8", "u8", "text", "bytes", "lying")):
        dtype = self.random.choice(dtypes)
        if dtype == "text":
            return helper.make_tensor(name, TensorProto.STRING, [1], [self.text().encode()])
        if dtype in ("bytes", "lying"):
            kind = self.random.choice([TensorProto.UINT8, TensorProto.INT8, TensorProto.BOOL])
            dims = [len(WORD) if dtype == "bytes" else 1]
            return TensorProto(name=name, data_type=kind, dims=dims, raw_data=WORD.encode())
        values = self.numbers(dtype)
        if self.random.random() < 0.5:
            return numpy_helper.from_array(values, name)
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        return helper.make_tensor(name, kind, values.shape, values.tolist())

    def sparse(self):
        values = numpy_helper.from_array(self.numbers("f4"), "sparse")
        indices = numpy_helper.from_array(self.numbers("i8", values.dims[0]))
        return helper.make_sparse_tensor(values, indices, [1 << 24])

    def graph(self, depth):
        constant = self.random.choice(["value", "value_ints", "value_float", "value_string"])
        nodes = [
            helper.make_node("Constant", [], ["c"], **{constant: self.attributes(0)[constant]}),
            helper.make_node("LeakyRelu", ["c"], ["l"], alpha=self.numbers("f4", 1).item()),
            helper.make_node("Pad", ["l"], ["p"], mode=self.text()),
            helper.make_node("Inner", ["p", "w"], ["o"], domain="local", **self.some(depth - 1)),
        ]
        output = helper.make_tensor_value_info("o", TensorProto.FLOAT, [self.name("n")])
        return helper.make_graph(
            nodes, self.name("g"), [], [output], [self.tensor("w")], None, None, [self.sparse()]
        )

    def attributes(self, depth):
        made = {
            "value": self.tensor(self.name("t")),
            "value_int": self.numbers("i8", 1).item(),
            "value_ints": self.numbers("i8").tolist(),
            "value_float": self.numbers("f4", 1).item(),
            "value_floats": self.numbers("f4").tolist(),
            "value_string": self.text(),
            "texts": [self.text()] * self.random.choice([1, 20]),
            "blob": self.numbers("f4").tobytes(),
            "tensors": [self.tensor(), self.tensor()],
            "sparse": self.sparse(),
            "sparses": [self.sparse()],
            "type": helper.make_tensor_type_proto(TensorProto.FLOAT, [self.name("n")]),
        }
        if depth > 0:
            made |= {"body": self.graph(depth), "bodies": [self.graph(depth)]}
        return made

    def some(self, depth):
        return {k: v for k, v in self.attributes(depth).items() if self.random.random() < 0.7}

    def annotate(self, model):
        model.producer_name = model.producer_version = model.domain = WORD
        model.training_info.add().algorithm.initializer.append(self.tensor("trained"))
        for part in list(parts(model)):
            fields = part.DESCRIPTOR.fields_by_name
            for name in set(fields) & {"doc_string", "denotation"}:
                setattr(part, name, WORD)
            if "metadata_props" in fields:
                part.metadata_props.add(key=WORD, value=WORD)
            if "quantization_annotation" in fields:
                part.quantization_annotation.add(tensor_name=WORD)
                part.value_info.add(name=WORD)
            part.MergeFromString(UNKNOWN_FIELD)


def plugin(planter):
    """With weights as inputs, one of them computed from others, and every kind of attribute."""
    model = parse("g (float[n,4] x) => (float[n,4] y) { sum = Add(a, a)  y = local.P(x, w, sum) }")
    weights = [planter.tensor("a", ["f4"]), planter.tensor(planter.name("w"), ["f4", "i4", "i8"])]
    model.graph.initializer.extend(weights)
    node = model.graph.node[1]
    node.input[1], node.name = weights[1].name, planter.name("P")
    node.attribute.extend(helper.make_attribute(*item) for item in planter.some(2).items())
    return model


def standard(planter):
    model = parse("g (int32[n,4] x) => (int32[n,2] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(
        numpy_helper.from_array(planter.numbers("i4", 8).reshape(4, 2), planter.name("w"))
    )
    model.graph.node[0].input[1] = model.graph.initializer[0].name
    return model


def function(planter):
    """It calls itself, so it cannot be inlined and has to be written out."""
    model = parse("""g (float[n,4] x) => (float[n,4] y) { y = local.F(x) }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        F (a) => (b) { s = Add(a, k)  b = local.F(s) }""")
    body = model.functions[0]
    value = numpy_helper.from_array(planter.numbers("f4", 4))
    body.node.insert(0, helper.make_node("Constant", [], ["k"], value=value))
    body.attribute_proto.extend(helper.make_attribute(*item) for item in planter.some(1).items())
    return model


@pytest.mark.parametrize(
    ("make", "seed"),
    [*((plugin, seed) for seed in range(12)), (standard, 0), (standard, 1), (function, 0)],
)
def test_no_secret_is_written(reduce, make, seed):
    planter = Planter(seed)
    model = make(planter)
    source = planter.name("x")
    model.graph.input[0].name = model.graph.node[-1].input[0] = source
    planter.annotate(model)
    shapes = {source: profile("1x4 2x4 4x4")["x"]}
    result = reduce(model, shapes)
    assert result.output, result.detail
    written = Path(result.output).read_bytes() + " ".join(result.trtexec_args).encode()
    assert [needle for needle in planter.needles if needle in written] == []
    assert (result.kept, result.has_weights) == ([], False)
    assert CLAIM in reduction_contents(result)


def test_shapes_stay_and_are_listed(reduce):
    result = reduce(
        parse("""g (float[2,3] x) => (float[a,b] y) <int64[2] s = {5,7}>
        { y = Reshape(x, s) }""")
    )
    assert [(k.name, k.reason, k.values) for k in result.kept] == [("s", "shape", "5, 7")]
    assert CLAIM in reduction_contents(result)


ALSO_DATA = "g (float x) => (int64[a,b] y) <int64[2] s = {5,7}> { y = Reshape(s, s) }"


def test_a_value_that_the_failure_needs_is_listed_and_the_claim_is_not_made(reduce):
    result = reduce(parse(ALSO_DATA))
    reply = render_reduction(result)
    assert result.has_weights
    assert "s = 5, 7 (the failure needs it)" in reply
    assert CLAIM not in reply


def test_a_long_value_that_the_failure_needs_takes_consent(reduce, tmp_path, monkeypatch):
    monkeypatch.setattr("trt_triage.reduce.reducer.LARGEST_KEPT", 1)
    assert "--keep-weights" in reduce(parse(ALSO_DATA)).detail
    assert not (tmp_path / "small.onnx").exists()


def test_nothing_is_written_if_time_runs_out_before_the_values_are_out(reduce, monkeypatch):
    def late(*_):
        raise OutOfTime

    monkeypatch.setattr("trt_triage.reduce.reducer.blanked", late)
    assert reduce(standard(Planter(0))).output is None


def test_an_operators_settings_and_an_exporters_names_stay(reduce):
    result = reduce(
        parse("""g (float[1,3,8,8] x) => (float[a,b,c,d] y) <int64[4] s = {1,3,4,4}>
        { y = Resize<mode = "cubic", antialias = 1, cubic_coeff_a = -0.123>(x, , , s) }""")
    )
    (node,) = onnx.load(result.output).graph.node
    settings = {field.name: helper.get_attribute_value(field) for field in node.attribute}
    assert node.name == "/block/y/Resize"
    assert settings == {"mode": b"cubic", "antialias": 1, "cubic_coeff_a": -0.75}
