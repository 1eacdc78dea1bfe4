"""What this process may use of the machine: its cores and a cache folder."""

import math
import os
from pathlib import Path

from gonet.errors import GonetError

CGROUP_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """GONET_THREADS, or else the cores left to this process by its affinity and its container's quota."""
    if setting := os.environ.get("GONET_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise GonetError(f"GONET_THREADS is {setting!r}: set it to a whole number from 1, or unset it")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if CGROUP_CPU_LIMIT.exists():
        quota, period = CGROUP_CPU_LIMIT.read_text().split()
        if quota != "max":
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def cache_folder() -> Path:
    """GONET_CACHE, or else gonet's folder in the user's cache. All of it can be made again."""
    if setting := os.environ.get("GONET_CACHE"):
        return Path(setting)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gonet"
