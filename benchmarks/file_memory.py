"""Measures the peak memory of `parley score` and `parley audit` over a large DiscordChatExporter file.

python -m benchmarks.file_memory 100000 1000000

The messages are numbered calm lines, with an insult among each thousand. Real chat would keep the judge busy for hours.
"""

import argparse
import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.tables import print_table


def write_export(path: Path, count: int) -> None:
    start = datetime(2026, 1, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"guild": {"id": "1"}, "channel": {"id": "2", "name": "general"}, "messages": [\n')
        for number in range(count):
            text = f"thanks, build {number} works now" if number % 1000 else "you are an idiot"
            at, author = start + timedelta(seconds=10 * number), {"name": f"member{number % 97}", "isBot": False}
            row = {"id": str(number), "type": "Default", "timestamp": at.isoformat(), "content": text, "author": author}
            file.write("," * bool(number) + json.dumps(row, indent=2))
        file.write("]}")


def measure(*arguments: str | Path) -> dict[str, float]:
    process = subprocess.Popen([Path(sys.executable).with_name("parley"), *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"parley {arguments[0]} failed.")
    return {"Peak MB": usage.ru_maxrss // 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+")
    given, table = parser.parse_args(), []
    with TemporaryDirectory() as folder:
        for count in given.counts:
            write_export(path := Path(folder, "export.json"), count)
            about = {"Messages": count, "File MB": path.stat().st_size >> 20}
            table.append({"Command": "score", **about, **measure("score", path, "--json")})
            table.append({"Command": "audit", **about, **measure("audit", path, "--out", path.with_suffix(".html"))})
    print_table("Large files", table)


if __name__ == "__main__":
    main()
