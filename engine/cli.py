"""The engine's commands, mounted by bot/cli.py. Each imports its machinery late, so that `--help` is quick."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from engine.types import DEFAULT_TONES, EngineError, EngineSettings, Kind, Sensitivity

app = typer.Typer()

File = Annotated[Path, typer.Argument(help='JSON Lines or CSV with "text" and, if wanted, "post". Use - for stdin.')]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines in place of a table.")]
Data = Annotated[Path | None, typer.Option(envvar="PARLEY_DATA", help="The folder of public corpora.")]
Level = Annotated[Sensitivity, typer.Option(case_sensitive=False, help="low flags the least, and high the most.")]


class Part(StrEnum):
    DETECTOR = "detector"
    CALIBRATION = "calibration"
    VETTER = "vetter"
    VETTING = "vetting"
    INTENTS = "intents"
    GENERATOR = "generator"
    GEDI = "gedi"
    SALIENCE = "salience"


class Subject(StrEnum):
    DETECTION = "detection"
    CONVERSATIONS = "conversations"
    REPLIES = "replies"
    TONES = "tones"
    SALIENSIM = "saliensim"
    VETTED = "vetted"
    MENTIONS = "mentions"


def _settings(context: typer.Context) -> EngineSettings:
    settings: EngineSettings = context.obj() if context.obj else EngineSettings()
    return settings


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise EngineError(f'This needs {error.name}. In Parley\'s folder, run: pip install ".[{name}]"') from error


@app.command()
def score(context: typer.Context, file: File, as_json: AsJson = False, sensitivity: Level = Sensitivity.MEDIUM) -> None:
    """Score each message in a file, by the path that the bot runs."""
    from engine.batch import print_scores

    asyncio.run(print_scores(file, _settings(context), sensitivity, as_json))


@app.command()
def reply(
    context: typer.Context,
    file: File,
    as_json: AsJson = False,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False, help="Without it, the scores choose.")] = None,
    tone: Annotated[str, typer.Option(help="Such as polite,joy=1.5 or none. Strengths run from 0 to 2.")] = ",".join(
        DEFAULT_TONES
    ),
    seed: Annotated[int | None, typer.Option(help="Makes the replies repeatable.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Give the first sample, unvetted.")] = False,
    saliensim: Annotated[bool, typer.Option(help="Steer away from ad hominem phrasing.")] = True,
) -> None:
    """Write a reply to each message in a file."""
    from engine.batch import ReplyOptions, parse_tones, print_replies

    options = ReplyOptions(kind, parse_tones(tone), seed, raw, saliensim)
    asyncio.run(print_replies(file, _settings(context), options, as_json))


@app.command()
def train(
    context: typer.Context,
    parts: Annotated[list[Part] | None, typer.Argument(help="What to train; by default, everything.")] = None,
    data: Data = None,
    rows: Annotated[Path | None, typer.Option(help="Labelled CSV or JSON Lines; none from Discord's API.")] = None,
    out: Annotated[Path, typer.Option(help="The folder to write. Set `engine.weights` to it.")] = Path("weights"),
    generator: Annotated[str, typer.Option(help="A Hugging Face causal LM, such as distilbert/distilgpt2.")] = "",
    minutes: Annotated[float | None, typer.Option(min=0.01, help="A cap on each model's training time.")] = None,
    augment: Annotated[bool, typer.Option(help="Pair responses with random posts, as the paper does.")] = True,
    posts: Annotated[bool, typer.Option(help="Let the ad hominem head read the post.")] = True,
    recipe: Annotated[Path | None, typer.Option(help="A recipe to follow in place of Parley's own.")] = None,
) -> None:
    """Train the models, or tune the detector on a server's own labelled messages. A stopped run resumes."""
    with _extra("train"):
        from engine.training.run import run_recipe
        from engine.training.workshop import Plan

        run_recipe(
            [part.value for part in parts or ()],
            Plan(_settings(context), data, rows, out, generator, minutes, augment, posts, recipe),
        )


@app.command()
def evaluate(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Your own labelled CSV or JSON Lines.")] = None,
    subject: Annotated[Subject, typer.Option(help="replies runs the three after it.")] = Subject.DETECTION,
    data: Data = None,
    split: Annotated[str, typer.Option(help="test to report, dev to choose.")] = "test",
    sensitivity: Level = Sensitivity.MEDIUM,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many rows of each set.")] = None,
    screen: Annotated[bool, typer.Option(help="Without it, the judge reads every message.")] = True,
    as_json: AsJson = False,
    peers: Annotated[bool, typer.Option(help="Measure toxic-bert and the baselines too.")] = True,
) -> None:
    """Measure detection or replies, with confidence intervals, beside baselines."""
    with _extra("train"):
        from engine.evaluation.run import run_study
        from engine.evaluation.study import Study

        study = Study(_settings(context), file, data, split, sensitivity, limit, screen, peers)
        run_study(subject.value, study, as_json)


@app.command()
def bench(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Messages to score; by default, the chat corpora's.")] = None,
    data: Data = None,
    random_weights: Annotated[bool, typer.Option("--random-weights", help="Download nothing.")] = False,
    peers: Annotated[bool, typer.Option(help="Time transformers and the papers' loop too.")] = True,
    gguf: Annotated[Path | None, typer.Option(help="The generator at Q8_0, to time with llama-bench.")] = None,
    as_json: AsJson = False,
) -> None:
    """Time Parley beside its peers, on the same inputs and threads."""
    from engine.bench.run import Bench, run_bench

    run_bench(Bench(_settings(context), file, data, random_weights, peers, gguf), as_json)


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="It has no login, so open it to a private network only.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8750,
    replicas: Annotated[int, typer.Option(min=1, help="Copies of the engine.")] = 1,
    gpus: Annotated[float, typer.Option(min=0, help="GPUs for each replica; fractions share one.")] = 0,
    ray_address: Annotated[str, typer.Option(help="A Ray cluster to join. Without it, one starts here.")] = "",
) -> None:
    """Run the engine on Ray Serve, for bots whose `engine.url` points here."""
    from engine.serving.ray_environment import private_ray

    settings = _settings(context)
    with _extra("ray"), nullcontext() if ray_address else private_ray():
        from engine.serving.ray_serve import run_server

        run_server(settings, host, port, replicas, gpus, ray_address)
