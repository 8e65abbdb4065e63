"""A chat with SmolLM2-135M-Instruct, whose graph `llama.py` writes.

    pip install . huggingface_hub onnx safetensors tokenizers
    python runtime/examples/chat/chat.py
    python runtime/examples/chat/chat.py "What is a GPU?" "Who makes them?"

Without messages, it reads one from each line of standard input.
"""

import sys

import smollm2
from llama import Fused
from opweave.generate import Generator

if __name__ == "__main__":
    generator, chat = Generator(smollm2.fetch_model(Fused)), []
    for message in sys.argv[1:] or sys.stdin:
        chat.append({"role": "user", "content": message.strip()})
        answer = generator.stream(chat, max_tokens=256)
        for piece in answer:
            print(piece.text, end="", flush=True)
        print("\n")
        chat.append({"role": "assistant", "content": answer.completions[0].text})
