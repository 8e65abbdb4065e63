"""The graph of a Llama-style model, in the two forms that such models are published in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from graph import Graph

END = np.iinfo(np.int64).max
MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    inner_size: int
    vocabulary: int
    rope_theta: float = 100_000.0
    epsilon: float = 1e-5

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """By their names in a checkpoint. The embedding also makes the logits."""
        width, kv_width = self.heads * self.head_size, self.kv_heads * self.head_size
        layer = {
            "input_layernorm": (width,),
            "self_attn.q_proj": (width, width),
            "self_attn.k_proj": (kv_width, width),
            "self_attn.v_proj": (kv_width, width),
            "self_attn.o_proj": (width, width),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (self.inner_size, width),
            "mlp.up_proj": (self.inner_size, width),
            "mlp.down_proj": (width, self.inner_size),
        }
        shapes = {"embed_tokens": (self.vocabulary, width), "norm": (width,)}
        for index in range(self.layers):
            shapes |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}
        return {f"model.{name}.weight": shape for name, shape in shapes.items()}


class Llama:
    """What both forms share. A weight is an array or a `TensorProto`, in float32."""

    def __init__(self, config: Config, weights: dict[str, Any]) -> None:
        self.config, self.weights, self.graph = config, weights, Graph()
        self.tokens, self.mask, self.positions = (
            self.graph.input(name, np.int64, ["batch", length])
            for name, length in [
                ("input_ids", "length"),
                ("attention_mask", "total_length"),
                ("position_ids", "length"),
            ]
        )
        cache: list[int | str] = ["batch", config.kv_heads, "past_length", config.head_size]
        self.pasts = [
            [
                self.graph.input(f"past_key_values.{layer}.{kind}", np.float32, cache)
                for kind in ["key", "value"]
            ]
            for layer in range(config.layers)
        ]
        exponents = np.arange(0, config.head_size, 2) / config.head_size
        self.frequencies = (config.rope_theta**-exponents).astype(np.float32)

    def model(self) -> onnx.ModelProto:
        g = self.graph
        presents: dict[str, str] = {}
        x = g.Gather(self.weight("embed_tokens"), self.tokens)
        for index, past in enumerate(self.pasts):
            layer = f"layers.{index}"
            y = self.normalize(x, f"{layer}.input_layernorm")
            q, k, v = (self.project(y, f"{layer}.self_attn.{name}_proj") for name in "qkv")
            y, key, value = self.attend(y, [q, k, v], past)
            presents |= {f"present.{index}.key": key, f"present.{index}.value": value}
            x = g.Add(x, self.project(y, f"{layer}.self_attn.o_proj"))

            y = self.normalize(x, f"{layer}.post_attention_layernorm")
            gate, up = (self.project(y, f"{layer}.mlp.{name}_proj") for name in ["gate", "up"])
            y = g.Mul(g.Mul(gate, g.Sigmoid(gate)), up)
            x = g.Add(x, self.project(y, f"{layer}.mlp.down_proj"))
        logits = self.project(self.normalize(x, "norm"), "embed_tokens")
        return g.model({"logits": logits} | presents)

    def weight(self, name: str) -> Any:
        return self.weights[f"model.{name}.weight"]

    def project(self, x: str, name: str) -> Any:
        return self.graph.MatMul(x, self.graph.Transpose(self.weight(name), perm=[1, 0]))

    def normalize(self, x: str, name: str) -> Any:
        raise NotImplementedError

    def attend(self, x: str, projections: list[str], past: list[str]) -> Any:
        """The attention to the `projections` of `x`, and the cache's new keys and values."""
        raise NotImplementedError


class Plain(Llama):
    """Standard operators only, spelled out as PyTorch's TorchScript exporter does."""

    def __init__(self, config: Config, weights: dict[str, Any]) -> None:
        super().__init__(config, weights)
        g = self.graph
        known, total = g.size(self.pasts[0][0], 2), g.size(self.mask, 1)
        is_earlier = g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(g.Range(known, total, 1), [1]))
        is_token = g.Unsqueeze(g.Cast(self.mask, to=onnx.TensorProto.BOOL), [1, 2])
        self.visible = g.And(is_earlier, is_token)

        positions = g.Unsqueeze(g.Cast(self.positions, to=onnx.TensorProto.FLOAT), [1, 3])
        angles = g.Mul(positions, np.tile(self.frequencies, 2))
        self.cos, self.sin = g.Cos(angles), g.Sin(angles)

    def normalize(self, x: str, name: str) -> Any:
        g = self.graph
        x = g.Cast(x, to=onnx.TensorProto.FLOAT)
        root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), self.config.epsilon))
        y = g.Cast(g.Mul(x, g.Div(1.0, root)), to=onnx.TensorProto.FLOAT)
        return g.Mul(self.weight(name), y)

    def attend(self, x: str, projections: list[str], past: list[str]) -> Any:
        g, size = self.graph, self.config.head_size
        tokens = g.size(x, 0), g.size(x, 1)
        q, k, v = (
            g.Transpose(g.Reshape(y, g.sizes(*tokens, -1, size)), perm=[0, 2, 1, 3])
            for y in projections
        )
        presents = g.Concat(past[0], self.rotate(k), axis=-2), g.Concat(past[1], v, axis=-2)
        k, v = map(self.repeat_heads, presents)

        factor = size**-0.25
        transposed = g.Transpose(k, perm=[0, 1, 3, 2])
        scores = g.MatMul(g.Mul(self.rotate(q), factor), g.Mul(transposed, factor))
        visible = g.Slice(self.visible, [0], g.sizes(g.size(k, 2)), [3], [1])
        weights = g.Softmax(g.Add(scores, g.Where(visible, 0.0, -np.inf)), axis=-1)
        y = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), v)
        return g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), g.sizes(*tokens, -1)), *presents

    def rotate(self, x: str) -> Any:
        g = self.graph
        half = g.sizes(g.Div(g.size(x, 3), 2))
        first, second = g.Slice(x, [0], half, [3], [1]), g.Slice(x, half, [END], [3], [1])
        return g.Add(g.Mul(x, self.cos), g.Mul(g.Concat(g.Neg(second), first, axis=-1), self.sin))

    def repeat_heads(self, x: str) -> Any:
        g, times = self.graph, self.config.heads // self.config.kv_heads
        batch, heads, length, size = (g.size(x, axis) for axis in range(4))
        repeated = g.expand(g.Unsqueeze(x, [2]), batch, heads, times, length, size)
        return g.Reshape(repeated, g.sizes(batch, g.Mul(heads, times), length, size))


class Fused(Llama):
    """ONNX Runtime's operators. A batch may have padding only on the right of its prompts."""

    MAX_LENGTH = 8192

    def __init__(self, config: Config, weights: dict[str, Any]) -> None:
        super().__init__(config, weights)
        g, int32 = self.graph, onnx.TensorProto.INT32
        last = g.Sub(g.ReduceSum(self.mask, [1], keepdims=0), 1)
        self.lengths = g.Cast(last, to=int32), g.Cast(g.size(self.mask, 1), to=int32)
        positions = g.Unsqueeze(g.Range(0.0, float(self.MAX_LENGTH), 1.0), [1])
        angles = g.Mul(positions, self.frequencies)
        self.tables = g.Cos(angles), g.Sin(angles)

    def normalize(self, x: str, name: str) -> Any:
        epsilon = self.config.epsilon
        return self.graph.SimplifiedLayerNormalization(x, self.weight(name), epsilon=epsilon)

    def attend(self, x: str, projections: list[str], past: list[str]) -> Any:
        g, (q, k, v) = self.graph, projections
        q, k = (
            g.RotaryEmbedding(y, self.positions, *self.tables, domain=MICROSOFT) for y in [q, k]
        )
        heads = {"num_heads": self.config.heads, "kv_num_heads": self.config.kv_heads}
        operands = q, k, v, *past, *self.lengths
        return g.GroupQueryAttention(*operands, outputs=3, domain=MICROSOFT, **heads)
