"""Who a message is aimed at, and the talk before it as the judge reads that."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from engine.text import clean_text, clean_whole
from engine.text.characters import fold_characters
from engine.text.evasion import Lexicon
from engine.types import MAX_HISTORY, Message, Turn

_TURNS, _TURN_CHARACTERS, _POST_CHARACTERS, _CONTEXT_CHARACTERS = 4, 80, 120, 170
_FRAGMENT_WORDS, _LAST_FRAGMENT_WORDS, _JOINED_WORDS = 5, 8, 16
_MENTION = re.compile(r"<@!?(\d+)>")
_NAME = re.compile(r"(\b(?:the|this|that|a|an|my|your|ur|his|her|our|their|some) )?(@?)\b([a-z][a-z0-9_]*)")
"""After an article, a word is a thing, even if a member has named themselves for it."""
_LEAST_NAME = 3


def turn_of(message: Message) -> Turn:
    return Turn(message.author, message.text, reply_to=message.post_author)


def message_at(turns: Sequence[Turn], index: int) -> Message:
    """One of `turns`, with those before it as its history."""
    turn, before = turns[index], tuple(turns[:index])
    post = next((one.text for one in reversed(before) if turn.reply_to and one.author == turn.reply_to), "")
    return Message(turn.text, post, author=turn.author, history=before, post_author=turn.reply_to)


class Conversation:
    def __init__(self, message: Message, lexicon: Lexicon) -> None:
        self._message, self._lexicon = message, lexicon
        self._history = [turn for turn in message.history[-MAX_HISTORY:] if turn.text.strip()]

    @cached_property
    def _names(self) -> dict[str, str]:
        """The other speakers, by each word that they may be called: xx_kai99 is also kai."""
        names = {turn.author: turn.name or turn.author for turn in self._history}
        names.setdefault(self._message.post_author, self._message.post_author)
        return {
            word: author
            for author, name in names.items()
            if author != self._message.author
            for word in _forms(name)
            if word not in self._lexicon.rude_words
        }

    def _meant(self, match: re.Match[str]) -> str | None:
        article, at, word = match.groups()
        author = self._names.get(word)
        return author if author and (at or not (article or self._lexicon.is_common(word))) else None

    def with_names_marked(self, text: str) -> str:
        """Cleaned text, with the name of each other speaker read as a mention."""
        if not self._names:
            return text
        return _NAME.sub(lambda match: f"{match[1] or ''}@user" if self._meant(match) else match[0], text)

    @cached_property
    def named(self) -> str | None:
        """The first member whom the message mentions or names."""
        if mention := _MENTION.search(self._message.text):
            return mention[1]
        return next(filter(None, map(self._meant, _NAME.finditer(fold_characters(self._message.text)))), None)

    @property
    def target(self) -> str | None:
        """Whom it names, or else whom it answers, or else the last other speaker."""
        speakers = [self._message.post_author, *(turn.author for turn in reversed(self._history))]
        return self.named or next((one for one in speakers if one and one != self._message.author), None)

    def context(self, post: str) -> str:
        """The last turns and then the cleaned `post`, each marked as the writer's, the target's or another's."""
        message, target = self._message, self.target

        def line(author: str, text: str) -> str:
            speaker = "me" if author and author == message.author else "you" if author in ("", target) else "other"
            return f"{speaker}: {self.with_names_marked(text)}"

        lines = [line(message.post_author, _start(post, _POST_CHARACTERS))] if post else []
        for turn in reversed(self._history[-_TURNS:]):
            if turn.text != message.post and (text := clean_whole(turn.text[-4 * _TURN_CHARACTERS :], self._lexicon)):
                earlier = line(turn.author, _start(text[::-1], _TURN_CHARACTERS)[::-1])
                if len(earlier) + sum(map(len, lines)) > _CONTEXT_CHARACTERS:
                    break
                lines.insert(0, earlier)
        return " ".join(lines)

    @cached_property
    def fragments(self) -> list[Turn]:
        """The writer's short messages just before this one, with which it may make one sentence."""
        words, found, interrupted = len(self._message.text.split()), list[Turn](), False
        for turn in reversed(self._history) if self._message.author and words <= _LAST_FRAGMENT_WORDS else ():
            if turn.author == self._message.author:
                words += (length := len(turn.text.split()))
                if length > _FRAGMENT_WORDS or words > _JOINED_WORDS:
                    break
                found.insert(0, turn)
            elif interrupted or not found:
                break
            else:
                interrupted = True
        return found

    def joined(self, *, whole: bool = True) -> Message:
        """The fragments as one message, in the talk before them. Unless `whole`, without this last one."""
        texts = [turn.text for turn in self.fragments] + [self._message.text] * whole
        start = next(index for index, turn in enumerate(self._history) if turn is self.fragments[0])
        return replace(self._message, text=" ".join(texts), history=tuple(self._history[:start]), to_parley=False)

    def cleaned(self) -> str:
        """The message's own words, with names marked."""
        return self.with_names_marked(clean_text(self._message.text, self._lexicon))


def _forms(name: str) -> Iterator[str]:
    folded = re.sub(":[a-z -]+:", " ", fold_characters(name))
    yield from (word for word in re.findall("[a-z][a-z0-9_]*", folded) if len(word) > 1)
    yield from (word for word in re.findall("[a-z]+", folded) if len(word) >= _LEAST_NAME)


def _start(text: str, length: int) -> str:
    """As many whole words as fit."""
    return text if len(text) <= length else text[: length + 1].rpartition(" ")[0] or text[:length]
