"""Caches of a ragged batch or a fixed size are written in place, and no held value changes."""

import numpy as np
import pytest
from onnx import helper

import opweave
from differential import TIERS, assert_same, draw, make_model, open_session, run, single_node

SIZE = 16
CONTRIB = {"domain": "com.microsoft", "num_heads": 2}
OUTPUTS = ["y", "present_key", "present_value"]
GROUPED = helper.make_node(
    "GroupQueryAttention",
    ["q", "k", "v", "past_key", "past_value", "last", "total"],
    OUTPUTS,
    kv_num_heads=2,
    **CONTRIB,
)
SLIDING = helper.make_node(
    GROUPED.op_type,
    GROUPED.input,
    OUTPUTS,
    kv_num_heads=2,
    sliding_window_cache=1,
    local_window_size=5,
    **CONTRIB,
)
FIXED = helper.make_node(
    "MultiHeadAttention",
    ["q", "k", "v", "", "", "", "past_key", "past_value", "known"],
    OUTPUTS,
    **CONTRIB,
)


class Decoder:
    """Runs each step with its cache on the device, and compares it with a run on host copies."""

    def __init__(self, nodes=(GROUPED,), outputs=OUTPUTS, tier=TIERS[-1], dtype=np.float32):
        self.nodes, self.outputs, self.tier, self.dtype = list(nodes), outputs, tier, dtype
        self.rng = np.random.default_rng(0)
        self.model = self.session = None
        self.held = []

    def cache(self, batch, length, zeros_from=None):
        arrays = [draw(self.rng, (batch, 2, length, SIZE), self.dtype) for _ in "kv"]
        for array in arrays if zeros_from is not None else []:
            array[:, :, zeros_from:] = 0
        return [(self.upload(array), array) for array in arrays]

    def upload(self, array):
        """Each tier has a device of its own."""
        session = open_session(single_node("Identity", [array])[0], self.tier)
        binding = session.io_binding()
        binding.bind_cpu_input("x0", array)
        binding.bind_output("y0", "webgpu")
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0]

    def step(self, cache, lengths, count=1):
        """The cache after `count` more tokens, with which its sequences have these `lengths`."""
        feed = {name: draw(self.rng, (len(lengths), count, 2 * SIZE), self.dtype) for name in "qkv"}
        if self.nodes[0] is FIXED:
            feed["known"] = np.int32([lengths[0] - count])
        else:
            feed |= {"last": np.int32(lengths) - 1, "total": np.array(max(lengths), np.int32)}
        pasts = dict(zip(["past_key", "past_value"], cache, strict=True))
        copies = feed | {name: array for name, (_, array) in pasts.items()}
        if self.session is None:
            self.model = make_model(self.nodes, copies, self.outputs)
            self.session = open_session(self.model, self.tier)
        want = run(self.model, copies, tier=self.tier)

        binding = self.session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        for name, (value, _) in pasts.items():
            binding.bind_ortvalue_input(name, value)
        for name in self.outputs:
            binding.bind_output(name, "webgpu")
        self.session.run_with_iobinding(binding)
        results = list(zip(binding.get_outputs(), want, strict=True))
        assert_same([value.numpy() for value, _ in results], want)
        self.held += results[1:]
        return results[1:3]

    def steps(self, cache, lengths, number):
        for added in range(number):
            cache = self.step(cache, [length + added for length in lengths])
        return cache

    def assert_nothing_changed(self):
        for value, array in self.held:
            np.testing.assert_array_equal(value.numpy(), array)


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("capacity", [7, 19], ids=["growing", "fixed"])
def test_a_ragged_batch(capacity, dtype, tier):
    decoder = Decoder(tier=tier, dtype=dtype)
    cache = decoder.steps(decoder.cache(3, capacity), [3, 8, 1], 9)
    decoder.step(cache, [14, 19, 12], count=3)
    decoder.assert_nothing_changed()


@pytest.mark.parametrize("lengths", [[3], [9, 9], [3, 14, 8]])
@pytest.mark.parametrize("capacity", [5, 6, 11])
def test_a_cache_that_slides(capacity, lengths):
    decoder = Decoder([SLIDING])
    past = decoder.steps(decoder.cache(len(lengths), capacity), lengths, 17)
    for count in [2, 1, 9]:
        ends = [length + 16 + count for length in lengths]
        decoder.steps(decoder.step(past, ends, count), [end + 1 for end in ends], 3)
    decoder.assert_nothing_changed()


def test_a_ragged_batch_outgrows_its_room():
    decoder = Decoder()
    decoder.steps(decoder.cache(2, 251), [252, 100], 8)
    decoder.assert_nothing_changed()


@pytest.mark.parametrize("capacity", [5, 40], ids=["growing", "fixed"])
def test_sequences_that_pause_and_catch_up(capacity):
    decoder = Decoder()
    cache = decoder.steps(decoder.cache(2, capacity), [6, 6], 10)
    cache = decoder.steps(cache, [16, 15], 10)
    for length in range(26, 32):
        cache = decoder.step(cache, [length, 25])
    decoder.steps(cache, [32, 32], 8)
    decoder.assert_nothing_changed()


@pytest.mark.parametrize("capacity", [5, 12], ids=["growing", "fixed"])
def test_one_past_feeds_several_runs(capacity):
    decoder = Decoder()
    past = decoder.steps(decoder.cache(2, capacity), [6, 3], 3)
    for lengths in [[9, 6], [9, 6], [9, 2], [9, 6]]:
        decoder.steps(past, lengths, 3)
    decoder.assert_nothing_changed()


def test_a_prompt_reuses_a_fixed_cache():
    decoder = Decoder()
    cache = decoder.cache(2, 12)
    for lengths in [[7, 4], [2, 3]]:
        cache = decoder.step(cache, lengths, count=max(lengths))
        cache = decoder.steps(cache, [length + 1 for length in lengths], 4)
    decoder.assert_nothing_changed()


@pytest.mark.parametrize("reader", ["Neg", "Identity"])
def test_a_model_that_needs_its_past_afterwards(reader):
    nodes = [GROUPED, helper.make_node(reader, ["past_key"], ["old"])]
    decoder = Decoder(nodes, [*OUTPUTS, "old"])
    decoder.steps(decoder.cache(2, 12), [4, 4], 5)
    decoder.assert_nothing_changed()


def test_a_reshaped_cache_keeps_its_elements():
    nodes = [
        GROUPED,
        helper.make_node("Constant", [], ["shape"], value_ints=[4, 2, 12, SIZE // 2]),
        helper.make_node("Reshape", ["present_key", "shape"], ["folded"]),
    ]
    decoder = Decoder(nodes, [*OUTPUTS, "folded"])
    decoder.steps(decoder.cache(2, 12), [4, 2], 3)
    decoder.assert_nothing_changed()


def test_a_failed_run_leaves_the_past_as_it_was():
    decoder = Decoder()
    past = decoder.steps(decoder.cache(2, 5), [6, 3], 3)
    binding = decoder.session.io_binding()
    for name in "qkv":
        binding.bind_cpu_input(name, np.ones((2, 1, 2 * SIZE), np.float32))
    binding.bind_cpu_input("last", np.int32([8, 9]))
    binding.bind_cpu_input("total", np.array(9, np.int32))
    binding.bind_ortvalue_input("past_key", past[0][0])
    binding.bind_ortvalue_input("past_value", past[1][0])
    binding.bind_output("present_key", "webgpu")
    with pytest.raises(opweave.Fail, match="seqlens_k does not fit"):
        decoder.session.run_with_iobinding(binding)
    decoder.steps(past, [9, 6], 2)
    decoder.assert_nothing_changed()


@pytest.mark.parametrize("zeros_from", [3, None], ids=["zeros", "garbage"])
def test_multi_head_attention_keeps_what_lies_behind(zeros_from):
    decoder = Decoder([FIXED])
    cache = decoder.steps(decoder.cache(2, 9, zeros_from), [4, 4], 6)
    decoder.steps(cache, [2, 2], 3)
    decoder.assert_nothing_changed()
