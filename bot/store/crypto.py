"""Encryption at rest: the keys, and a column type that uses them."""

import os
from pathlib import Path
from weakref import WeakKeyDictionary

from cryptography.fernet import Fernet, MultiFernet
from sqlalchemy import Dialect, LargeBinary, TypeDecorator

from bot.config import Config
from bot.errors import StartupError

# A column type is shared by every database in the process, and the dialect is all it sees of the one in use.
ciphers: WeakKeyDictionary[Dialect, MultiFernet] = WeakKeyDictionary()


class Encrypted(TypeDecorator[str]):
    """Text in Python, and a Fernet token in the database."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else ciphers[dialect].encrypt(value.encode(errors="replace"))

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else ciphers[dialect].decrypt(bytes(value)).decode()


def key_path(config: Config) -> Path:
    return config.state_dir / "parley.key"


def load_cipher(config: Config, *, create: bool) -> MultiFernet:
    """The keys in PARLEY_KEY, or else those in the key file, which is made if `create` allows."""
    path = key_path(config)
    if config.key is None and not path.exists():
        if not create:
            raise StartupError(f"The database is encrypted, but {path} is missing. Restore it, or set PARLEY_KEY.")
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(Fernet.generate_key() + b"\n")
    try:
        keys = config.key.get_secret_value() if config.key else path.read_text()
        return MultiFernet([Fernet(key) for key in keys.replace(",", " ").split()])
    except ValueError:
        source = "PARLEY_KEY" if config.key else path
        raise StartupError(f"{source} does not hold a key. A key is 32 bytes in URL-safe base64.") from None
