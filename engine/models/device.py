"""Chooses the device, and says what arithmetic it is good at."""

import ctypes
import platform

import torch

from engine.types import EngineError, EngineSettings


def is_auto(settings: EngineSettings) -> bool:
    return settings.device.strip().lower() == "auto"


def choose_device(settings: EngineSettings) -> torch.device:
    """Also applies the thread count, which torch holds for the whole process."""
    if settings.threads > 0:
        torch.set_num_threads(settings.threads)
    name = settings.device.strip().lower()
    if is_auto(settings):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name not in ("cpu", "cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))) or (
        name == "cuda" and not torch.cuda.is_available()
    ):
        raise EngineError(f'The device "{settings.device}" is not available here. Set `device` to "auto" or "cpu".')
    return torch.device(name)


def _cpu_has(feature: str) -> bool:
    """False on Arm, and when ATEN_CPU_CAPABILITY holds torch to AVX2."""
    check = getattr(torch.cpu, f"_is_{feature}_supported", None)
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and check is not None and bool(check())


def fast_bfloat16(device: torch.device) -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False) if device.type == "cuda" else _cpu_has("avx512_bf16")


def has_vnni() -> bool:
    return _cpu_has("vnni")


def release_memory() -> None:
    """Hand back what loading freed. glibc would otherwise keep hundreds of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
