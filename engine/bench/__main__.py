"""The benchmark with random weights, for a machine that has neither the bot's libraries nor a network."""

from engine.bench.run import Bench, run_bench
from engine.types import EngineSettings

run_bench(Bench(EngineSettings(), random_weights=True), as_json=False)
