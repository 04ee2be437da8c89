"""Deployment settings: an optional config.toml, overridden by PARLEY_* variables."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from bot.errors import StartupError
from engine import EngineSettings

DEFAULT_PATH = Path("config.toml")


class Config(BaseSettings):
    """What the operator chooses. What each server's moderators choose is in the database."""

    model_config = SettingsConfigDict(
        env_prefix="PARLEY_", env_nested_delimiter="_", env_nested_max_split=1, extra="forbid", frozen=True
    )

    # Not `data`: PARLEY_DATA names the training corpora.
    state_dir: Path = Path("data")
    database_url: SecretStr | None = None
    key: SecretStr | None = None
    """Fernet keys separated by commas, the newest first. By default one is kept in `state_dir`."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    privacy_url: str = Field(default="", pattern=r"^(https?://\S+)?$", max_length=512)
    purge_after_days: NonNegativeInt = 14
    """How long the records of a server outlive Parley's removal from it."""
    shard_count: PositiveInt | None = None
    shard_ids: tuple[NonNegativeInt, ...] | None = None
    engine: EngineSettings = EngineSettings()

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        if self.shard_ids is not None and not (self.shard_ids and max(self.shard_ids) < (self.shard_count or 0)):
            raise ValueError("shard_ids needs shard_count, and one or more ids below it")
        return self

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
        raise StartupError(f"A PARLEY_* variable cannot be read ({error}). Write lists as [0, 1].") from None
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(problem)}" for problem in error.errors())
        raise StartupError(f"Fix these in {path or DEFAULT_PATH} or the PARLEY_* variables:\n{problems}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StartupError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None
    except UnicodeDecodeError:
        raise StartupError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise StartupError(f"{path} is not valid TOML: {error}. Fix that line, or remove the file.") from None


def _describe(problem: Any) -> str:
    # The rejected value is left out, as it may be a secret.
    name = ".".join(map(str, problem["loc"])) or "settings"
    unknown = problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")
    return f"{name}: {'no such setting' if unknown else problem['msg']}"
