"""Slips of the keyboard, for any model's training rows."""

import random


def misspell(text: str, chance: random.Random) -> str:
    """One slip of the kind that typing or evasion makes and the lexicon cannot undo."""
    words = text.split()
    index = max(chance.choices(range(len(words)), k=2), key=lambda index: len(words[index]))
    word = words[index]
    if len(word) < 4:
        return text.replace("'", "")
    cut = chance.randrange(1, len(word) - 1)
    slips = [
        word[:cut] + word[cut + 1 :],
        word[:cut] + word[cut + 1] + word[cut] + word[cut + 2 :],
        word[:cut] + word[cut] + word[cut:],
    ]
    if chance.random() < 0.25 and index:
        words[index - 1 : index + 1] = [words[index - 1] + word]
    else:
        words[index] = chance.choice(slips)
    return " ".join(words)
