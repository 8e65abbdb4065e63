"""Checks that SmolLM2's greedy tokens are those of ONNX Runtime's CPU provider.

    pip install . huggingface_hub onnx onnxruntime safetensors tokenizers
    python runtime/examples/chat/compare_tokens.py

It tries one prompt, and then a batch of two that differ in length.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnxruntime

import smollm2
from llama import Plain
from opweave.generate import Generator

MESSAGES = [
    "Explain in detail how a graphics card multiplies two large matrices, step by step.",
    "Tell me a long story.",
]


def reference(session: onnxruntime.InferenceSession, prompt: list[int], count: int) -> list[int]:
    """The next `count` tokens in ONNX Runtime."""
    pasts = [x.name for x in session.get_inputs() if x.name.startswith("past_key_values")]
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in pasts)]
    config = smollm2.CONFIG
    cache = [np.zeros((1, config.kv_heads, 0, config.head_size), np.float32)] * len(pasts)
    text = list(prompt)
    for _ in range(count):
        known = cache[0].shape[2]
        feed = {
            "input_ids": np.array([text[known:]]),
            "attention_mask": np.ones((1, len(text)), np.int64),
            "position_ids": np.arange(known, len(text))[None],
        }
        logits, *cache = session.run(outputs, feed | dict(zip(pasts, cache, strict=True)))
        text.append(int(logits[0, -1].argmax()))
    return text[len(prompt) :]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, help="another float32 export of the same model")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    arguments = parser.parse_args()

    path, tokenizer = arguments.model or smollm2.fetch_model(Plain), smollm2.fetch_tokenizer()
    ours = Generator(path)
    theirs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    prompts = [tokenizer.encode(smollm2.turn(text)).ids for text in MESSAGES]
    want = np.array([reference(theirs, prompt, arguments.tokens) for prompt in prompts])
    differences = 0
    for batch in [1, 2]:
        texts = ours.generate_batch(prompts[:batch], max_tokens=arguments.tokens, stop_tokens=[])
        is_equal = np.array([text.tokens for text in texts]) == want[:batch]
        print(f"batch {batch}: {is_equal.sum()} of {is_equal.size} tokens are equal", flush=True)
        for text in texts:
            print(f"  {tokenizer.decode(text.tokens)!r}")
        differences += (~is_equal).sum()
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
