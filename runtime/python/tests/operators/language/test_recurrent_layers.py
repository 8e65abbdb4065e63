"""The recurrent layers of hybrid language models, and their gates."""

import numpy as np
import pytest

import opweave
from differential import check, draw, run, single_node

RNG = np.random.default_rng(0)
CONTRIB = {"domain": "com.microsoft"}


def floats(*shape):
    return draw(RNG, shape) / 3


def shares(*shape):
    return RNG.uniform(0.1, 0.9, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("queries", "keys", "values"), [(2, 2, 2), (4, 2, 2), (2, 2, 4), (1, 1, 3)]
)
def test_linear_attention(queries, keys, values):
    operands = [floats(2, 5, queries * 8), floats(2, 5, keys * 8), floats(2, 5, values * 6)]
    gates = [-shares(2, 5, values), shares(2, 5, values)]
    inputs = [*operands, floats(2, values, 8, 6), *gates]
    check("LinearAttention", inputs, outputs=2, q_num_heads=queries, kv_num_heads=values, **CONTRIB)


@pytest.mark.parametrize("channels", [(6,), (2, 3)])
def test_a_causal_convolution_with_its_channels_last(channels):
    inputs = [floats(2, 5, *channels), floats(6, 1, 3), floats(6), floats(2, 4, *channels)]
    attributes = {"channels_last": 1, "dilation": 2, "activation": "silu"}
    check("CausalConvWithState", inputs, outputs=2, **attributes, **CONTRIB)


def packed_sequences(starts, key_size=40):
    tokens = 9
    operands = [floats(tokens, 2, key_size), floats(tokens, 2, key_size), floats(tokens, 4, 6)]
    state = floats(len(starts) - 1, 4, 6, key_size)
    return [*operands, np.int32(starts), -shares(tokens, 4), shares(tokens, 4), state]


@pytest.mark.parametrize("starts", [[0, 9], [0, 1, 7, 9], [0, 4, 4, 9]])
def test_sequences_that_lie_end_to_end(starts):
    check("GatedDeltaNet", packed_sequences(starts), outputs=2, **CONTRIB)


@pytest.mark.parametrize("starts", [[1, 9], [0, 8], [0, 6, 3, 9], [0, 12, 9]])
def test_starts_that_leave_tokens_out_are_refused(starts):
    with pytest.raises(opweave.Fail, match="cu_seqlens should rise"):
        run(*single_node("GatedDeltaNet", packed_sequences(starts), outputs=2, **CONTRIB))


@pytest.mark.parametrize(("gate", "per_key"), [("softplus", ()), ("sigmoid", (8,))])
def test_a_delta_net_that_activates_its_gates(gate, per_key):
    operands = [floats(2, 3, 2, 8), floats(2, 3, 2, 8), floats(2, 3, 4, 5), None]
    gates = [floats(2, 3, 4, *per_key), floats(2, 3, 4)]
    inputs = [*operands, *gates, floats(2, 4, 5, 8), floats(4), floats(4, *per_key)]
    attributes = {"gate_activation": gate, "beta_activation": "sigmoid", "qk_l2_norm": 1}
    check("GatedDeltaNet", inputs, outputs=2, **attributes, **CONTRIB)


def test_a_delta_net_whose_operands_lie_side_by_side():
    inputs = [floats(6, 2 * 2 * 8 + 4 * 5), *[None] * 5, floats(2, 4, 5, 8)]
    check("GatedDeltaNet", inputs, outputs=2, update_rule="linear", scale=0.5, **CONTRIB)


def test_the_gates_of_linear_attention():
    inputs = [30 * floats(2, 3, 5), floats(5), -shares(5), floats(2, 3, 5)]
    check("LinearAttentionGate", inputs, outputs=2, **CONTRIB)
    check("LinearAttentionGate", inputs[:3], **CONTRIB)


@pytest.mark.parametrize("activation", ["silu", "sigmoid"])
def test_a_gated_norm_of_each_head(activation):
    inputs = [floats(2, 3, 21) / 100, floats(7), floats(2, 3, 21)]
    check("GatedRMSNorm", inputs, activation=activation, **CONTRIB)
