"""A column type that is encrypted at rest."""

import json
from typing import Any
from weakref import WeakKeyDictionary

from cryptography.fernet import MultiFernet
from sqlalchemy import Dialect, LargeBinary, TypeDecorator

# A column type is shared by every database in the process, and the dialect is all it sees of the one in use.
ciphers: WeakKeyDictionary[Dialect, MultiFernet] = WeakKeyDictionary()


class Encrypted(TypeDecorator[Any]):
    """Text in Python, and a Fernet token in the database."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else ciphers[dialect].encrypt(value.encode(errors="replace"))

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else ciphers[dialect].decrypt(bytes(value)).decode()


class EncryptedJson(Encrypted):
    """As with any JSON column, assign a new value rather than change the old one in place."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return super().process_bind_param(None if value is None else json.dumps(value, ensure_ascii=False), dialect)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(super().process_result_value(value, dialect))
