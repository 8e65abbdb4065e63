"""An id names a row of a table. Unlike an index, it never counts from the end."""

import numpy as np
import pytest

import opweave
from differential import TIERS, Constant, check, draw, open_session, run, single_node

MICROSOFT = "com.microsoft"
X, ANGLES = np.ones((1, 2, 4), np.float32), np.ones((5, 2), np.float32)
TABLE, GAMMA = np.eye(5, 4, dtype=np.float32), np.ones(4, np.float32)
ZEROS = np.int32([[0, 0]])


def embed(words=ZEROS, segments=ZEROS, positions=ZEROS):
    inputs = [words, segments, TABLE, TABLE, TABLE, GAMMA, GAMMA, None, positions]
    return single_node("EmbedLayerNormalization", inputs, domain=MICROSOFT)


def grouped_query(ids, past, length):
    rng, batch = np.random.default_rng(0), len(ids)
    operands = draw(rng, (3, batch, length, 16))
    cache = draw(rng, (batch, 1, past, 16)) if past else None
    lengths = [np.full(batch, past + length - 1, np.int32), np.int32(past + length)]
    inputs = [*operands, cache, cache, *lengths, *draw(rng, (2, 5, 8)), np.int64(ids)]
    heads = {"num_heads": 1, "kv_num_heads": 1}
    return {"inputs": inputs, "domain": MICROSOFT, "outputs": 3, "do_rotary": 1, **heads}


def blocks_by_id(ids):
    weights = [Constant(np.ones((1, 5, 8), np.uint8)), Constant(np.ones(5, np.float32))]
    inputs = [np.ones((1, 80), np.float32), *weights, None, ids.repeat(40)]
    return single_node("MatMulNBits", inputs, domain=MICROSOFT, K=80, N=1, bits=4, block_size=16)


LOOK_UPS = {
    "rotary": lambda ids: single_node(
        "RotaryEmbedding", [X, ANGLES, ANGLES, np.int64(ids)], num_heads=1
    ),
    "Microsoft's rotary": lambda ids: single_node(
        "RotaryEmbedding", [X, np.int64(ids), ANGLES, ANGLES], domain=MICROSOFT
    ),
    "words": lambda ids: embed(words=ids),
    "segments": lambda ids: embed(segments=ids),
    "positions": lambda ids: embed(positions=ids),
    "a prompt": lambda ids: single_node("GroupQueryAttention", **grouped_query(ids, 0, 2)),
    "a later step": lambda ids: single_node("GroupQueryAttention", **grouped_query(ids, 1, 2)),
    "blocks": blocks_by_id,
    "groups": lambda ids: single_node(
        "GroupedMatMul", [GAMMA[None], np.ones((5, 4, 3), np.float32), np.int64(ids)], opset=29
    ),
}


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("name", LOOK_UPS)
def test_an_id_outside_its_table_fails_only_its_run(name, tier):
    model, feed = LOOK_UPS[name](np.int32([[3, 4]]))
    session = open_session(model, tier)
    want = session.run(None, feed)[0]
    for wrong in [-1, -5, 5]:
        with pytest.raises(opweave.Error, match="out of range"):
            session.run(None, LOOK_UPS[name](np.int32([[wrong, 0]]))[1])
    np.testing.assert_array_equal(session.run(None, feed)[0], want)


def test_a_negative_id_among_constants_fails():
    inputs = map(Constant, [X, ANGLES, ANGLES, [[-1, 0]]])
    with pytest.raises(opweave.Error, match="out of range"):
        run(*single_node("RotaryEmbedding", inputs, num_heads=1))


@pytest.mark.parametrize(
    ("ids", "past", "length"),
    [
        ([[2, 0, 1], [1, 1, 1]], 0, 3),
        ([[1, -1, 99, 4]], 0, 3),
        ([[3], [1]], 0, 1),
        ([[3], [1]], 2, 1),
        ([[4, 0, 2]], 2, 3),
    ],
)
def test_only_a_prompt_counts_on_from_its_first_id(ids, past, length):
    check("GroupQueryAttention", **grouped_query(ids, past, length))
