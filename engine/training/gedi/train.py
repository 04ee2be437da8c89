"""Trains the GeDi with the paper's loss, for any generator's tokenizer and embeddings."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional

from engine.corpora import Corpora
from engine.detection.windows import length_batches, pad
from engine.generation.gedi import VOCABULARY, WIDTH, WITH, WITHOUT, GeDi, reduce_embeddings
from engine.generation.prompt import Prompter
from engine.models.files import GEDI, save_part
from engine.tables import report
from engine.training.loop import Outcome, fit
from engine.training.tones import toned_texts
from engine.training.workshop import Workshop
from engine.types import TONES

GENERATIVE_SHARE = 0.8
_PUBLIC_ROWS, _REPLY_ROWS = 120, 450
"""Rows of each class of each tone in an epoch. Both classes get the same mix, so that style says nothing."""
Pools = dict[tuple[int, int, bool], list[list[int]]]
"""Token rows by tone, class, and whether they are Parley's own replies."""
Batch = list[tuple[list[int], int, int]]


def tone_pools(corpora: Corpora, prompter: Prompter, split: str) -> Pools:
    pools: Pools = defaultdict(list)
    for toned in toned_texts(corpora, split):
        text = toned.text.replace("\u2019", "'").encode("ascii", "ignore").decode().strip()
        tokens = prompter.reply(text[:1].upper() + text[1:])
        for tone, has in toned.tones.items():
            pools[TONES.index(tone), WITH if has else WITHOUT, toned.is_reply].append(tokens)
    return dict(pools)


def principal_axes(embeddings: torch.Tensor, pools: Pools) -> tuple[torch.Tensor, torch.Tensor]:
    """The centre and scaled axes of the tokens in use, at the precision in which they are stored."""
    used = embeddings[sorted({token for rows in pools.values() for row in rows for token in row})].float()
    centre = used.mean(0)
    variances, axes = torch.linalg.eigh(torch.cov(used.T))
    scaled = axes[:, -WIDTH:] / (variances[-WIDTH:] * variances[-WIDTH:].median()) ** 0.25
    return centre.half().float(), (0.3 * scaled).half().float()


def margins_and_loss(gedi: GeDi, batch: Batch, end: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's log P(WITH | text), and λ·L_g + (1 - λ)·L_d."""
    device = gedi.bias.device
    targets = pad([row for row, _, _ in batch], device, -1)
    tones, truths = torch.tensor([[tone, truth] for _, tone, truth in batch], device=device).T
    real = targets >= 0
    inputs = functional.pad(targets[:, :-1].clamp(min=0), (1, 0), value=end)
    positions = torch.arange(inputs.shape[1], device=device).expand_as(inputs)
    log_p = gedi(inputs, positions, tones[:, None], None, inputs.shape[1])[:, 0]
    picked = log_p.gather(3, gedi.classes[targets][:, None, :, None].expand(-1, 2, -1, -1))[..., 0]
    means = (picked * real[:, None]).sum(2) / real.sum(1, keepdim=True)
    class_logits = gedi.log_alpha.exp()[tones, None] * means + gedi.priors[tones]
    generative = -means.gather(1, truths[:, None]).mean()
    loss = GENERATIVE_SHARE * generative + (1 - GENERATIVE_SHARE) * functional.cross_entropy(class_logits, truths)
    return class_logits.log_softmax(1)[:, WITH], loss


def _draw(pools: Pools, budget: int, share: float = 1.0) -> list[Batch]:
    rows: Batch = []
    for (tone, truth, is_reply), pool in pools.items():
        count = int(share * (_REPLY_ROWS if is_reply else _PUBLIC_ROWS))
        rows += [(row, tone, truth) for row in random.sample(pool, min(count, len(pool)))]
    random.shuffle(rows)
    batches = [[rows[index] for index in batch] for batch in length_batches([len(row[0]) for row in rows], budget)]
    return random.sample(batches, len(batches))


def _dev_score(gedi: GeDi, batches: Sequence[Batch], end: int) -> float:
    seen = defaultdict(list)
    losses = []
    for batch in batches:
        posteriors, loss = margins_and_loss(gedi, batch, end)
        losses.append(loss.item())
        for (_, tone, truth), posterior in zip(batch, posteriors.tolist(), strict=True):
            seen[TONES[tone]].append((truth == WITH, posterior))
    both = {tone: rows for tone, rows in seen.items() if len({truth for truth, _ in rows}) > 1}
    scores = {tone: roc_auc_score(*zip(*rows, strict=True)) for tone, rows in sorted(both.items())}
    report(f"  dev loss {sum(losses) / len(losses):.3f}, AUC " + ", ".join(f"{k} {v:.2f}" for k, v in scores.items()))
    return float(sum(scores.values()) / len(scores) - 0.1 * sum(losses) / len(losses))


def train_gedi(shop: Workshop) -> Outcome:
    prompter, embeddings = shop.generator()
    embeddings, budget = embeddings.to(shop.device), shop.stage.batch_tokens
    train, dev = (tone_pools(shop.corpora, prompter, split) for split in ("train", "dev"))
    centre, axes = principal_axes(embeddings, train)
    counts = Counter(token for _ in range(4) for batch in _draw(train, budget) for row, _, _ in batch for token in row)
    vocabulary, frequencies = zip(*counts.most_common(VOCABULARY), strict=True)
    gedi = GeDi(reduce_embeddings(embeddings, centre, axes), torch.tensor(vocabulary), dropout=0.1).to(
        embeddings.device
    )
    with torch.no_grad():
        gedi.bias.copy_(torch.tensor([*frequencies, counts.total() - sum(frequencies) + 1.0]).log().log_softmax(0))
        # The paper starts alpha at 1, and needs far more steps than these to grow it.
        gedi.log_alpha.fill_(2.0)
    dev_batches = _draw(dev, budget, 0.12)
    outcome = fit(
        gedi,
        shop.course,
        lambda: _draw(train, budget),
        lambda batch: margins_and_loss(gedi, batch, prompter.end)[1],
        lambda: _dev_score(gedi, dev_batches, prompter.end),
    )
    save_part(shop.draft.paths[GEDI], {**gedi.state_dict(), "centre": centre, "axes": axes}, {"vocabulary": vocabulary})
    shop.draft.manifest["heads"] = list(TONES)
    return outcome
