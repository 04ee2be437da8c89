"""config.toml as people save it, and the variables that override it."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from bot.runtime.config import MAX_BYTES, Config, load_config
from bot.runtime.errors import StartupError
from engine import EngineSettings
from tests.support.rig.deployment import ROOT

CLEAN = '# Café server\nstate_dir = "données"\nlog_level = "debug"\n\n[engine]\nthreads = 2\n'


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def load(saved: str | bytes) -> Config:
    Path("config.toml").write_bytes(saved.encode() if isinstance(saved, str) else saved)
    return load_config()


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\t").strip(),
        CLEAN.replace("debug", "DEBUG ").replace("2", '"2"'),
    ],
)
def test_any_editors_file_gives_the_clean_files_settings(saved: str | bytes) -> None:
    assert load(saved) == Config(state_dir=Path("données"), log_level="debug", engine=EngineSettings(threads=2))


@pytest.mark.parametrize(
    ("saved", "told"),
    [
        ("log_level = “debug”", "line 1.*straight quotes"),
        ('log_level =\N{NO-BREAK SPACE}"debug"', "non-breaking spaces"),
        (r'state_dir = "C:\parley"', "Windows path"),
        (r'state_dir = "C:\new\bot"', "state_dir: a backslash"),
        ('[engine]\nweights = "C:\\trained"', "engine: a backslash"),
        ('log_level = "loud"', "log_level: .*'debug', 'info'"),
        ("metrics_port = 70000", "metrics_port: .*65535"),
        ('device = "cpu"', r"device under \[engine\]"),
        ("[engine]\nmetrics_port = 1", r"move metrics_port above the \[engine\] line"),
        ("[engine]\nthread = 1", "Did you mean threads"),
        ('discord_token = "hunter2"', "belongs in the DISCORD_TOKEN variable"),
        ('databse_url = "postgresql://parley:hunter2@localhost/parley"', "Did you mean database_url"),
        ("shard_ids = [0]", "shard_ids needs shard_count"),
        ("shard_count = 2\nshard_ids = [2]", "ids below it"),
        pytest.param("#" * (MAX_BYTES + 1), "at most 1 MB", id="huge"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_repeated(saved: str, told: str) -> None:
    with pytest.raises(StartupError, match=told) as raised:
        load(saved)
    assert "config.toml" in str(raised.value) and "hunter2" not in str(raised.value)


def test_the_default_file_may_be_absent_and_a_named_one_may_not() -> None:
    assert load_config() == Config()
    with pytest.raises(StartupError, match=r"Cannot read other\.toml"):
        load_config(Path("other.toml"))


def test_variables_override_the_file_one_setting_at_a_time(monkeypatch: pytest.MonkeyPatch) -> None:
    variables = {"STATE_DIR": "~/parley", "ENGINE_DEVICE": "cpu", "LOG_LEVEL": "", "DATA": "corpora", "KILLS": "9"}
    for name, value in variables.items():
        monkeypatch.setenv(f"PARLEY_{name}", value)
    engine = EngineSettings(device="cpu", threads=2)
    assert load(CLEAN) == Config.model_construct(state_dir=Path.home() / "parley", log_level="debug", engine=engine)


@pytest.mark.parametrize(("typed", "shards"), [("[0, 1]", [0, 1]), ("0,1", [0, 1]), ("2 3", [2, 3]), ("3", [3])])
def test_shard_ids_are_read_as_people_type_them(typed: str, shards: list[int], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PARLEY_SHARD_IDS", typed)
    assert load("shard_count = 4").shards == shards


def test_the_sample_file_changes_nothing_and_shows_every_setting_validly() -> None:
    sample = (ROOT / "config.toml").read_text()
    assert load(sample) == Config()

    shown = set(re.findall(r"^# (\w+) = ", sample, re.MULTILINE))
    assert shown == {*Config.model_fields, *(field.name for field in fields(EngineSettings))} - {"engine", "key"}
    assert load(re.sub(r"^# (?=\w+ = )", "", sample, flags=re.MULTILINE)).shards == [0, 1]
