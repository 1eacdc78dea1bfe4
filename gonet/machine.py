"""What this process may use of the machine: its cores, its memory and a cache folder."""

import math
import os
import re
import sys
from pathlib import Path

from gonet.errors import GonetError

CGROUP_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")
CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores(sharers: int = 1) -> int:
    """GONET_THREADS, or else an even share of the cores that affinity and a container's quota leave."""
    if setting := os.environ.get("GONET_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise GonetError(f"GONET_THREADS is {setting!r}: set it to a whole number from 1, or unset it")
        return int(setting)
    cores = len(allowed_cores())
    if CGROUP_CPU_LIMIT.exists():
        quota, period = CGROUP_CPU_LIMIT.read_text().split()
        if quota != "max":
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return max(1, cores // sharers)


def free_memory() -> int | None:
    """Bytes left to this process by the machine, its container and its own limit. Only Linux tells."""
    if sys.platform != "linux":
        return None
    import resource

    facts = Path("/proc/meminfo").read_text() + Path("/proc/self/status").read_text()
    size = {name: int(kilobytes) * 1024 for name, kilobytes in re.findall(r"(\w+):\s+(\d+) kB", facts)}
    room = [size["MemAvailable"]]
    if CGROUP_MEMORY_LIMIT.exists() and (limit := CGROUP_MEMORY_LIMIT.read_text().strip()) != "max":
        room.append(int(limit) - size.get("RssAnon", 0))
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(address_space - size["VmSize"])
    return min(room)


def cache_folder() -> Path:
    """GONET_CACHE, or else gonet's folder in the user's cache. All of it can be made again."""
    if setting := os.environ.get("GONET_CACHE"):
        return Path(setting)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gonet"
