"""Tokenizers, chat templates and the files of settings."""

import json
import signal
import threading
import time

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import opweave
from exports import parrot
from opweave.generate import Generator

HELLO = [{"role": "user", "content": "Hello"}]


def test_a_character_is_given_once_it_is_whole(tmp_path):
    generator = Generator(parrot(tmp_path, ">é😀!</s>"))
    stream = generator.stream(HELLO)
    assert [piece.text for piece in stream] == ["", "é", "", "", "", "😀", "!"]
    assert (stream.completions[0].text, stream.completions[0].finish) == ("é😀!", "stop")
    assert generator.generate(HELLO, max_tokens=4).text == "é"


def test_a_continuation_keeps_its_first_space_and_an_answer_does_not(tmp_path):
    words = {word: id for id, word in enumerate(["▁>", "▁one", "▁two", "</s>"])}
    tokenizer = Tokenizer(models.WordLevel(words, "▁>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens(["</s>"])
    generator = Generator(parrot(tmp_path, "> one two</s>", tokenizer))
    assert generator.generate(">").text == " one two"
    assert generator.generate(HELLO).text == "one two"


def test_templates_are_rendered_as_by_transformers(tmp_path):
    parrot(tmp_path, ">")
    template = """\
{% if messages[0].role == "tool" %}{{ raise_exception("no tool speaks first") }}{% endif %}
{% for message in messages %}
    {% generation %}{{ message.content.strip().split("-")[-1] }}{% endgeneration %}
    {% break %}
{% endfor %}
|{{ tools | tojson }}|{{ tools[0].b | tojson(indent=1) }}|{{ strftime_now("%Y") | length }}
{%- if not enable_thinking %}{{ eos_token }}{% endif %}
"""
    saved = "\ufeff" + template.replace("\n", "\r\n")
    (tmp_path / "chat_template.jinja").write_bytes(saved.encode())
    generator, tools = Generator(tmp_path), [{"z": "<é>", "b": [1, None]}]
    messages = [{"role": "user", "content": " a-b "}, *HELLO]
    chat = {"messages": messages, "tools": tools, "enable_thinking": False}
    expected = f"b|{json.dumps(tools, ensure_ascii=False)}|[\n 1,\n null\n]|4</s>"
    assert generator.decode(generator.encode(chat)) == expected
    with pytest.raises(opweave.InvalidArgument, match="no tool speaks first"):
        generator.encode([{"role": "tool", "content": ""}])


def test_settings_come_from_the_files_of_each_layout(tmp_path):
    config = {"text_config": {"n_positions": 9, "eos_token_id": 1}, "limit": float("inf")}
    sampling = {"eos_token_id": [2, 3], "do_sample": True, "temperature": 1e3}
    js = parrot(tmp_path / "js", "aa", None, "onnx/model_q4.onnx", config=config)
    (js / "generation_config.json").write_text(json.dumps(sampling))
    for generator in [Generator(js), Generator(js / "onnx/model_q4.onnx")]:
        assert (generator.stop_tokens, generator.context_length) == ([1, 2, 3, 256], 9)
    assert generator.generate("a", seed=0).text != "a" * 8
    assert generator.generate("a", temperature=0).text == "a" * 8

    search = {"do_sample": False, "temperature": 1e3}
    genai = {"model": {"context_length": 5, "eos_token_id": [4]}, "search": search}
    parrot(tmp_path / "genai/gpu/int4", "aa", genai_config=genai)
    generator = Generator(tmp_path / "genai")
    assert (generator.stop_tokens, generator.generate("a").text) == ([4, 256], "aaaa")

    (js / "config.json").write_text("{")
    with pytest.raises(opweave.Error, match=r"config\.json is no valid JSON"):
        Generator(js)


def test_ctrl_c_ends_a_generation_and_keeps_what_it_has(tmp_path, request):
    # A shell's background job inherits a SIGINT that is ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    generator = Generator(parrot(tmp_path, "aa"))
    stream = generator.stream("a")
    next(stream)

    def press():
        time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)

    def read():
        threading.Thread(target=press).start()
        return list(stream)

    with pytest.raises(KeyboardInterrupt):
        read()
    stream.close()
    assert set(stream.completions[0].text) == {"a"}
    assert generator.generate("a", max_tokens=2).text == "aa"
