"""The encryption keys: where they are kept, proving that they fit, and changing them.

The database holds a proof for each key that has written to it, so a missing key is found at start.
"""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import BigInteger, Connection, LargeBinary, bindparam, column, delete, insert, select, table, update

from bot.runtime.config import Config
from bot.runtime.errors import StartupError
from bot.store.crypto import Encrypted
from bot.store.tables import Meta, Stored

PROOFS = "key_check"
BATCH = 1000


def key_path(config: Config) -> Path:
    return config.state_dir / "parley.key"


def fitting_keys(connection: Connection, config: Config) -> list[Fernet]:
    """The keys, the newest first, once they are known to open everything. A new database gets a new key."""
    proofs, path = _proofs(connection), key_path(config)
    if config.key is None and not path.exists():
        if proofs:
            raise StartupError(f"The data is encrypted, but {path} is missing. Put it back, or set PARLEY_KEY.")
        add_key(config)
    source = "PARLEY_KEY" if config.key else path
    try:
        keys = [Fernet(key) for key in _read(config).replace(",", " ").split()]
        cipher = MultiFernet(keys)
    except OSError as error:
        raise StartupError(f"Cannot read {path}: {error.strerror}. Check its owner and permissions.") from None
    except ValueError:
        raise StartupError(f"{source} does not hold a key. A key is 32 bytes in URL-safe base64.") from None
    if not all(_opens(cipher, proof) for proof in proofs):
        raise StartupError(f"The key in {source} does not open this data. Use the key or keys that wrote it.")
    return keys


def unlock(connection: Connection, config: Config) -> MultiFernet:
    """The cipher to read and write with, after recording that its newest key is now needed."""
    keys, proofs = fitting_keys(connection, config), _proofs(connection)
    if not any(_opens(keys[0], proof) for proof in proofs):
        _save_proofs(connection, keys[0], proofs)
    return MultiFernet(keys)


def add_key(config: Config) -> None:
    """Put a new key at the top of the key file. The file is whole, and on the disk, before the key is used."""
    path = key_path(config)
    draft, older = path.with_suffix(".part"), _read(config) if path.exists() else ""
    try:
        draft.touch(0o600)
        with draft.open("w") as file:
            print(Fernet.generate_key().decode(), *older.split(), sep="\n", file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StartupError(f"Cannot write {path}: {error.strerror}. Check the disk and `state_dir`.") from None


def rotate(connection: Connection, config: Config) -> tuple[int, list[str]]:
    """Encrypt everything again under a new key. Gives the number of rows, and the places of damaged values."""
    if len(fitting_keys(connection, config)) == 1 and config.key:
        raise StartupError("Set PARLEY_KEY to a new key, a comma and the present key, then run this again.")
    if config.key is None:
        add_key(config)
    keys, count, damaged = fitting_keys(connection, config), 0, list[str]()
    cipher = MultiFernet(keys)
    for typed in Stored.metadata.sorted_tables:
        names = [one.name for one in typed.columns if isinstance(one.type, Encrypted)]
        if not names:
            continue
        raw = table(typed.name, column("id", BigInteger), *(column(name, LargeBinary) for name in names))
        page, last = select(raw.c.id.label("row"), *(raw.c[name] for name in names)).order_by(raw.c.id).limit(BATCH), 0
        while rows := [dict(row) for row in connection.execute(page.where(raw.c.id > last)).mappings()]:
            for row, name in product(rows, names):
                try:
                    row[name] = row[name] and cipher.rotate(row[name])
                except (InvalidToken, TypeError, ValueError):  # It stays as it is, and holds up none of the rest.
                    damaged.append(f"{typed.name}.{name} with id {row['row']}")
                    row[name] = row[name] if isinstance(row[name], bytes) else str(row[name]).encode()
            connection.execute(update(raw).where(raw.c.id == bindparam("row")), rows)
            count, last = count + len(rows), rows[-1]["row"]
    _save_proofs(connection, keys[0])
    return count, damaged


def _read(config: Config) -> str:
    return config.key.get_secret_value() if config.key else key_path(config).read_text(encoding="utf-8-sig")


def _opens(cipher: Fernet | MultiFernet, proof: str) -> bool:
    try:
        return bool(cipher.decrypt(proof))
    except InvalidToken:
        return False


def _proofs(connection: Connection) -> list[str]:
    return (connection.scalar(select(Meta.value).where(Meta.name == PROOFS)) or "").split()


def _save_proofs(connection: Connection, key: Fernet, others: Sequence[str] = ()) -> None:
    connection.execute(delete(Meta).where(Meta.name == PROOFS))
    connection.execute(insert(Meta).values(name=PROOFS, value=" ".join([key.encrypt(b"parley").decode(), *others])))
