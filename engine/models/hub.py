"""Pretrained bases, downloaded once at a pinned revision."""

import sys
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tokenizers import BertWordPieceTokenizer, Tokenizer

from engine.types import EngineError

_FILES = [
    "config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "model*.safetensors*",
]


@dataclass(frozen=True)
class Pretrained:
    name: str
    """A hub name or a folder."""
    revision: str | None = None

    def fetch(self) -> Path:
        """The folder that holds the model. A complete cached copy needs no network."""
        if Path(self.name).is_dir():
            return Path(self.name)
        try:
            return self._cached() or self._download()
        except Exception as error:  # the hub's client raises its own, the HTTP library's and the system's errors
            raise EngineError(
                f"Could not download the model {self.name}: {first_line(error)}\n"
                "Check the name, the connection to huggingface.co and the free disk space, then start again."
            ) from error

    def _cached(self) -> Path | None:
        try:
            folder = Path(
                snapshot_download(self.name, revision=self.revision, allow_patterns=_FILES, local_files_only=True)
            )
        except LocalEntryNotFoundError:
            return None
        return folder if _complete(folder) else None

    def _download(self) -> Path:
        print(f"Downloading {self.name} (first start only)", file=sys.stderr)
        folder = Path(snapshot_download(self.name, revision=self.revision, allow_patterns=_FILES))
        if not _complete(folder):
            raise FileNotFoundError("it needs config.json, tokenizer.json and safetensors weights")
        return folder


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def damaged(folder: Path, error: Exception) -> EngineError:
    """A downloaded model's folder holds only links, so the advice names the folder that has the files too."""
    if folder.parent.name == "snapshots":
        return EngineError(f"A downloaded model is damaged: {error}. Delete {folder.parents[1]}, then start again.")
    return EngineError(f"The model in {folder} is damaged: {error}. Replace it with a whole copy.")


def open_tokenizer(folder: Path) -> Tokenizer:
    """A member's text stays text in it, even if it spells a special token."""
    try:
        if (folder / "vocab.txt").exists() and not (folder / "tokenizer.json").exists():  # as older BERTs come
            tokenizer = Tokenizer.from_str(BertWordPieceTokenizer(str(folder / "vocab.txt")).to_str())
        else:
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # the library raises nothing narrower
        raise damaged(folder, error) from error
    tokenizer.encode_special_tokens = True
    return tokenizer


def _complete(folder: Path) -> bool:
    has_tokenizer = any((folder / name).exists() for name in ("tokenizer.json", "vocab.txt"))
    return has_tokenizer and all(any(folder.glob(name)) for name in ("config.json", "model*.safetensors"))


DISTILGPT2 = Pretrained("distilbert/distilgpt2", "2290a62682d06624634c1f46a6ad5be0f47f38aa")
