"""Which operators keep the rows of a batch apart. One that is not listed is taken to mix them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._values.arrays import Array


@dataclass(frozen=True)
class Value:
    """A value in a run of one row. Without `axis` or `counts_rows`, all batches have the same."""

    shape: tuple[int, ...] = ()
    axis: int | None = None
    """A batch has its rows' own values, one after another along this axis."""
    counts_rows: bool = False
    """It is made of sizes, some of which are a multiple of the number of rows."""
    elements: Array | None = None


@dataclass(frozen=True)
class Call:
    operator: str
    attributes: dict[str, Any]
    inputs: list[Value]
    outputs: list[Value]

    def integers(self, attribute: str, position: int) -> list[int] | None:
        """What old opsets have as an attribute, and new ones as an input."""
        if position < len(self.inputs) and (given := self.inputs[position].elements) is not None:
            return [int(number) for number in given.flat]
        return self.attributes.get(attribute)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MEASURING = _names("Shape Size")
# What may be done to sizes without losing sight of the number of rows in them.
ON_SIZES = _names("Cast Concat Equal Gather Identity Mul Reshape Slice Squeeze Unsqueeze Where")
# Rules read the elements of these operators' constant inputs.
PARAMETRIC = _names("CumSum Equal Pad Slice")
RANDOM = _names(
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"
)

# The input that gives the shape of the result.
_TARGETS = {"ConstantOfShape": 0, "Expand": 1, "Reshape": 1, "Resize": 3, "Tile": 1}

# To mix rows, these would have to lose their axis or make two of it.
_BROADCASTING = _names("""
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BiasGelu Binarizer BitShift BitwiseAnd BitwiseNot
    BitwiseOr BitwiseXor Cast CastLike CategoryMapper Ceil Celu Clip Cos Cosh DequantizeLinear Div
    Dropout Elu Equal Erf Exp FastGelu Floor FusedMatMul Gelu Gemm Greater GreaterOrEqual
    HardSigmoid HardSwish Identity IsInf IsNaN LabelEncoder LeakyRelu Less LessOrEqual Log MatMul
    MatMulInteger MatMulNBits Max Mean Min Mish Mod Mul Neg Not OneHotEncoder Or PRelu Pow
    QLinearAdd QLinearMatMul QuantizeLinear QuickGelu Reciprocal RegexFullMatch Relu Round Selu
    Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt StringConcat Sub Sum Swish Tan Tanh
    ThresholdedRelu Where Xor
""")
# The same holds for these, if only the first input has rows.
_UNARY = _names("""
    ArgMax ArgMin Expand OneHot ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
    ReduceMin ReduceProd ReduceSum ReduceSumSquare Squeeze Transpose Unsqueeze
""")
# These take the first of several axes for a batch.
_BATCHED = _names("""
    Attention AveragePool BatchNormalization Conv ConvInteger ConvTranspose DepthToSpace
    EmbedLayerNormalization GlobalAveragePool GlobalMaxPool GridSample GroupNormalization Imputer
    InstanceNormalization LRN LinearClassifier LinearRegressor LpPool MaxPool MultiHeadAttention
    Normalizer QLinearConv RotaryEmbedding SVMClassifier SVMRegressor Scaler SkipLayerNormalization
    SpaceToDepth TfIdfVectorizer TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor
""")


def keeps_rows_apart(call: Call) -> bool:
    """Whether what `Value` says of the inputs makes it true of the outputs."""
    if call.operator in MEASURING:
        return True
    with_rows = [at for at, value in enumerate(call.inputs) if value.axis is not None]
    counting = [at for at, value in enumerate(call.inputs) if value.counts_rows]
    if counting and counting != [_TARGETS.get(call.operator)]:
        return not with_rows and _only_moves_sizes(call, counting)
    if not with_rows:
        return not counting or call.operator in ("ConstantOfShape", "Expand", "Tile")
    return all(it.axis is not None for it in call.outputs) and _works_within_rows(call, with_rows)


def _only_moves_sizes(call: Call, counting: list[int]) -> bool:
    match call.operator:
        case "Concat" | "Mul":
            return True
        case "Where":
            return 0 not in counting
        case "Equal":
            # PyTorch's `expand` looks for -1 among sizes.
            other = call.inputs[1].elements
            return other is not None and bool(np.all(other < 0))
    return call.operator in ON_SIZES and counting == [0]


def _works_within_rows(call: Call, with_rows: list[int]) -> bool:
    operator, data, result = call.operator, call.inputs[0], call.outputs[0]
    if operator in _BROADCASTING or (operator == "Gather" and with_rows == [1]):
        return True
    if data.axis is None:
        return False
    rank, option = len(data.shape), call.attributes.get

    if operator in _BATCHED:
        values = [call.inputs[at] for at in with_rows] + call.outputs
        is_batch = all(it.axis == 0 and it.shape[0] == data.shape[0] for it in values)
        # The indices of MaxPool count from the start of the batch.
        has_indices = operator == "MaxPool" and len(call.outputs) > 1
        return rank > 1 and is_batch and not has_indices and not option("training_mode")
    if operator in ("GRU", "LSTM", "RNN"):
        return bool(data.axis == 1 - option("layout", 0)) and not {1, 2, 3, 7} & set(with_rows)
    if operator != "Concat" and with_rows != [0]:
        return False

    def avoids(axes: list[int] | None) -> bool:
        return axes is not None and all(axis % rank != data.axis for axis in axes)

    keeps_size = result.axis == data.axis and result.shape[data.axis] == data.shape[data.axis]
    match operator:
        case "Concat" | "Gather" | "Split":
            return avoids([option("axis", 0)])
        case "ArrayFeatureExtractor" | "LpNormalization" | "TopK":
            return avoids([option("axis", -1)])
        case "CumSum":
            return avoids(call.integers("axis", 1))
        case "Slice":
            return avoids(call.integers("axes", 3))
        case "Hardmax" | "LayerNormalization" | "LogSoftmax" | "RMSNormalization" | "Softmax":
            # In some opset each works on all axes from this one, whose default is 1 or the last.
            return bool(data.axis < option("axis", 1) % rank)
        case "Flatten" | "Reshape":
            return math.prod(data.shape[: data.axis]) == math.prod(result.shape[: result.axis])
        case "Pad":
            return keeps_size and min(call.integers("pads", 1) or [-1]) >= 0
        case "Resize" | "Tile" | "Upsample":
            return keeps_size and option("coordinate_transformation_mode") != b"tf_crop_and_resize"
    return operator in _UNARY
