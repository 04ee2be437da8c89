"""Salience, the similarity table and the GeDi's loss, against their formulas."""

import random

import pytest
import torch
from torch.nn import functional

from engine.generation.saliensim import salient_ngrams, similarity_table, whitened
from engine.training.gedi.train import margins_and_loss


def test_salience_gives_the_published_check_values():
    attacks = [
        f"{ngram} {ngram[0]}{index}"
        for ngram, count in (("a a a", 2), ("b b b", 3), ("c c c", 5), ("d d d", 7))
        for index in range(count)
    ]
    attack, _ = salient_ngrams(attacks * 2, ["some calm words here"])
    assert attack == {"b b b": 7, "c c c": 11, "d d d": 15}


def test_an_ngram_in_both_classes_can_be_salient_for_the_calm_one():
    attacks = ["i see why"] + [f"you are {index}" for index in range(39)]
    attack, safe = salient_ngrams(attacks, [f"I see why, {index}" for index in range(20)])
    assert safe["i see why"] == pytest.approx((20 * 40 / 60 + 0.5) / 1.5)
    assert "i see why" not in attack


def test_the_table_decides_as_the_mean_cosines_do(tiny_writer):
    prompter, embeddings = tiny_writer.prompter, tiny_writer.decoder.model.embeddings.float()
    sides = ["you are a", "shut up you"], ["i think that", "what is the", "let us see"]
    table = similarity_table(*sides, prompter, embeddings)
    attack, safe = (torch.stack([embeddings[prompter.encode(f" {u}")].mean(0) for u in side]) for side in sides)
    pieces = prompter.pieces()
    words = [token for token, piece in enumerate(pieces) if piece.strip().isalpha() and piece.isascii()]
    chance, verdicts = random.Random(0), set()
    for _ in range(200):
        window = chance.sample(words, 5)
        centre = embeddings[[part for token in window for part in prompter.encode(pieces[token].lower())]].mean(0)
        gap = functional.cosine_similarity(attack, centre).mean() - functional.cosine_similarity(safe, centre).mean()
        assert (table[window].sum() <= 0) == (gap <= 0)
        verdicts.add(bool(gap <= 0))
    assert verdicts == {True, False}
    assert table[pieces.index(".")].isnan()


def test_what_all_embeddings_share_does_not_sway_the_whitened_table(tiny_writer):
    prompter, embeddings = tiny_writer.prompter, tiny_writer.decoder.model.embeddings.float()
    sides = ["you are a", "shut up you"], ["i think that", "what is the", "let us see"]
    table, shifted = (
        similarity_table(*sides, prompter, whitened(*sides, prompter, one)) for one in (embeddings, embeddings + 0.5)
    )
    torch.testing.assert_close(shifted, table, equal_nan=True, atol=1e-2, rtol=0)
    assert table[prompter.encode(" shut up you")].nansum() > 0 > table[prompter.encode(" let us see")].nansum()


@torch.no_grad()
def test_the_gedi_loss_is_the_papers(tiny_writer):
    gedi, end = tiny_writer.decoder.gedi, tiny_writer.prompter.end
    gedi.priors.normal_()
    gedi.log_alpha.normal_()
    batch = [([10, 11, 12, end], 2, 0), ([500, 13, end], 5, 1)]
    losses = []
    for row, tone, truth in batch:
        inputs = torch.tensor([[end, *row[:-1]]])
        log_p = gedi(inputs, torch.arange(len(row))[None], torch.tensor([[tone]]), None, len(row))[0, 0]
        means = torch.stack([log_p[code, range(len(row)), gedi.classes[row]].mean() for code in (0, 1)])
        posterior = (gedi.log_alpha[tone].exp() * means + gedi.priors[tone]).softmax(0)
        losses.append(0.8 * -means[truth] + 0.2 * -posterior[truth].log())
    torch.testing.assert_close(margins_and_loss(gedi, batch, end)[1], sum(losses) / 2)
