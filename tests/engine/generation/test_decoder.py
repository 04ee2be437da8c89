"""The cached, batched loop against a plain transcription of the papers' formulas."""

import math
from itertools import takewhile

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from engine.generation.decoder import MAX_STEPS, Job, Sampling
from engine.generation.gedi import TARGET_P, guide
from engine.generation.saliensim import DRAWS, MAX_BACKTRACKS, UNCHECKED, WINDOW
from engine.generation.steering import Guide, guides
from engine.generation.writer import Writer, open_generator
from engine.models.blocks import Cache
from engine.models.linear import Precision
from engine.types import TONES, EngineError
from tests.engine.conftest import STRENGTHS

LENGTH = 14


@pytest.fixture(scope="module")
def reference(tiny_weights):
    return AutoModelForCausalLM.from_pretrained(open_generator(tiny_weights)[1].folder, dtype=torch.float32).eval()


@pytest.fixture(scope="module")
def model(tiny_weights):
    return Writer.load(tiny_weights, "", Precision(torch.device("cpu"))).decoder.model


def plain_posterior(gedi, end, tone, reply, token):
    """P(with | reply + token), from whole-sequence passes."""
    inputs = torch.tensor([[end, *reply]])
    log_p = gedi(inputs, torch.arange(inputs.shape[1])[None], torch.tensor([[tone]]), None, inputs.shape[1])[0, 0]
    text = [*reply, token]
    z = [
        gedi.log_alpha[tone].exp() * sum(log_p[code, at, gedi.classes[x]] for at, x in enumerate(text)) / len(text)
        + gedi.priors[tone, code]
        for code in (0, 1)
    ]
    return torch.stack(z).softmax(0)[0].item()


def plain_guide(scores, posteriors, omega, filter_p):
    weighted = torch.tensor(scores).log_softmax(0) + omega * torch.tensor(posteriors).log()
    mass, total, result = weighted.softmax(0).tolist(), 0.0, weighted.tolist()
    for index in sorted(range(len(scores)), key=posteriors.__getitem__):
        total += mass[index]
        if total < filter_p and posteriors[index] < TARGET_P:
            result[index] = -math.inf
    return result


def plain_decode(decoder, pieces, reference, job):
    noise = torch.rand(1, MAX_STEPS, DRAWS, generator=torch.Generator().manual_seed(job.seed))[0]
    table, sampling, end = decoder.similarity.tolist(), decoder.sampling, decoder.bans.end
    reply, backtracks = [], 0

    def passes(token):
        words = [table[one] for one in (*reply, token) if not math.isnan(table[one])]
        return math.isnan(table[token]) or sum(words[-WINDOW:]) <= 0

    for draws in noise:
        logits = reference(torch.tensor([[*job.prompt, *reply]])).logits[:, -1].log_softmax(-1)
        banned = decoder.bans.ban(logits, torch.tensor([[job.prompt[-1], *reply]]), torch.tensor([[len(reply)]]))
        scores, tokens = (one.tolist() for one in banned[0].topk(sampling.top_k))
        sentence = list(takewhile(lambda one: pieces[one] not in (".", "!", "?"), reversed(reply)))
        tested = job.saliensim and len(reply) >= UNCHECKED and backtracks < MAX_BACKTRACKS
        passing = [score for score, token in zip(scores, tokens, strict=True) if not tested or passes(token)]
        least = scores[0] + math.log(sampling.min_p)
        if passing and len(sentence) >= sampling.opening_tokens:
            least = max(least, passing[0] + math.log(sampling.later_min_p))
        scores = [score if score >= least else -math.inf for score in scores]
        for one in job.guides:
            posteriors = [plain_posterior(decoder.gedi, end, one.tone, reply, token) for token in tokens]
            scores = plain_guide(scores, posteriors, one.omega, one.filter_p)
        mass = (torch.tensor(scores) / (sampling.temperature * job.temperature_share)).softmax(0).cumsum(0)
        candidates = [tokens[int((mass < (1 - draw) * mass[-1]).sum())] for draw in draws]
        if tested:
            candidates = [token for token in candidates if passes(token)]
        if not candidates:
            reply.pop()
            backtracks += 1
            continue
        if candidates[0] == end:
            break
        reply.append(candidates[0])
        if len(reply) == sampling.max_tokens:
            break
    return reply, backtracks


@torch.inference_mode()
def test_a_mixed_batch_equals_the_plain_loop_for_each_job(tiny_writer, reference):
    decoder = tiny_writer.decoder
    decoder.sampling = Sampling(top_k=8, max_tokens=LENGTH, later_min_p=0.9)
    torch.manual_seed(0)
    decoder.gedi.priors.normal_()
    decoder.gedi.log_alpha.normal_()
    decoder.similarity = torch.randn(600) + 0.2
    decoder.similarity[::7] = torch.nan
    jobs = [
        Job([5, 6, 7], seed=1),
        Job([9, 40, 41, 42, 43, 44], guides=[Guide(2, 3.0, 0.0)], seed=2),
        Job([30, 31], guides=[Guide(4, 0.0, 0.6)], seed=3),
        Job([50, 51], seed=7, temperature_share=0.02),
        Job([70, 71, 72, 73], saliensim=True, seed=4),
        Job([80, 81, 82], guides=guides({"hope": 1, "polite": 1}, STRENGTHS), saliensim=True, seed=5),
        *(Job([90 + n, 91, 92], guides=guides({"fear": 2}, STRENGTHS), saliensim=True, seed=6 + n) for n in range(6)),
    ]
    fast = [(sample.tokens, sample.backtracks) for [sample] in decoder.decode(jobs)]
    assert fast == [plain_decode(decoder, tiny_writer.prompter.pieces(), reference, job) for job in jobs]
    assert any(backtracks for _, backtracks in fast[5:]), "no guided job backtracked, so rewinding went untested"


def test_each_sentence_has_its_own_opening(tiny_writer):
    stop = tiny_writer.prompter.pieces().index(".")
    history = torch.tensor([[300, 301, 302, 303, stop, 304, 305, 306]]).expand(8, -1)
    opening = tiny_writer.decoder.bans.opening(history, torch.arange(8)[:, None], 2)
    assert opening[:, 0].tolist() == [True, True, False, False, True, True, False, False]


def test_backtracking_stops_at_its_limit(tiny_writer):
    tiny_writer.decoder.similarity = torch.ones(600)
    [[sample]] = tiny_writer.decoder.decode([Job([5, 6, 7], saliensim=True)])
    assert sample.backtracks == MAX_BACKTRACKS
    assert len(sample.tokens) > UNCHECKED


def test_all_nine_tones_mix_and_only_plain_text_is_sampled(tiny_writer):
    [samples] = tiny_writer.decoder.decode([Job([5, 6, 7], 8, guides(dict.fromkeys(TONES, 2.0), STRENGTHS), True)])
    texts = {tiny_writer.prompter.decode(sample.tokens) for sample in samples}
    assert len(texts) > 1
    assert all(char.isalpha() or char in " '.,!?;:-" for text in texts for char in text)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(3, 599), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=10))
@torch.inference_mode()
def test_the_cache_survives_any_rewinds(model, reference, moves):
    cache, rows = Cache(2, 12), [[], []]
    for token, *rewinds in moves:
        rows = [[*row[: max(len(row) - rewind, 0)], token] for row, rewind in zip(rows, rewinds, strict=True)]
        logits = model(torch.tensor([[token]] * 2), torch.tensor([[len(row) - 1] for row in rows]), cache, 12)
    for row, actual in zip(rows, logits, strict=True):
        torch.testing.assert_close(actual, reference(torch.tensor([row])).logits[0, -1], atol=1e-4, rtol=0)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.floats(0, 30), st.floats(0, 0.8))
def test_the_filter_follows_the_formula_and_keeps_a_token(seed, omega, filter_p):
    generator = torch.Generator().manual_seed(seed)
    scores, posteriors = torch.randn(12, generator=generator) * 3, torch.rand(12, generator=generator).clamp(min=0.01)
    fast = guide(scores[None], posteriors.log()[None, None], torch.tensor([[omega]]), torch.tensor([[filter_p]]))[0]
    torch.testing.assert_close(fast, torch.tensor(plain_guide(scores.tolist(), posteriors.tolist(), omega, filter_p)))
    assert fast.isfinite().any()


def test_tones_apply_in_the_papers_order_and_zero_turns_one_off():
    found = guides({"detox": 1, "polite": 1, "joy": 1, "anger": 0}, STRENGTHS)
    assert [TONES[one.tone] for one in found] == ["joy", "polite", "detox"]


@pytest.mark.parametrize("tones", [{"sarcasm": 1}, {"joy": 2.5}, {"joy": -1}, {"joy": math.nan}])
def test_a_bad_tone_is_refused(tones):
    with pytest.raises(EngineError, match=r"sarcasm|strength"):
        guides(tones, STRENGTHS)
