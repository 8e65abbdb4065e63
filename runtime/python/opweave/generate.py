"""Generate text with a language model.

from opweave.generate import Generator

generator = Generator("HuggingFaceTB/SmolLM2-135M-Instruct")
for piece in generator.stream([{"role": "user", "content": "What is a GPU?"}]):
    print(piece.text, end="", flush=True)
"""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from . import _native
from ._errors import InvalidArgument
from ._providers.selection import open_device

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["Completion", "Generator", "Piece", "Prompt", "Settings", "Stream", "Timing"]

# A text to continue; token ids; the messages of a chat; or those under "messages", beside
# variables of the chat template such as "tools".
Prompt: TypeAlias = str | Iterable[int] | Iterable[Mapping[str, Any]] | Mapping[str, Any]


class Settings(TypedDict, total=False):
    """How tokens are chosen, and when a text ends. What is left out comes from the model."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop_tokens: Sequence[int] | None


@dataclass(frozen=True, slots=True)
class Piece:
    """One token, with the position of its prompt and the characters that it completes."""

    sequence: int
    token: int
    text: str


@dataclass(frozen=True, slots=True)
class Completion:
    """What has been generated for one prompt. It has no `finish` if it goes on or was cut off."""

    text: str
    tokens: list[int]
    finish: Literal["stop", "max_tokens", "context"] | None


@dataclass(frozen=True, slots=True)
class Timing:
    """A stream's figures, over all its sequences. The rate is that after the first token."""

    prompt_tokens: int
    cached_tokens: int
    first_token_seconds: float
    tokens_per_second: float | None


class Stream(Iterator[Piece]):
    """The tokens of a generation, as they come. After Ctrl-C, its completions stay valid."""

    def __init__(self, native: _native.Stream) -> None:
        self._native = native

    def __next__(self) -> Piece:
        piece = self._native.next()
        if piece is None:
            raise StopIteration
        return Piece(*piece)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the generation, and leaves its cache to the next."""
        self._native.close()

    @property
    def completions(self) -> list[Completion]:
        """What has been generated so far for each prompt."""
        return [Completion(*parts) for parts in self._native.completions()]

    @property
    def timing(self) -> Timing:
        """Its figures so far."""
        return Timing(*self._native.timing())


class Generator:
    """A language model from a folder, a `.onnx` file in one, or a name on Hugging Face.

    `variant` picks one of several exports, such as "q4f16". `provider_options` choose the GPU, as
    for a session. A prompt is read `chunk` tokens at a time. `on_download` is called with a file's
    name, the bytes that have arrived, and its size.

    It keeps the cache of the last text, so the next turn of a chat reads only what is new.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        variant: str | None = None,
        revision: str | None = None,
        provider_options: Mapping[str, Any] | None = None,
        chunk: int = 512,
        on_download: Callable[[str, int, int | None], object] | None = None,
    ) -> None:
        device = open_device({key: str(value) for key, value in (provider_options or {}).items()})
        chunk = _whole("chunk", chunk)
        self._native = _native.Generator(model, device, variant, revision, chunk, on_download)

    def stream(self, prompt: Prompt, **settings: Unpack[Settings]) -> Stream:
        """Continues a text or token ids, or answers a chat, token by token."""
        return self.stream_batch([prompt], **settings)

    def stream_batch(self, prompts: Iterable[Prompt], **settings: Unpack[Settings]) -> Stream:
        """The same for several prompts at once, which may differ in length."""
        if isinstance(prompts, str):
            raise TypeError("expected a list of prompts, got one string")
        return Stream(self._native.stream([*map(_prompt, prompts)], _complete(settings)))

    def generate(self, prompt: Prompt, **settings: Unpack[Settings]) -> Completion:
        """Like `stream`, but gives the whole at its end."""
        return self.generate_batch([prompt], **settings)[0]

    def generate_batch(
        self, prompts: Iterable[Prompt], **settings: Unpack[Settings]
    ) -> list[Completion]:
        """Like `stream_batch`, but gives the whole for each prompt at its end."""
        with self.stream_batch(prompts, **settings) as stream:
            for _ in stream:
                pass
            return stream.completions

    def encode(self, prompt: Prompt) -> list[int]:
        """The tokens that the model would read for `prompt`."""
        return self._native.encode(_prompt(prompt))

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of `tokens`, with the special ones spelled out."""
        return self._native.decode(_tokens(tokens))

    @property
    def context_length(self) -> int | None:
        """How many tokens a prompt and its answer may have together, if the model's files say."""
        return self._native.context_length()

    @property
    def stop_tokens(self) -> list[int]:
        """The tokens that end a text, by the model's files."""
        return self._native.stop_tokens()

    def clear_cache(self) -> None:
        """Frees the cache of the last text."""
        self._native.clear_cache()


def _prompt(prompt: Prompt) -> str | tuple[str] | list[int]:
    if isinstance(prompt, str):
        return prompt
    if isinstance(prompt, Mapping):
        return (json.dumps(prompt, default=dict),)
    items: list[Any] = list(prompt)
    is_chat = any(isinstance(item, Mapping) for item in items)
    return _prompt({"messages": items}) if is_chat else _tokens(items)


def _tokens(tokens: Iterable[int]) -> list[int]:
    return [_whole("a token", token, bits=32) for token in tokens]


def _whole(name: str, number: int, bits: int = 64) -> int:
    if not 0 <= operator.index(number) < 1 << bits:
        raise InvalidArgument(f"{name} is {number}, but must be from 0 to 2**{bits} - 1")
    return operator.index(number)


def _complete(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With None for each setting that is left out."""
    names = list(Settings.__annotations__)
    if unknown := [name for name in settings if name not in names]:
        raise TypeError(f"there is no setting {unknown[0]!r}, only {', '.join(names)}")
    complete = {name: settings.get(name) for name in names}
    for name in ["max_tokens", "top_k", "seed"]:
        if (number := complete[name]) is not None:
            complete[name] = _whole(name, number)
    if (tokens := complete["stop_tokens"]) is not None:
        complete["stop_tokens"] = _tokens(tokens)
    return complete
