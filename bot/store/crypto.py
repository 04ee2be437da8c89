"""A column type that is encrypted at rest."""

from weakref import WeakKeyDictionary

from cryptography.fernet import MultiFernet
from sqlalchemy import Dialect, LargeBinary, TypeDecorator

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
