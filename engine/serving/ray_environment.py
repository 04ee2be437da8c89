"""The environment for a Ray that Parley starts itself. Ray reads it on import, and its processes inherit it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub.constants import HF_HOME

_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this is what keeps Ray's own ports on loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # By default, replicas run at a low priority, and a busy machine starves them.
    "RAY_worker_niceness": "0",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
}


@contextmanager
def private_ray() -> Iterator[None]:
    """Even with usage reports off, Ray asks the clouds' metadata addresses where it runs, unless its home folder
    holds a cluster file. So it gets a home of its own, with an empty one."""
    before = os.environ.copy()
    with TemporaryDirectory(prefix="parley-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(_DEFAULTS | before | {"HOME": home, "USERPROFILE": home, "HF_HOME": HF_HOME})
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)
