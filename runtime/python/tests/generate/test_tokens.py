"""The generator's tokens are those of ONNX Runtime, which reads each text whole and alone."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import opweave
from exports import greedy, hybrid, llama, long_rope, merged, save
from graph import Graph
from llama import Fused, Plain
from opweave.generate import Generator

PROMPT = [5, 9, 33, 2, 60, 17, 41, 8, 23]
MODELS = {
    "plain": lambda: llama(Plain),
    "grouped": lambda: llama(Fused),
    "hybrid": hybrid,
    "merged": merged,
}


@pytest.fixture(scope="module", params=MODELS)
def case(request, tmp_path_factory):
    model = MODELS[request.param]()
    return request.param, model, Generator(save(tmp_path_factory.mktemp("model"), model), chunk=4)


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    config = {"max_position_embeddings": 16, "vocab_size": 64}
    return Generator(save(tmp_path_factory.mktemp("model"), hybrid(), config=config))


def test_a_prompt_in_chunks_and_the_turns_after_it(case):
    name, model, generator = case

    def cached(prompt, count):
        stream = generator.stream(prompt, max_tokens=count)
        assert [piece.token for piece in stream] == greedy(model, prompt, count)
        return stream.timing.cached_tokens

    answer = greedy(model, PROMPT, 3)
    assert len(set(answer)) > 1
    assert cached(PROMPT, 3) == 0
    continued = [*PROMPT, *answer, 7]
    assert cached(continued, 3) == (0 if name == "merged" else 11)
    # A template may rewrite an answer, or an earlier turn.
    assert cached([*continued, 1, 1], 1) == {"hybrid": 12, "merged": 0}.get(name, 13)
    assert cached([*PROMPT[:4], 1, 1], 1) == (0 if name in ["hybrid", "merged"] else 4)


def test_a_batch_of_different_lengths(case):
    _, model, generator = case
    prompts = [PROMPT[:3], PROMPT[4:], [11]]
    expected = [greedy(model, prompt, 3, penalty=1.5) for prompt in prompts]
    found = generator.generate_batch(prompts, max_tokens=3, repetition_penalty=1.5)
    assert [completion.tokens for completion in found] == expected


def test_no_cache_crosses_the_short_context_of_long_rope(tmp_path):
    config = {"original_max_position_embeddings": 6, "rope_scaling": {"long_factor": []}}
    generator = Generator(save(tmp_path, model := long_rope(6), config=config), chunk=4)
    for length in [5, 9, 3, 7]:
        found = generator.generate(PROMPT[:length], max_tokens=4)
        assert found.tokens == greedy(model, PROMPT[:length], 4)


def test_an_embedding_of_its_own_feeds_the_decoder(tmp_path):
    whole, decoder, g = hybrid(), hybrid(), Graph()
    lookup = decoder.graph.node.pop(0)
    table = next(it for it in decoder.graph.initializer if it.name == lookup.input[0])
    for node in decoder.graph.node:
        node.input[:] = ["inputs_embeds" if it == lookup.output[0] else it for it in node.input]
    embeds = onnx.helper.make_tensor_value_info("inputs_embeds", table.data_type, ["b", "n", 8])
    decoder.graph.input[0].CopyFrom(embeds)
    g.input("image_features", np.float32, ["patches", 8])
    embedded = g.Gather(table, g.input("input_ids", np.int32, ["batch", "length"]))
    save(tmp_path, g.model({"inputs_embeds": embedded}), "onnx/embed_tokens_fp16.onnx")
    save(tmp_path, decoder, "onnx/decoder_model_merged_q4.onnx")
    assert Generator(tmp_path).generate(PROMPT, max_tokens=3).tokens == greedy(whole, PROMPT, 3)


def test_nothing_follows_a_stop_token(simple):
    free = greedy(hybrid(), PROMPT, 4)
    other = greedy(hybrid(), PROMPT[:8], 4)
    assert free[2] not in free[:2] + other
    found = simple.generate_batch([PROMPT, PROMPT[:8]], max_tokens=4, stop_tokens=[free[2]])
    assert [(it.tokens, it.finish) for it in found] == [(free[:2], "stop"), (other, "max_tokens")]

    assert simple.generate(PROMPT, stop_tokens=[free[2]]).tokens == free[:2]
    turn = [*PROMPT, *free[:3], 30]
    stream = simple.stream(turn, max_tokens=2)
    assert [piece.token for piece in stream] == greedy(hybrid(), turn, 2)
    assert stream.timing.cached_tokens == len(turn) - 1


def test_a_stream_that_is_dropped_leaves_a_right_cache(simple):
    first = next(simple.stream(PROMPT)).token
    gc.collect()
    stream = simple.stream([*PROMPT, first, 3], max_tokens=2)
    assert [piece.token for piece in stream] == greedy(hybrid(), [*PROMPT, first, 3], 2)
    assert stream.timing.cached_tokens == len(PROMPT) + 1


def test_a_seed_repeats_a_text_also_on_threads(simple):
    def sample(seed):
        return simple.generate(PROMPT, temperature=5, seed=seed).tokens

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(sample, [1, 1, 2])
    assert first == again != other
    twins = simple.generate_batch([PROMPT, PROMPT], temperature=5, seed=1)
    assert twins[0].tokens == first != twins[1].tokens


def test_the_context_bounds_a_text(simple):
    completion = simple.generate(PROMPT)
    assert (len(completion.tokens), completion.finish) == (16 - len(PROMPT), "context")
    assert len(simple.generate([1] * 15).tokens) == 1
    assert simple.generate(PROMPT, max_tokens=0).tokens == []
    assert simple.generate_batch([]) == []


@pytest.mark.parametrize(
    ("prompt", "settings", "cause"),
    [
        ([1] * 16, {}, "has 16 tokens, but the model's context holds only 16"),
        ([], {}, "the prompt is empty"),
        ([64], {}, "knows only 64 tokens"),
        ([-1], {}, "a token is -1"),
        ("text", {}, "no tokenizer.json"),
        ([1], {"temperature": -1}, "temperature is -1"),
        ([1], {"top_p": float("nan")}, "top-p is NaN"),
        ([1], {"repetition_penalty": 0}, "penalty is 0"),
        ([1], {"top_k": -1}, "top_k is -1"),
    ],
)
def test_bad_requests_name_their_cause(simple, prompt, settings, cause):
    with pytest.raises(opweave.Error, match=cause):
        simple.generate(prompt, **settings)


def test_a_fault_in_a_step_that_ran_ahead_is_named_when_its_turn_comes(tmp_path):
    """The model chooses the token 3, which it cannot read."""
    g = Graph()
    logits = g.Gather(np.eye(4, dtype=np.float32)[1:], g.input("input_ids", np.int64, ["b", "n"]))
    present = g.Concat(g.input("past.0", np.float32, ["b", "past", 4]), logits, axis=1)
    stream = Generator(save(tmp_path, g.model({"logits": logits, "present.0": present}))).stream(
        [0]
    )
    assert [next(stream).token for _ in range(3)] == [1, 2, 3]
    with pytest.raises(opweave.Error, match="Gather"):
        next(stream)
    assert list(stream) == []


@pytest.mark.parametrize(
    ("inputs", "output", "cause"),
    [
        (["input_ids"], "last_hidden_state", 'no output "logits"'),
        (["pixel_values"], "logits", 'no input "input_ids"'),
        (["input_ids", "encoder_hidden_states"], "logits", 'also needs "encoder_hidden_states"'),
        (["input_ids", "attention_mask"], "logits", "without a cache"),
    ],
)
def test_other_models_are_refused(tmp_path, inputs, output, cause):
    g = Graph()
    y = g.Max(*(g.input(name, np.int64, ["batch", "length"]) for name in inputs))
    with pytest.raises(opweave.Error, match=f"no text generator.*{cause}"):
        Generator(save(tmp_path, g.model({output: y})))
