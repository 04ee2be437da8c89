"""A PostgreSQL server of the tests' own."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from tests.support.rig.process import free_port


def find_programs() -> Path | None:
    """The server's folder of programs: on the PATH, or where Debian keeps it."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, programs: Path, folder: Path) -> None:
        self._programs, self._folder, self._port = programs, folder, free_port()
        self._user: dict[str, Any] = {}
        if os.geteuid() == 0:  # The server refuses to run as root.
            shutil.chown(folder, "nobody")
            self._user = {"user": "nobody"}
        self._run("initdb", "--pgdata=.", "--username=parley", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def start(self) -> None:
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--pgdata=.", "--log=server.log", f"--options={options}")

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--pgdata=.", "--mode=fast")

    def new_database(self) -> str:
        """The URL of an empty database, which replaces the last one."""
        server = ("--host=127.0.0.1", f"--port={self._port}", "--username=parley")
        self._run("dropdb", *server, "--if-exists", "--force", "parley")
        self._run("createdb", *server, "parley")
        return f"postgresql://parley:database-password@127.0.0.1:{self._port}/parley"

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self._programs / program), *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr
