"""`opweave chat`, `generate` and `bench`, as the wheel's command runs them."""

import json
import os
import signal
import subprocess
import sys

import pytest

from exports import llama, parrot, save
from llama import Fused

COMMAND = [sys.executable, "-c", "from opweave._command import main; raise SystemExit(main())"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix = pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT")


def run(*arguments, typed="", status=0):
    done = subprocess.run([*COMMAND, *arguments], input=typed.encode(), capture_output=True)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def test_generate_prints_the_text_and_apart_its_rate(tmp_path):
    text, figures = run("generate", parrot(tmp_path, "ab\té</s>"), "-", typed="\ufeffa")
    assert text == "b\té\n"
    assert "[4 tokens, " in figures
    assert "tokens/s; prompt of 1;" in figures


def test_chat_keeps_its_cache_until_the_context_is_full(tmp_path):
    parrot(tmp_path, ">ok</s>", config={"max_position_embeddings": 24})
    typed = "Hi\r\n\nYo\n/clear\nHi\nA message that is too long\n"
    lines, error = run("chat", tmp_path, "--json", typed=typed, status=1)
    answers = [json.loads(line) for line in lines.splitlines()]
    found = [(it["text"], it["prompt_tokens"], it["cached_tokens"]) for it in answers]
    assert found == [("ok", 6, 0), ("ok", 16, 5), ("ok", 6, 5)]
    assert "the prompt has 40 tokens, but the model's context holds only 24" in error


def test_what_cannot_chat_says_so_at_once(tmp_path):
    assert "no .onnx file" in run("chat", tmp_path, status=1)[1]
    assert "no chat template" in run("chat", parrot(tmp_path, "aa", template=None), status=1)[1]


@posix
def test_ctrl_c_ends_an_answer_and_not_the_conversation(tmp_path):
    with subprocess.Popen([*COMMAND, "chat", parrot(tmp_path, ">aa")], bufsize=0, **PIPES) as chat:
        for _ in range(2):
            chat.stdin.write(b"Hi\n")
            assert chat.stdout.read(1) == b"a"
            chat.send_signal(signal.SIGINT)
            assert chat.stdout.readline().strip(b"a") == b"\n"
        assert chat.communicate()[1].count(b"; interrupted]") == 2
        assert chat.returncode == 0


@posix
def test_generate_ends_with_its_reader_or_by_ctrl_c(tmp_path):
    command = [*COMMAND, "generate", parrot(tmp_path, "aa"), "a"]
    with subprocess.Popen(command, **PIPES) as left, subprocess.Popen(command, **PIPES) as pressed:
        assert left.stdout.read(1) == pressed.stdout.read(1) == b"a"
        left.stdout.close()
        pressed.send_signal(signal.SIGINT)
        assert (left.wait(), pressed.wait()) == (0, -signal.SIGINT)


def test_bench_needs_no_shapes(tmp_path):
    model = llama(Fused)
    mask = model.graph.input[1].type.tensor_type.shape
    mask.dim[1].dim_param = "past_sequence_length + sequence_length"
    for past in model.graph.input[3:]:
        past.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    save(tmp_path, model, genai_config={"model": {"decoder": {"head_size": 16}}})
    report, _ = run("bench", tmp_path / "model.onnx", "--runs", "1")
    assert "float32[1, 1, 127, 16]" in report
    assert "int64[1, 128]" in report
