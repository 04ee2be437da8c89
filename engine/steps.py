"""Work that pauses, so that one thread can take turns among several jobs."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, None, Result]


def finish(steps: Steps[Result]) -> Result:
    """Run work that pauses, without pausing."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
