"""The promises of docs/architecture.md that import-linter cannot hold."""

import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
ROW = (
    """    SPAM = "spam", Traits("spam", 5, "#F0E442", ("spam",), switch="spam", safety=Safety("No spam, please."))\n"""
)
PROBE = """
from collections import Counter
from bot.commands.settings import detector
from bot.rules import policy
from bot.rules.settings import GuildSettings
from bot.rules.states import Status
from bot.store.reports import Stats
from bot.store.tables import Incident
from bot.views import cards, stats
from engine import Category, Kind, Message, ReplyRequest
from engine.detection.calibration import Calibration
from engine.detection.loading import lacks
from engine.detection.outputs import SERVED
from engine.generation.fixed_lines import fixed_line
from engine.models.folders import open_model

model, settings = open_model("detector"), GuildSettings(log_channel_id=1)
scores = Calibration.of(model.manifest["thresholds"]).scores([9.0 if head == "spam" else -9.0 for head in SERVED])
finding = policy.assess(scores, settings.rules())
print(cards.headline(Incident(category=finding.category, risks=list(finding.risks))))
print(policy.assess(scores, settings.replace_in(None, checks={"spam": False}).rules()))
print("spam" in [choice.value for choice in detector.parameters[0].choices])
print(stats.describe_stats(Stats(by_status=Counter({(Category.SPAM, Status.OPEN): 1}))).splitlines()[1])
print(fixed_line(ReplyRequest(Message(""), Kind.CHAT), scores.risks[0]).text)
print(next(one for one in lacks(model) if "spam" in one).split(",")[0])
"""


def test_no_imports_run_in_a_circle_even_for_types():
    graph = grimp.build_graph("bot", "engine", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports)


def test_a_new_category_is_one_row(tmp_path):
    shutil.copytree(ROOT / "engine", tmp_path / "engine", ignore=shutil.ignore_patterns("data", "*.safetensors"))
    table = tmp_path / "engine/categories.py"
    table.write_text(table.read_text().replace("    # fmt: on\n", ROW))
    printed = subprocess.check_output([sys.executable, "-c", PROBE], cwd=tmp_path, text=True)
    assert printed.splitlines() == [
        "Possible spam",
        "None",
        "True",
        "- **Spam**: 1; none reviewed yet",
        "No spam, please.",
        "The detector's weights have no head for spam",
    ]
