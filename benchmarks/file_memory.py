"""Measures the peak memory of `parley score` and `parley audit` over a large DiscordChatExporter file.

python -m benchmarks.file_memory CHAT.jsonl.gz 100000 1000000
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.tables import print_table


def write_export(path: Path, texts: Sequence[str], count: int) -> None:
    start = datetime(2026, 1, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"guild": {"id": "1"}, "channel": {"id": "2", "name": "general"}, "messages": [\n')
        for number, text in enumerate(islice(cycle(texts), count)):
            at, author = start + timedelta(seconds=10 * number), {"name": f"member{number % 97}", "isBot": False}
            row = {"id": str(number), "type": "Default", "timestamp": at.isoformat(), "content": text, "author": author}
            file.write("," * bool(number) + json.dumps(row, indent=2))
        file.write("]}")


def measure(*arguments: str | Path) -> dict[str, float]:
    started = time.monotonic()
    process = subprocess.Popen([Path(sys.executable).with_name("parley"), *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"parley {arguments[0]} failed.")
    return {"Peak MB": usage.ru_maxrss // 1024, "Seconds": round(time.monotonic() - started)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chat", type=Path)
    parser.add_argument("counts", type=int, nargs="+")
    given, table = parser.parse_args(), []
    with gzip.open(given.chat, "rt", encoding="utf-8") as file:
        texts = [row["text"] for row in map(json.loads, file) if row["split"] == "test"]
    with TemporaryDirectory() as folder:
        for count in given.counts:
            write_export(path := Path(folder, "export.json"), texts, count)
            about = {"Messages": count, "File MB": path.stat().st_size >> 20}
            table.append({"Command": "score", **about, **measure("score", path, "--json")})
            table.append({"Command": "audit", **about, **measure("audit", path, "--out", path.with_suffix(".html"))})
    print_table("Large files", table)


if __name__ == "__main__":
    main()
