"""Checks that SmolLM2's greedy tokens are those of ONNX Runtime's CPU provider.

    pip install . huggingface_hub onnx onnxruntime safetensors tokenizers
    python runtime/examples/chat/compare_tokens.py

It tries one prompt, and then two of which the shorter is padded on the left.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import opweave
import smollm2
from llama import Plain

MESSAGES = [
    "Explain in detail how a graphics card multiplies two large matrices, step by step.",
    "Tell me a long story.",
]


def generate(session: Any, device: str, prompts: list[list[int]], count: int) -> Any:
    """The next `count` tokens of each prompt. The cache stays on `device`."""
    longest = max(map(len, prompts))
    tokens = np.array([[0] * (longest - len(prompt)) + prompt for prompt in prompts])
    mask = np.array([[0] * (longest - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    config = smollm2.CONFIG
    nothing = np.zeros((len(prompts), config.kv_heads, 0, config.head_size), np.float32)
    pasts = [x.name for x in session.get_inputs() if x.name.startswith("past_key_values")]
    cache: list[Any] = []
    chosen = []
    for _ in range(count):
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :].copy()
        feed = {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        binding = session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for position, name in enumerate(pasts):
            if cache:
                binding.bind_ortvalue_input(name, cache[position])
            else:
                binding.bind_cpu_input(name, nothing)
            binding.bind_output(name.replace("past_key_values", "present"), device)
        session.run_with_iobinding(binding)

        logits, *cache = binding.get_outputs()
        tokens = logits.numpy()[:, -1:].argmax(-1)
        mask = np.hstack([mask, np.ones_like(tokens)])
        chosen.append(tokens)
    return np.hstack(chosen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, help="another float32 export of the same model")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    arguments = parser.parse_args()

    path, tokenizer = arguments.model or smollm2.fetch_model(Plain), smollm2.fetch_tokenizer()
    ours = opweave.InferenceSession(path)
    theirs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    prompts = [tokenizer.encode(smollm2.SYSTEM + smollm2.turn(text)).ids for text in MESSAGES]
    differences = 0
    for batch in [1, 2]:
        got = generate(ours, "webgpu", prompts[:batch], arguments.tokens)
        want = generate(theirs, "cpu", prompts[:batch], arguments.tokens)
        print(f"batch {batch}: {(got == want).sum()} of {want.size} tokens are equal", flush=True)
        for row in got:
            print(f"  {tokenizer.decode(row.tolist())!r}")
        differences += (got != want).sum()
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
