"""Deployment settings: an optional config.toml, overridden by PARLEY_* variables."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from charset_normalizer import from_bytes
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from bot.runtime.errors import StartupError
from engine import EngineSettings

DEFAULT_PATH = Path("config.toml")
MAX_BYTES = 2**20
QUOTING = r"Text goes in straight quotes, and a Windows path in single ones: 'C:\parley'."


def _folder(path: Path) -> Path:
    if re.search(r"[\x00-\x1f]", str(path)):  # TOML reads "C:\new" as holding a line break.
        raise ValueError(f"a backslash was read as an escape. {QUOTING}")
    return path.expanduser()


Lowered = BeforeValidator(lambda value: str(value).strip().lower())
Listed = BeforeValidator(lambda value: re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value)
Secret = Annotated[SecretStr | None, BeforeValidator(lambda value: value or None)]


class Config(BaseSettings):
    """What the operator chooses. What each server's moderators choose is in the database."""

    model_config = SettingsConfigDict(
        env_prefix="PARLEY_",
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
    )

    # Not `data`: PARLEY_DATA names the training corpora.
    state_dir: Annotated[Path, AfterValidator(_folder)] = Path("data")
    database_url: Secret = None
    key: Secret = None
    """Fernet keys separated by commas, the newest first. By default one is kept in `state_dir`."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Lowered] = "info"
    privacy_url: str = Field(default="", pattern=r"^(https?://\S+)?$", max_length=512)
    purge_after_days: NonNegativeInt = 14
    """How long the records of a server outlive Parley's removal from it."""
    banter_seconds: float = Field(default=5, ge=0, le=60)
    """How long after an attack its public reply waits, for the target to show that it is play."""
    shard_count: PositiveInt | None = None
    shard_ids: Annotated[tuple[NonNegativeInt, ...] | None, NoDecode, Listed] = None
    metrics_host: str = Field(default="127.0.0.1", min_length=1)
    metrics_port: int = Field(default=9750, ge=0, le=65535)
    """Serves /metrics and /health. 0 switches them off."""
    engine: EngineSettings = EngineSettings()

    @property
    def shards(self) -> Sequence[int]:
        """The shards that this process runs."""
        return sorted(set(self.shard_ids)) if self.shard_ids else range(self.shard_count or 1)

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        if self.shard_ids is not None and not (self.shard_ids and max(self.shard_ids) < (self.shard_count or 0)):
            raise ValueError("shard_ids needs shard_count, and one or more ids below it")
        return self

    @field_validator("engine")
    @classmethod
    def _check_weights(cls, engine: EngineSettings) -> EngineSettings:
        return replace(engine, weights=engine.weights and _folder(engine.weights))

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_config(path: Path | None = None) -> Config:
    """Read `path`, or config.toml if there is one."""
    values = _read(path or DEFAULT_PATH) if path or DEFAULT_PATH.exists() else {}
    try:
        return Config(**values)
    except SettingsError as error:
        raise StartupError(f"A PARLEY_* variable cannot be read ({error}). Correct or unset it.") from None
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(problem)}" for problem in error.errors())
        raise StartupError(f"Fix these in {path or DEFAULT_PATH} or the PARLEY_* variables:\n{problems}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StartupError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or len(data) > MAX_BYTES:
        raise StartupError(f"{path} is not a text file of at most 1 MB. Save it again as plain UTF-8.")
    try:
        return tomllib.loads("\n".join(str(text).splitlines()))
    except tomllib.TOMLDecodeError as error:
        pasted = " It has non-breaking spaces: type those again." * ("\N{NO-BREAK SPACE}" in str(text))
        raise StartupError(f"{path} is not valid TOML: {error}. {QUOTING}{pasted}") from None


def _describe(problem: Any) -> str:
    # The rejected value is left out, as it may be a secret.
    name = ".".join(map(str, problem["loc"])) or "settings"
    if problem["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{name}: {problem['msg'].removeprefix('Value error, ')}"
    if "token" in name.lower():
        return f"{name}: the token belongs in the DISCORD_TOKEN variable"
    known = {setting: setting for setting in Config.model_fields}
    known |= {setting.name: f"{setting.name} under [engine]" for setting in fields(EngineSettings)}
    meant = get_close_matches(problem["loc"][-1].lower(), known, n=1)
    if meant and name == f"engine.{meant[0]}":
        return f"{name}: move {meant[0]} above the [engine] line"
    return f"{name}: no such setting" + (f". Did you mean {known[meant[0]]}?" if meant else "")
