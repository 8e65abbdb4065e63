"""Tiny language models, laid out as exporters lay them out."""

import json

import numpy as np
import onnx
import onnxruntime
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from graph import Graph
from llama import Config

CONFIG = Config(layers=1, heads=2, kv_heads=1, head_size=16, inner_size=32, vocabulary=64)
TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] }}:{{ message.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}>{% endif %}"
)


def save(folder, model, path="model.onnx", **files):
    """Each of `files` is written as JSON."""
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / path)
    for name, contents in files.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    return folder


def llama(form):
    rng, weights = np.random.default_rng(0), {}
    for name, shape in CONFIG.weight_shapes().items():
        # With a large embedding, which also makes the logits, each token would predict itself.
        scale = 0.02 if "embed" in name else 0.3
        weights[name] = np.ones(shape) if len(shape) == 1 else rng.normal(0, scale, shape)
    return form(CONFIG, {name: x.astype(np.float32) for name, x in weights.items()}).model()


def hybrid():
    """Its logits depend on a recurrent sum, and on a cache that grows. It takes no positions."""
    g, rng = Graph(), np.random.default_rng(1)
    table, head = (rng.normal(size=size).astype(np.float32) for size in [(64, 8), (8, 64)])
    x = g.Gather(table, g.input("input_ids", np.int32, ["batch_size", "sequence_length"]))
    g.input("attention_mask", np.int64, ["batch_size", "total_sequence_length"])
    past = g.input("past_key_values.0.key", np.float32, ["batch_size", "past_sequence_length", 8])
    state = g.Add(g.input("past_conv.1", np.float32, ["batch_size", 1, 8]), g.ReduceSum(x, [1]))
    present = g.Concat(past, x, axis=1)
    logits = g.MatMul(g.Sin(g.Add(state, g.ReduceMean(present, [1]))), head)
    return g.model({"logits": logits, "present.0.key": present, "present_conv.1": state})


def merged():
    """As Optimum merges two decoders. The one with a past reads only the last token."""
    g, rng = Graph(), np.random.default_rng(2)
    table, head = (rng.normal(size=size).astype(np.float32) for size in [(64, 8), (8, 64)])
    x = g.Gather(table, g.input("input_ids", np.int64, ["batch_size", "sequence_length"]))
    past = g.input("past_key_values.0.key", np.float32, ["batch_size", "past_sequence_length", 8])
    last = g.Slice(x, [-1], [1 << 30], [1])

    def branch(name, *parts):
        node = onnx.helper.make_node("Concat", parts, [name], axis=1)
        output = onnx.helper.make_empty_tensor_value_info(name)
        return onnx.helper.make_graph([node], name, [], [output])

    branches = {"then_branch": branch("on", past, last), "else_branch": branch("first", x)}
    present = g.If(g.input("use_cache_branch", bool, [1]), **branches)
    logits = g.MatMul(g.Sin(g.ReduceSum(present, [1])), head)
    return g.model({"logits": logits, "present.0.key": present})


def long_rope(limit):
    """What it adds to its cache is scaled otherwise in a run on more than `limit` tokens."""
    g, rng = Graph(), np.random.default_rng(3)
    table, head = (rng.normal(size=size).astype(np.float32) for size in [(64, 8), (8, 64)])
    x = g.Gather(table, g.input("input_ids", np.int64, ["batch_size", "sequence_length"]))
    mask = g.input("attention_mask", np.int64, ["batch_size", "total_sequence_length"])
    past = g.input("past_key_values.0.key", np.float32, ["batch_size", "past_sequence_length", 8])
    present = g.Concat(past, g.Mul(x, g.Where(g.Greater(g.size(mask, 1), limit), 2.0, 1.0)), axis=1)
    logits = g.MatMul(g.Sin(g.ReduceSum(present, [1])), head)
    return g.model({"logits": logits, "present.0.key": present})


def greedy(model, prompt, count, penalty=1.0):
    """What ONNX Runtime gives when it reads the whole text anew for each token."""
    session, text = onnxruntime.InferenceSession(model.SerializeToString()), list(prompt)
    for _ in range(count):
        feed = {}
        for x in model.graph.input:
            tensor = x.type.tensor_type
            shape = [dim.dim_value or int("batch" in dim.dim_param) for dim in tensor.shape.dim]
            known = {"input_ids": [text], "attention_mask": [[1] * len(text)]}
            known["position_ids"] = [range(len(text))]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feed[x.name] = np.array(known.get(x.name, np.zeros(shape)), dtype)
        logits = session.run(["logits"], feed)[0][0, -1]
        logits[text] = np.where(logits[text] < 0, logits[text] * penalty, logits[text] / penalty)
        text.append(int(logits.argmax()))
    return text[len(prompt) :]


def byte_tokenizer():
    """A token for each byte, and `</s>`."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: id for id, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["</s>"])
    return tokenizer


def parrot(folder, script, tokenizer=None, path="model.onnx", template=TEMPLATE, **files):
    """A model in `float16` that follows each token of `script` with the next."""
    tokenizer, g = tokenizer or byte_tokenizer(), Graph()
    tokens, size = tokenizer.encode(script).ids, tokenizer.get_vocab_size()
    table = np.zeros((size, size), np.float16)
    table[tokens[:-1], tokens[1:]] = 9
    logits = g.Gather(table, g.input("input_ids", np.int64, ["batch", "length"]))
    past = g.input("past_key_values.0.key", np.float16, ["batch", "past_length", 4])
    present = g.Concat(past, g.Slice(logits, [0], [4], [2]), axis=1)
    settings = {"eos_token": {"content": "</s>"}, "chat_template": template}
    model = g.model({"logits": logits, "present.0.key": present})
    save(folder, model, path, tokenizer_config=settings, **files)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
