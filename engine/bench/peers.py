"""What Parley is timed against: transformers as it is commonly used, the papers' loop, and llama.cpp."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, GPT2Config, GPT2LMHeadModel

from engine.bench.timing import Timing, chunks, timed
from engine.generation.gedi import guide
from engine.types import EngineError, Message

Prompts = Sequence[Sequence[int]]
_PIPELINE_BATCH = 32


def pipeline(folder: Path, messages: Sequence[Message], device: torch.device) -> Timing:
    """One float32 classifier on the text alone, which is less work than Parley's pair and text."""
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>")
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
    classify = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device=device)

    def work(batch: Sequence[Message]) -> int:
        return len(classify([one.text for one in batch], batch_size=_PIPELINE_BATCH, truncation=True, max_length=128))

    return timed(work, chunks(messages, _PIPELINE_BATCH))


def _generator(folder: Path, dtype: torch.dtype, device: torch.device) -> Any:
    model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    return model.to(device).eval()


def generate(folder: Path, prompts: Prompts, tokens: int, dtype: torch.dtype, device: torch.device) -> Timing:
    model = _generator(folder, dtype, device)

    def work(prompt: Sequence[int]) -> int:
        inputs = torch.tensor([prompt], device=device)
        output = model.generate(inputs, do_sample=True, top_k=40, min_new_tokens=tokens, max_new_tokens=tokens)
        return len(output[0].tolist()) - len(prompt)

    return timed(work, prompts)


@torch.inference_mode()
def uncached_loop(folder: Path, prompts: Prompts, tokens: int, tones: int, device: torch.device) -> Timing:
    """As in the CounterGeDi program: float32, no cache, and for each tone two rows through a GPT-2 small.

    That GPT-2 has random weights here, which cost the same time.
    """
    model = _generator(folder, torch.float32, device)
    gedi: Any = GPT2LMHeadModel(GPT2Config.from_dict({"vocab_size": model.config.vocab_size}))
    gedi.to(device).eval()
    omega, filter_p = torch.tensor([[[1.0]], [[0.8]]], device=device)

    def work(job: tuple[Sequence[int], int]) -> int:
        prompt, count = job
        reply: list[int] = []
        for _ in range(count):
            scores = model(torch.tensor([[*prompt, *reply]], device=device), use_cache=False).logits[:, -1]
            for _ in range(tones):
                coded = torch.tensor([[3, *reply], [4, *reply]], device=device)
                log_p = gedi(coded, use_cache=False).logits[:, -1].log_softmax(-1)
                scores = guide(scores, (log_p / coded.shape[1]).log_softmax(0)[None, :1], omega, filter_p)
            reply.append(int(scores.softmax(-1).multinomial(1)))
        return count

    timing = timed(work, [(prompts[0], 1), *((prompt, tokens) for prompt in prompts)])
    return Timing(timing.seconds[1:], timing.units[1:])


def llama_cpp(gguf: Path, prompt: int, tokens: int) -> Timing:
    if not shutil.which("llama-bench") or not gguf.is_file():
        raise EngineError("--gguf needs that file, and llama.cpp's llama-bench on the PATH.")
    options = ["-p", "0", "-n", "0", "-pg", f"{prompt},{tokens}", "-t", str(torch.get_num_threads()), "-r", "12"]
    done = subprocess.run(["llama-bench", "-m", gguf, *options, "-o", "json"], capture_output=True, text=True)
    if done.returncode:
        raise EngineError(f"llama-bench could not run {gguf}: {done.stderr.strip()[-200:]}")
    seconds = [nanoseconds / 1e9 for nanoseconds in json.loads(done.stdout)[0]["samples_ns"]]
    return Timing(seconds, [tokens] * len(seconds))
