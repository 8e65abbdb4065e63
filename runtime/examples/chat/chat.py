"""A chat with SmolLM2-135M-Instruct, whose cache stays on the GPU.

    pip install . huggingface_hub onnx safetensors tokenizers
    python runtime/examples/chat/chat.py
    python runtime/examples/chat/chat.py "What is a GPU?" "Who makes them?"

Without messages, it reads one from each line of standard input.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tokenizers.decoders import DecodeStream

import opweave
import smollm2
from llama import Fused

MAX_ANSWER = 256


class Decoder:
    """A model, and the keys and values of the tokens that it has read."""

    def __init__(self, path: Path) -> None:
        self.session = opweave.InferenceSession(path)
        self.length = 0
        config = smollm2.CONFIG
        nothing = np.zeros((1, config.kv_heads, 0, config.head_size), np.float32)
        names = [x.name for x in self.session.get_inputs() if x.name.startswith("past_key_values")]
        self.cache = {name: opweave.OrtValue.ortvalue_from_numpy(nothing) for name in names}

    def read(self, tokens: list[int]) -> int:
        """Reads more tokens, and gives the likeliest next one."""
        total = self.length + len(tokens)
        binding = self.session.io_binding()
        binding.bind_cpu_input("input_ids", np.array([tokens], np.int64))
        binding.bind_cpu_input("attention_mask", np.ones((1, total), np.int64))
        binding.bind_cpu_input("position_ids", np.arange(self.length, total)[None])
        binding.bind_output("logits")
        for name, value in self.cache.items():
            binding.bind_ortvalue_input(name, value)
            binding.bind_output(name.replace("past_key_values", "present"), "webgpu")
        self.session.run_with_iobinding(binding)

        logits, *presents = binding.get_outputs()
        self.length, self.cache = total, dict(zip(self.cache, presents, strict=True))
        return int(logits.numpy()[0, -1].argmax())


def chat(messages: Iterable[str]) -> None:
    tokenizer, decoder = smollm2.fetch_tokenizer(), Decoder(smollm2.fetch_model(Fused))
    end = tokenizer.token_to_id(smollm2.END_OF_TURN)
    unread = smollm2.SYSTEM
    for message in messages:
        token = decoder.read(tokenizer.encode(unread + smollm2.turn(message)).ids)
        # A character can span several tokens.
        text = DecodeStream(skip_special_tokens=True)
        for _ in range(MAX_ANSWER):
            if token == end:
                break
            print(text.step(tokenizer, token) or "", end="", flush=True)
            token = decoder.read([token])
        print("\n")
        unread = f"{smollm2.END_OF_TURN}\n"


def typed() -> Iterator[str]:
    try:
        while True:
            yield input("> ")
    except EOFError:
        print()


if __name__ == "__main__":
    chat(sys.argv[1:] or typed())
