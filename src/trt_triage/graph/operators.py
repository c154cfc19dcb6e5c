"""Families of ONNX operators."""


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


MOVEMENT = _ops(
    "Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity Pad Reshape Slice"
    " SpaceToDepth Split Squeeze Tile Transpose Unsqueeze"
)
"""These rearrange elements and compute nothing."""

COMPARISONS = _ops("Equal Greater GreaterOrEqual Less LessOrEqual")
BROADCASTING = COMPARISONS | _ops(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Or Pow PRelu Sub Sum"
    " Where Xor"
)
ELEMENTWISE = COMPARISONS | _ops(
    "Abs Add And Cast Ceil Clip Cos Div Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity"
    " LeakyRelu Log Max Min Mish Mul Neg Not Or Pow Reciprocal Relu Round Selu Sigmoid Sign Sin"
    " Softplus Sqrt Sub Tan Tanh Where Xor"
)
REDUCTIONS = _ops(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
    " ReduceSum ReduceSumSquare"
)
RANDOM = _ops("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
