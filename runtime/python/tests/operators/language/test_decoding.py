"""A tiny Llama generates text with its cache on the device, as ONNX Runtime does on the CPU."""

import functools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import opweave
from differential import (
    TIERS,
    assert_same,
    draw,
    make_model,
    on_onnxruntime,
    open_session,
    single_node,
)
from llama import MICROSOFT, Config, Fused, Plain

CONFIG = Config(layers=2, heads=4, kv_heads=2, head_size=16, inner_size=96, vocabulary=104)
CACHE = [f"{layer}.{kind}" for layer in range(CONFIG.layers) for kind in ["key", "value"]]


class Quantized(Fused):
    def project(self, x, name):
        columns, depth = self.weight(name).shape
        blocks = self.weight(name).reshape(columns, -1, 32)
        scales = np.abs(blocks).max(-1) / 7
        codes = (np.round(blocks / scales[..., None]) + 8).astype(np.uint8)
        packed = codes[..., ::2] | codes[..., 1::2] << 4
        layout = {"K": depth, "N": columns, "bits": 4, "block_size": 32}
        return self.graph.MatMulNBits(x, packed, scales, domain=MICROSOFT, **layout)


@functools.cache
def tiny(form):
    rng = np.random.default_rng(0)
    weights = {
        name: 1 + draw(rng, shape) / 8 if len(shape) == 1 else draw(rng, shape) / shape[1] ** 0.5
        for name, shape in CONFIG.weight_shapes().items()
    }
    return form(CONFIG, weights).model()


@functools.cache
def sessions(form, tier):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    reference = onnxruntime.InferenceSession(tiny(form).SerializeToString(), options)
    return open_session(tiny(form), tier), reference


class Text:
    """Tokens that both runtimes have read. Each step is compared, and leaves this as it was."""

    def __init__(self, pair, mask, cache, expected):
        self.pair, self.mask, self.cache, self.expected = pair, mask, cache, expected

    @classmethod
    def empty(cls, form, tier, batch=1):
        nothing = np.zeros((batch, CONFIG.kv_heads, 0, CONFIG.head_size), np.float32)
        mask = np.zeros((batch, 0), np.int64)
        return cls(sessions(form, tier), mask, None, [nothing] * len(CACHE))

    def then(self, tokens, mask=None):
        session, reference = self.pair
        tokens = np.array(tokens, np.int64)
        mask = np.hstack([self.mask, np.ones_like(tokens) if mask is None else mask])
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :]
        feed = {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        pasts = [f"past_key_values.{name}" for name in CACHE]
        whole_feed = feed | dict(zip(pasts, self.expected, strict=True))
        want, *expected = reference.run(None, whole_feed)

        binding = session.io_binding()
        for name, array in (feed if self.cache else whole_feed).items():
            binding.bind_cpu_input(name, array)
        for name, value in zip(pasts, self.cache or [], strict=False):
            binding.bind_ortvalue_input(name, value)
        binding.bind_output("logits")
        for name in CACHE:
            binding.bind_output(f"present.{name}", "webgpu")
        session.run_with_iobinding(binding)
        logits, *cache = binding.get_outputs()
        assert_same(logits.numpy(), want)
        assert all(value.device_name() == "webgpu" for value in cache)
        return Text(self.pair, mask, cache, expected)

    def then_random(self, rng, length=1):
        return self.then(rng.integers(CONFIG.vocabulary, size=(len(self.mask), length)))

    def read_cache(self):
        arrays = [value.numpy().copy() for value in self.cache]
        assert_same(arrays, self.expected)
        return arrays


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("form", [Plain, Quantized])
class TestDecoding:
    def test_a_prompt_and_40_tokens(self, form, tier):
        rng = np.random.default_rng(1)
        text = Text.empty(form, tier).then_random(rng, 29)
        for _ in range(40):
            text = text.then_random(rng)
        text.read_cache()

    def test_several_tokens_behind_a_past(self, form, tier):
        rng = np.random.default_rng(2)
        text = Text.empty(form, tier)
        for length in [1, 1, 5, 1, 26, 1]:
            text = text.then_random(rng, length)
        text.read_cache()

    def test_beams_share_a_past_and_held_values_never_change(self, form, tier):
        rng = np.random.default_rng(3)
        beams = [Text.empty(form, tier).then_random(rng, 29)]
        held = []
        for _ in range(8):
            parents = [beams[index] for index in rng.integers(len(beams), size=3)]
            beams = [parent.then_random(rng) for parent in parents]
            held += [(beam, beam.read_cache()) for beam in beams]
        # Going back is what speculative decoding does.
        for text, _ in held[::5]:
            text.then_random(rng).then_random(rng).read_cache()
        for text, before in held:
            np.testing.assert_array_equal(text.read_cache(), before)

    def test_a_batch(self, form, tier):
        rng = np.random.default_rng(4)
        text = Text.empty(form, tier, batch=3).then_random(rng, 6)
        for _ in range(5):
            text = text.then_random(rng)
        text.read_cache()


@pytest.mark.parametrize("tier", TIERS)
def test_left_padding_whose_queries_see_no_key(tier):
    rng = np.random.default_rng(5)
    mask = np.array([[1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1], [0, 1, 1, 1, 1, 1]])
    text = Text.empty(Plain, tier, batch=3).then(rng.integers(50, size=mask.shape), mask)
    for _ in range(5):
        text = text.then_random(rng)
    text.read_cache()


def run_on_device(session, feed, output):
    binding = session.io_binding()
    for name, value in feed.items():
        is_array = isinstance(value, np.ndarray)
        (binding.bind_cpu_input if is_array else binding.bind_ortvalue_input)(name, value)
    binding.bind_output(output, "webgpu")
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0]


def test_an_input_that_the_host_reads_grows_with_the_cache():
    nodes = [
        helper.make_node("Cast", ["doubles"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMax", ["floats", "axes"], ["new"]),
        helper.make_node("Concat", ["past", "new"], ["present"], axis=0),
    ]
    rows = np.arange(60.0).reshape(15, 4)
    past = rows[:8].astype(np.float32)
    model = make_model(nodes, {"past": past, "doubles": rows}, ["present"], {"axes": [0]})
    session = open_session(model)
    for length in range(9, 16):
        past = run_on_device(session, {"past": past, "doubles": rows[:length]}, "present")
    assert_same(past.numpy(), rows.astype(np.float32))


@pytest.mark.parametrize("output", [1, 2])
def test_one_cache_alone_of_sequences_that_differ_in_length(output):
    rng = np.random.default_rng(6)
    new, pasts = draw(rng, (3, 2, 1, 16)), draw(rng, (2, 2, 1, 5, 16))
    lengths = [np.array([3, 5], np.int32), np.array(6, np.int32)]
    heads = {"num_heads": 1, "kv_num_heads": 1}
    model, feed = single_node(
        "GroupQueryAttention", [*new, *pasts, *lengths], outputs=3, domain=MICROSOFT, **heads
    )
    want = on_onnxruntime(model, feed)[output]
    for name in ["x3", "x4"]:
        feed[name] = opweave.OrtValue.ortvalue_from_numpy(feed[name], "webgpu")
    session = opweave.InferenceSession(model.SerializeToString())
    assert_same(run_on_device(session, feed, f"y{output}").numpy(), want)


def test_a_cache_grows_right_up_to_the_limit_on_tensors():
    rows = np.arange(48, dtype=np.float32).reshape(12, 4)
    model, _ = single_node("Concat", [rows, rows], axis=0)
    options = opweave.SessionOptions()
    options.add_session_config_entry("opweave.limits.tensor_bytes", str(rows.nbytes))
    session = opweave.InferenceSession(model.SerializeToString(), options)
    past = rows[:1]
    for row in rows[1:]:
        past = run_on_device(session, {"x0": past, "x1": row[None]}, "y0")
    assert_same(past.numpy(), rows)
