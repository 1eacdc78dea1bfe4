"""What has been found out about a GPU: the shapes that passed their check, and the fastest tiles."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cupy
import triton

from gonet.backend.convolution import ConvShape
from gonet.backend.tensor_core.launch import Call
from gonet.files import write_atomically
from gonet.machine import cache_folder

TIMED_LAUNCHES = 10


class Findings:
    """Kept on disk, for one kind of GPU and one version of the kernels and their compiler."""

    def __init__(self, device: str, capability: int) -> None:
        self.capability = capability
        digest = hashlib.sha256(f"{device} {triton.__version__} {cupy.__version__}".encode())
        for source in sorted(Path(__file__).parent.glob("*.py")):
            digest.update(source.read_bytes())
        self.path = cache_folder() / "gpu" / f"{digest.hexdigest()[:16]}.json"
        self.known: dict[str, int] = json.loads(self.path.read_bytes()) if self.path.exists() else {}

    def has_passed(self, shape: ConvShape) -> bool:
        return repr(shape) in self.known

    def record_passes(self, shapes: Iterable[ConvShape]) -> None:
        self._record(dict.fromkeys(map(repr, shapes), True))

    def fastest(self, calls: list[Call]) -> Call:
        """Timed on first use, for each doubling of the problem. Running a call again must be harmless."""
        if len(calls) == 1:
            return calls[0]
        scale = [x.bit_length() if isinstance(x, int) else x.dtype.name for x in calls[0].arguments]
        key = f"{calls[0].kernel.__name__} {calls[0].constants} {scale}"
        if key not in self.known:
            times = [milliseconds(call, self.capability) for call in calls]
            self._record({key: times.index(min(times))})
        return calls[self.known[key]]

    def _record(self, found: dict[str, int]) -> None:
        self.known |= found
        with suppress(OSError):  # with no cache to write to, the next run finds it all out again
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, json.dumps(self.known).encode())


def milliseconds(call: Call, capability: int) -> float:
    """One launch's time on the device. It is taken in a graph, as Python is slower than a small kernel."""
    call.launch(capability)
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        stream.begin_capture()
        for _ in range(TIMED_LAUNCHES):
            call.launch(capability)
        graph = stream.end_capture()
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    graph.launch()
    start.record()
    graph.launch()
    stop.record()
    stop.synchronize()
    return cupy.cuda.get_elapsed_time(start, stop) / TIMED_LAUNCHES
