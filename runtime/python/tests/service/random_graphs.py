"""Makes small random graphs that are valid, and damages them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from differential import Constant, make_model, on_onnxruntime, single_node

UNARY = ["Abs", "Neg", "Relu", "Sigmoid", "Tanh", "Identity", "Erf", "Softsign"]
BINARY = ["Add", "Sub", "Mul", "Max", "Min"]
REDUCTIONS = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"]
EXTREMES = [0, -1, 1, 2, -7, 64, 2**16, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)]
MOST_ELEMENTS = 4000


class RandomGraph:
    """Each step takes a float tensor of the graph so far, and adds a node or a few."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        shape = self.rng.choice([1, 2, 3, 4, 5, 8], self.rng.integers(1, 5))
        self.feed = {"a": self.values(shape), "b": self.values(shape)}
        self.known = dict(self.feed)

    def grow(self, steps, any_shape=False):
        """The model and its feed. With `any_shape`, it takes inputs of other sizes too."""
        kinds = [self.unary, self.reduce, self.softmax, self.flip, self.cumsum, self.select]
        kinds += [self.binary, self.centre, self.gram]
        if not any_shape:
            kinds += [self.binary, self.weighted, self.transpose, self.reshape, self.slice]
            kinds += [self.concat, self.expand, self.gather, self.pad, self.matmul, self.conv]
            kinds += [self.normalize, self.attend, self.centre, self.transpose]
        results = ["a"]
        for _ in range(steps):
            # Mostly a chain, which is what fuses.
            x = results[-1] if self.rng.random() < 0.7 else self.pick([*results, "b"])
            y = self.pick(kinds)(x)
            results.append(y if self.known[y].size <= MOST_ELEMENTS else x)
        outputs = [self.node("Identity", name) for name in {results[-1]: 0, self.pick(results): 0}]
        return make_model(self.nodes, self.feed, outputs, self.constants), self.feed

    def values(self, shape):
        return self.rng.standard_normal(shape, np.float32)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self, x):
        return self.known[x].shape

    def axis(self, x):
        return int(self.rng.integers(-len(self.shape(x)), len(self.shape(x))))

    def node(self, op, *inputs, **attributes):
        """An input is the name of a value, or else a constant."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = f"v{len(self.known)}"
        self.nodes.append(helper.make_node(op, names, [name], **attributes))
        alone = single_node(op, [Constant(self.known[x]) for x in names], **attributes)
        [self.known[name]] = on_onnxruntime(*alone)
        return name

    def constant(self, value):
        name = f"c{len(self.known)}"
        self.known[name] = self.constants[name] = np.asarray(value)
        return name

    def unary(self, x):
        return self.node(self.pick(UNARY), x)

    def binary(self, x):
        return self.node(self.pick(BINARY), x, self.pick([x, self.unary(x), self.flip(x)]))

    def weighted(self, x):
        shape = [self.pick([1, size]) for size in self.shape(x)[self.rng.integers(4) :]]
        weight = self.pick(
            [self.constant(self.values(shape)), self.unary(self.constant(self.values(shape)))]
        )
        return self.node(self.pick(BINARY), *self.rng.permutation([x, weight]).tolist())

    def select(self, x):
        """Both sides meet at zero, so that rounding cannot make the answer jump."""
        is_positive = self.node("Greater", x, np.float32(0))
        return self.node("Where", is_positive, x, self.node("Tanh", x))

    def reduce(self, x):
        keeps = len(self.shape(x)) == 1 or self.rng.random() < 0.5
        return self.node(self.pick(REDUCTIONS), x, [self.axis(x)], keepdims=int(keeps))

    def centre(self, x):
        return self.node("Sub", x, self.node(self.pick(REDUCTIONS), x, [self.axis(x)]))

    def softmax(self, x):
        return self.node(self.pick(["Softmax", "LogSoftmax"]), x, axis=self.axis(x))

    def cumsum(self, x):
        return self.node("CumSum", x, self.axis(x), reverse=self.pick([0, 1]))

    def flip(self, x):
        return self.node("Slice", x, [-1], [-(2**62)], [self.axis(x)], [-1])

    def transpose(self, x):
        return self.node("Transpose", x, perm=self.rng.permutation(len(self.shape(x))).tolist())

    def reshape(self, x):
        sizes = self.rng.permutation(self.shape(x)).tolist()
        return self.node("Reshape", x, self.pick([sizes, [-1, *sizes[2:]], [*sizes[:3], -1]]))

    def slice(self, x):
        axis = self.axis(x)
        start, step = int(self.rng.integers(self.shape(x)[axis])), self.pick([1, 2, -1, -3])
        return self.node("Slice", x, [start], [step * 2**40], [axis], [step])

    def concat(self, x):
        parts = [self.pick([x, self.unary(x)]) for _ in range(self.rng.integers(1, 6))]
        return self.node("Concat", *parts, axis=self.axis(x))

    def expand(self, x):
        shape = [self.pick([1, 3]) if size == 1 else size for size in self.shape(x)]
        return self.node("Expand", x, shape if len(shape) > 3 else [2, *shape])

    def gather(self, x):
        axis = self.axis(x)
        size = self.shape(x)[axis]
        return self.node("Gather", x, self.rng.integers(-size, size, self.pick([1, 4])), axis=axis)

    def pad(self, x):
        pads, mode = self.rng.integers(3, size=2), self.pick(["constant", "edge"])
        return self.node("Pad", x, pads, np.float32(0.5), [self.axis(x)], mode=mode)

    def matmul(self, x):
        depth = self.shape(x)[-1]
        return self.node("MatMul", x, self.values([depth, self.pick([1, 4, 7])]) / depth**0.5)

    def rows(self, x):
        return x if len(self.shape(x)) > 1 else self.node("Unsqueeze", x, [0])

    def gram(self, x):
        """The products of the rows, which are first bounded."""
        x = self.rows(self.node("Tanh", x))
        *batch, rows, columns = range(len(self.shape(x)))
        return self.node("MatMul", x, self.node("Transpose", x, perm=[*batch, columns, rows]))

    def attend(self, x):
        scores = self.node("Mul", self.gram(x), np.float32(0.3))
        return self.node("MatMul", self.node("Softmax", scores), self.rows(x))

    def conv(self, x):
        if len(self.shape(x)) < 3:
            return self.matmul(x)
        _, channels, *space = self.shape(x)
        weights = self.values([4, channels, *[self.pick([1, 3]) for _ in space]]) / channels
        y = self.node("Conv", x, weights, auto_pad="SAME_UPPER", strides=[1] * len(space))
        statistics = [self.values(4), self.values(4), self.values(4), self.values(4) ** 2 + 1]
        return self.pick([y, self.node("BatchNormalization", y, *statistics)])

    def normalize(self, x):
        """LayerNormalization, spelled out as exporters do."""
        centred = self.node("Sub", x, self.node("ReduceMean", x, [-1]))
        variance = self.node("ReduceMean", self.node("Pow", centred, np.float32(2)), [-1])
        return self.node(
            "Div", centred, self.node("Sqrt", self.node("Add", variance, np.float32(0.1)))
        )


class ReadingGraph(RandomGraph):
    """Its sizes, branches and loops follow where `b` is largest, which no rounding moves."""

    def grow(self, steps):
        self.choice = self.node("ArgMax", self.node("Reshape", "b", [-1]), keepdims=1)
        results = ["a"]
        for _ in range(steps):
            x = results[-1] if self.rng.random() < 0.8 else self.pick(results)
            results.append(self.step(x, depth=0))
        outputs = [self.node("Identity", name) for name in {results[-1]: 0, self.pick(results): 0}]
        return make_model(self.nodes, self.feed, outputs, self.constants), self.feed

    def step(self, x, depth):
        """It keeps the rank."""
        kinds = [self.unary, self.binary, self.softmax, self.cumsum, self.select]
        kinds += [self.cut, self.compress, self.non_zero]
        if depth < 2:
            kinds += [lambda x: self.branch(x, depth + 1), lambda x: self.loop(x, depth + 1)]
        return self.pick(kinds)(x)

    def below(self, limit):
        """A vector of one number from 0 to `limit` - 1, which only the GPU knows."""
        return self.node("Mod", self.node("Add", self.choice, [self.rng.integers(9)]), limit)

    def size(self, x, axis):
        return self.node("Gather", self.node("Shape", x), [axis])

    def cut(self, x):
        axis = self.axis(x)
        dropped = self.node("Min", self.below([3]), self.node("Sub", self.size(x, axis), [1]))
        return self.node("Slice", x, dropped, [2**40], [axis])

    def mask(self, x, axis):
        """It always has the first item."""
        places = self.node("Range", 0, self.node("Squeeze", self.size(x, axis)), 1)
        rests = self.node("Mod", places, self.node("Add", self.below([4]), [3]))
        return self.node("Less", rests, [self.pick([2, 4])])

    def compress(self, x):
        axis = self.axis(x)
        return self.node("Compress", x, self.mask(x, axis), axis=axis)

    def non_zero(self, x):
        axis = self.axis(x)
        places = self.node("Squeeze", self.node("NonZero", self.mask(x, axis)), [0])
        return self.node("Gather", x, places, axis=axis)

    def named(self, like):
        """The name of a value that no single node computes."""
        name = f"v{len(self.known)}"
        self.known[name] = np.asarray(like)
        return name

    def subgraph(self, inputs, outputs):
        """The graph of the nodes that the function `outputs` adds."""

        def declare(name):
            value = self.known[name]
            dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
            return helper.make_tensor_value_info(name, dtype, [None] * value.ndim)

        outer, self.nodes = self.nodes, []
        results = [declare(self.node("Identity", name)) for name in outputs()]
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, "inner", [declare(name) for name in inputs], results)

    def branch(self, x, depth):
        condition = self.node("Equal", self.below([2]), [0])
        first, second = (self.subgraph([], lambda: [self.step(x, depth)]) for _ in range(2))
        y = self.named(self.known[x])
        self.nodes.append(
            helper.make_node("If", [condition], [y], then_branch=first, else_branch=second)
        )
        return y

    def loop(self, x, depth):
        """It ends by its count or its condition, and collects the largest of each round."""
        trips = self.node("Squeeze", self.node("Add", self.below([3]), [self.pick([1, 4])]))
        last = self.node("Squeeze", self.below([6])) if self.pick([0, 1]) else self.constant(9)
        inputs = number, _, state = [self.named(like) for like in (0, True, self.known[x])]

        def outputs():
            result = self.node("Tanh", self.step(self.node("Add", state, np.float32(0.2)), depth))
            largest = self.node("ReduceMax", result, keepdims=0)
            return [self.node("Less", number, last), result, largest]

        body = self.subgraph(inputs, outputs)
        y, stack = self.named(self.known[x]), self.named(self.values(1))
        self.nodes.append(
            helper.make_node("Loop", [trips, self.constant(True), x], [y, stack], body=body)
        )
        return self.node("Add", y, self.node("ReduceSum", stack, keepdims=0))


def mutate(model, rng):
    """The bytes of `model` with one thing changed."""

    def pick(options):
        return options[int(rng.integers(len(options)))]

    damaged = onnx.ModelProto()
    damaged.CopyFrom(model)
    graph = damaged.graph
    node, other = pick(graph.node), pick(graph.node)
    integers = [x for x in graph.initializer if x.data_type == TensorProto.INT64]
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    match rng.integers(8):
        case 0:
            node.op_type = other.op_type
        case 1:
            node.input[int(rng.integers(len(node.input)))] = pick([*other.input, ""])
        case 2 | 3 if integers:
            tensor = pick(integers)
            values = numpy_helper.to_array(tensor).copy()
            values.flat[rng.integers(values.size)] = pick(EXTREMES)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        case 4 if attributes:
            attribute = pick(attributes)
            attribute.i = pick(EXTREMES)
            attribute.ints[:] = [pick([value, pick(EXTREMES)]) for value in attribute.ints]
        case 5 if graph.initializer:
            tensor = pick(graph.initializer)
            shape = pick([[], [0], [1, 0], [2], [1, 1, 1, 1, 1]])
            values = np.ones(shape, numpy_helper.to_array(tensor).dtype)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        case 6:
            damaged.opset_import[0].version = int(rng.integers(1, 30))
        case _:
            data = bytearray(damaged.SerializeToString())
            data[rng.integers(len(data))] ^= 1 << int(rng.integers(8))
            return bytes(data)
    return damaged.SerializeToString()
