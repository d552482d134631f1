"""Text to tokens and back."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wavetank.npu.errors import ModelError
from wavetank.npu.llm import chat
from wavetank.npu.llm.settings import JsonConfig
from wavetank.npu.llm.source import REPLACEMENT, ModelFiles, first_line, need
from wavetank.npu.llm.tokenizer_classes import CODE_LLAMA
from wavetank.npu.llm.tokenizer_files import TokenizerFiles
from wavetank.support.errors import Error

_UNSURE_TOKENS = 1024  # Far more than the last tokens of a text that what follows could change.


class Vocabulary:
    def __init__(self, source: ModelFiles, config: JsonConfig) -> None:
        self._source, self._config = source, config
        tokenizers = need("tokenizers")
        with self._reading():
            stored = TokenizerFiles(source, config)
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(stored.merged()))
            # From release 1.0, only a compiled tokenizer encodes.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._gap = stored.special_tokens.get("fill_token") if stored.kind is CODE_LLAMA else None

    def encode(
        self, text: str, *, as_chat: bool = False, enough: int | None = None
    ) -> tuple[list[int], bool]:
        """The tokens, and whether they are all. It may stop once it has more than `enough`."""
        if not isinstance(text, str):
            raise ModelError(f"a prompt is text, not {type(text).__name__}")
        if as_chat:
            with self._reading():
                stored = TokenizerFiles(self._source, self._config)
            text = chat.render(self._source, stored.chat_template, stored.special_tokens, text)
        if self._gap and self._gap in text:
            raise ModelError(
                f"the prompt has {self._gap}, but wavetank only continues text, and fills no gaps"
            )
        if enough is not None:
            length = 4 * (enough + _UNSURE_TOKENS)
            while length < len(text):
                if len(tokens := self._tokens(text[:length], as_chat)[:-_UNSURE_TOKENS]) > enough:
                    return tokens, False
                length *= 2
        return self._tokens(text, as_chat), True

    def decode(self, tokens: Iterable[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def stream(self, prompt: list[int], tokens: Iterable[int]) -> Iterator[str]:
        """A token's text depends on the one before it, and may end in the middle of a character."""
        known, waiting = prompt[-4:], []
        for token in tokens:
            waiting.append(token)
            piece = self.decode(known + waiting)[len(self.decode(known)) :]
            if piece and not piece.endswith(REPLACEMENT):
                yield piece
                known, waiting = waiting, []
        if rest := self.decode(known + waiting)[len(self.decode(known)) :]:
            yield rest

    def _tokens(self, text: str, is_chat: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:  # Python keeps bad bytes of a command line as lone surrogates.
            raise ModelError(f"the text is not valid Unicode: it has {text[error.start]!r}") from None
        with self._reading():
            # A chat template spells out its own special tokens.
            encoding = self._tokenizer.encode(text, add_special_tokens=not is_chat)
        return list(encoding.ids)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as error:  # The library raises nothing more specific, and the files nest deeply.
            raise ModelError(
                f"tokenizer.json of {self._source.name}, or a token in the files beside it, is damaged: "
                + first_line(error)
            ) from None
