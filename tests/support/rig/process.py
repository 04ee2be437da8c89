"""A real `parley` process, and what an operator can see of it."""

import asyncio
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.support.rig.waiting import PATIENCE_SECONDS, until


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port


class Process:
    def __init__(self, process: asyncio.subprocess.Process, port: int) -> None:
        self.pid, self.port = process.pid, port
        self.output = ""
        """Standard output and standard error, so far."""
        self._process = process
        self._reader = asyncio.create_task(self._read())

    async def _read(self) -> None:
        assert self._process.stdout
        while chunk := await self._process.stdout.read(2**16):
            self.output += chunk.decode(errors="replace")

    async def until(self, condition: Callable[[], Any], patience: float = PATIENCE_SECONDS) -> Any:
        """Wait for something that this process should bring about, but not once it has ended."""

        def checked() -> Any:
            assert not self._reader.done(), f"Parley has exited:\n{self.output}"
            return condition()

        return await until(checked, patience)

    async def says(self, text: str, patience: float = PATIENCE_SECONDS) -> None:
        await self.until(lambda: text in self.output, patience)

    async def exit_status(self, patience: float = PATIENCE_SECONDS) -> int:
        async with asyncio.timeout(patience):
            await asyncio.shield(self._reader)
            return await self._process.wait()

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            self._process.send_signal(number)

    async def stop(self, number: int = signal.SIGTERM) -> int:
        self.send(number)
        return await self.exit_status()

    async def kill(self) -> None:
        await self.stop(signal.SIGKILL)

    async def get(self, path: str) -> tuple[int, str]:
        async with aiohttp.request("GET", f"http://127.0.0.1:{self.port}{path}") as response:
            return response.status, await response.text()

    async def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        lines = [line for line in (await self.get("/metrics"))[1].splitlines() if line.startswith(name)]
        samples = (sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    async def reaches(self, least: float, name: str, **labels: str) -> None:
        async def reached() -> bool:
            return await self.metric(name, **labels) >= least

        await self.until(reached)

    async def runs_again(self, job: str, times: int = 1) -> None:
        """Wait until a scheduled job has run from start to end."""
        await self.reaches(await self.metric("parley_jobs_total", job=job) + times + 1, "parley_jobs_total", job=job)
