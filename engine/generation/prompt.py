"""The generator's prompt, the same in training and serving. Tones never enter it: they come from the GeDi."""

from pathlib import Path

from engine.models.hub import open_tokenizer
from engine.types import Kind, Message

MAX_MESSAGE_TOKENS = 56
MAX_POST_TOKENS = 24
MAX_PROMPT_TOKENS = 96
MAX_REPLY_TOKENS = 48

_OPENINGS = {Kind.HATE: "Hate:", Kind.AD_HOMINEM: "Insult:", Kind.CHAT: "Chat:"}


class Prompter:
    def __init__(self, folder: Path, end: int) -> None:
        self.end = end
        self.tokenizer = open_tokenizer(folder)

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens)).strip()

    def pieces(self) -> list[str]:
        """The text of each token inside a sentence. A special token's is empty."""
        lead = self.encode("a")
        texts = self.tokenizer.decode_batch([[*lead, token] for token in range(self.tokenizer.get_vocab_size())])
        return [text.removeprefix("a") for text in texts]

    def prompt(self, kind: Kind, message: Message) -> list[int]:
        """`message` is cleaned: one lower-case line, which cannot imitate the capitalised lines around it."""
        tokens = []
        if message.post and kind is Kind.AD_HOMINEM:
            tokens = [*self.encode("Post:"), *self.encode(f" {message.post}")[:MAX_POST_TOKENS], *self.encode("\n")]
        text = self.encode(f" {message.text}")[:MAX_MESSAGE_TOKENS]
        return [*tokens, *self.encode(_OPENINGS[kind]), *text, *self.encode("\nParley:")][-MAX_PROMPT_TOKENS:]

    def reply(self, text: str) -> list[int]:
        return [*self.encode(f" {text}")[: MAX_REPLY_TOKENS - 1], self.end]
