"""Tells whether requests get the same answers in one batch as apart.

A free first axis does not say so: a model may take a mean over it, or quantize it as a whole. Nor
does a trial, since other data may take another path. So each node is held to a rule, with the
shapes that its values have for one row and for two.
"""

import copy
import graphlib
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnx.inliner
from onnx import helper

from .._errors import Error
from .._options.classes import GraphOptimizationLevel, SessionOptions
from .._providers.selection import Providers
from .._session.inference_session import InferenceSession
from .._values.arrays import Array
from ._row_rules import MEASURING, ON_SIZES, PARAMETRIC, RANDOM, Call, Value, keeps_rows_apart

# The result of Shape or of Identity on the value of each name.
_Observed: TypeAlias = dict[tuple[str, str], Array]


class Entangled(Exception):
    """The rows of a batch may affect each other. The message says where."""


class Independence:
    def __init__(self, path: Path, providers: Providers, outputs: list[str]) -> None:
        """Raises `Entangled` for a model that no shapes could make fit for batching."""
        model = onnx.load(path, load_external_data=False)
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        if model.functions:
            raise Entangled(f"its function {model.functions[0].name} cannot be inlined")
        graph = model.graph
        self._outputs = outputs
        self._nodes = _needed(graph, outputs)
        for node in self._nodes:
            if node.op_type in RANDOM or any(it.HasField("g") for it in node.attribute):
                raise Entangled(f"it has the operator {node.op_type}")

        # This copy of the model gives every shape, and computes nothing from its inputs.
        names = {name for node in self._nodes for name in [*node.input, *node.output] if name}
        probes = [("Shape", name) for name in names.union(outputs)]
        probes += [("Identity", name) for name in _small_values(graph, self._nodes)]
        self._probes = {f"opweave.{op}.{name}": (op, name) for op, name in probes}
        del graph.output[:], graph.node[:]
        graph.node.extend(self._nodes)
        for probe, (op, name) in self._probes.items():
            graph.node.append(helper.make_node(op, [name], [probe]))
            graph.output.add(name=probe)
        if not any(it.domain in ("", "ai.onnx") for it in model.opset_import):
            model.opset_import.append(helper.make_opsetid("", 13))

        options = SessionOptions()
        options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(path.parent)
        )
        try:
            self._session = InferenceSession(model.SerializeToString(), options, providers)
        except Error as error:
            raise Entangled(f"its shapes cannot be followed: {error}") from None

    def check(self, feed: dict[str, Array]) -> None:
        """Raises `Entangled` unless batches of rows with the shapes of these are safe."""
        one, two = self._observe(feed, 1), self._observe(feed, 2)
        for node in self._nodes:
            try:
                inputs = [_value(name, one, two) if name else Value() for name in node.input]
                outputs = [_value(name, one, two) for name in node.output if name]
                attributes = {it.name: helper.get_attribute_value(it) for it in node.attribute}
                if not keeps_rows_apart(Call(node.op_type, attributes, inputs, outputs)):
                    raise Entangled
            except Entangled:
                label = node.name or node.output[0]
                raise Entangled(f'the {node.op_type} "{label}" may mix rows') from None
        for name in self._outputs:
            value = _value(name, one, two)
            if value.axis != 0 or value.shape[0] != 1:
                raise Entangled(f'the output "{name}" does not have a row for each of the inputs')

    def _observe(self, feed: dict[str, Array], rows: int) -> _Observed:
        batch = {name: array[[0] * rows] for name, array in feed.items()}
        try:
            results = self._session.run(list(self._probes), batch)
        except Error as error:
            raise Entangled(f"a batch of {rows} fails: {error}") from None
        return dict(zip(self._probes.values(), results, strict=True))


def _value(name: str, one: _Observed, two: _Observed) -> Value:
    shape, elements = one["Shape", name], one.get(("Identity", name))
    match _doubled(shape, two["Shape", name]):
        case []:
            counts = elements is not None and bool(_doubled(elements, two["Identity", name]))
            return Value(tuple(shape.tolist()), None, counts, elements)
        case [axis]:
            return Value(tuple(shape.tolist()), axis)
    raise Entangled


def _doubled(one: Array, two: Array) -> list[int]:
    """The positions at which the two differ. At each, the second must be twice the first."""
    if one.shape != two.shape:
        raise Entangled
    differs = np.flatnonzero(one != two)
    if differs.size and np.any(two.ravel()[differs] != 2 * one.ravel()[differs]):
        raise Entangled
    return [int(position) for position in differs]


def _needed(graph: onnx.GraphProto, outputs: list[str]) -> list[onnx.NodeProto]:
    """Copies of the nodes that the outputs depend on, each after those that it reads."""
    makers = {name: at for at, node in enumerate(graph.node) for name in node.output if name}
    sources: dict[int, list[int]] = {}
    pending = [makers[name] for name in outputs if name in makers]
    while pending:
        if (at := pending.pop()) not in sources:
            sources[at] = [makers[name] for name in graph.node[at].input if name in makers]
            pending += sources[at]
    order = graphlib.TopologicalSorter(sources).static_order()
    return [copy.deepcopy(graph.node[at]) for at in order]


def _small_values(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> set[str]:
    """The sizes, and the constants whose elements some rule reads."""
    from_data = {it.name for it in graph.input} - {it.name for it in graph.initializer}
    sizes: set[str] = set()
    parameters: set[str] = set()
    for node in nodes:
        if node.op_type in MEASURING:
            sizes.update(node.output)
        elif from_data.intersection(node.input):
            from_data.update(filter(None, node.output))
        elif node.op_type in ON_SIZES and sizes.intersection(node.input):
            sizes.update(node.output)
        if node.op_type in PARAMETRIC:
            parameters.update(filter(None, node.input[1:]))
    return sizes | (parameters - from_data)
