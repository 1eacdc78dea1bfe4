"""The pretend GPU: its memory, its streams and graphs, and a count of all that happens on it."""

import ctypes
import weakref
from collections import Counter
from contextlib import contextmanager

import numpy as np


class Device:
    def __init__(self):
        self.reset()

    def reset(self):
        self.properties = {
            "name": b"Stand-in GPU",
            "major": 9,
            "minor": 0,
            "multiProcessorCount": 6,
            "sharedMemPerBlockOptin": 227 * 1024,
        }
        self.cards, self.card = 1, 0
        self.capacity = 8 << 30
        self.allocations = {}  # address: bytes
        self.pinned = {}
        self.counts = Counter()  # of "allocation", "synchronisation", "kernel", "upload" and "graph launch"
        self.streams = [Stream()]
        self.allocator = None

    @property
    def recording(self):
        return self.streams[-1].recording

    @property
    def free(self):
        return self.capacity - sum(self.allocations.values())

    def choose(self, card):
        assert 0 <= card < self.cards and not self.allocations, (
            "arrays stay on the card that they were made on"
        )
        self.card = card

    def allocate(self, shape, dtype):
        """Full of NaN, or of huge numbers, so that reading before writing shows."""
        if self.recording is not None and self.allocator is None:
            raise RuntimeError("a graph's temporary came from the shared pool, which will hand it out again")
        size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
        if size > self.free:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        raw = np.full(size + 256, 0xFF, np.uint8)
        memory = raw[-raw.ctypes.data % 256 :][:size]
        self.counts["allocation"] += 1
        self.allocations[memory.ctypes.data] = size
        weakref.finalize(raw, self.allocations.pop, memory.ctypes.data, None)
        return memory.view(dtype).reshape(shape)

    def enqueue(self, work, name, bytes_moved=0, kind="kernel"):
        """Runs `work` now or, during a capture, only when the graph is launched."""
        if self.recording is not None:
            self.recording.append((work, name, bytes_moved))
        else:
            self.counts[kind] += 1
            with np.errstate(all="ignore"):
                work()

    def forbid_in_capture(self, what):
        if self.recording is not None:
            raise RuntimeError(f"cudaErrorStreamCaptureUnsupported: {what} during a capture")

    def synchronize(self):
        self.forbid_in_capture("synchronising")
        self.counts["synchronisation"] += 1

    @contextmanager
    def using_allocator(self, allocator):
        previous, self.allocator = self.allocator, allocator
        try:
            yield
        finally:
            self.allocator = previous

    def empty_pinned(self, shape, dtype=float):
        self.counts["allocation"] += 1
        array = np.empty(shape, dtype)
        self.pinned[array.ctypes.data] = array
        return array


class OutOfMemoryError(MemoryError):
    pass


class MemoryPointer:
    def __init__(self, values):
        self._values = values
        self.ptr = values.ctypes.data

    def copy_from_host_async(self, mem, size):
        DEVICE.forbid_in_capture("a copy from the host")
        assert mem in DEVICE.pinned, "an asynchronous copy must come from pinned memory"
        assert self._values.flags.c_contiguous and size == self._values.nbytes == DEVICE.pinned[mem].nbytes
        DEVICE.enqueue(lambda: ctypes.memmove(self.ptr, mem, size), "upload", kind="upload")


class MemoryPool:
    def malloc(self, size):
        raise AssertionError("only its identity is used")

    def free_bytes(self):
        return 0


class Stream:
    def __init__(self, non_blocking=False):
        self._can_capture = non_blocking
        self.recording = None

    def __enter__(self):
        DEVICE.streams.append(self)
        return self

    def __exit__(self, *_):
        DEVICE.streams.pop()

    def begin_capture(self):
        assert self._can_capture and self is DEVICE.streams[-1] and self.recording is None
        self.recording = []

    def end_capture(self):
        graph, self.recording = Graph(self.recording), None
        return graph

    def synchronize(self):
        DEVICE.synchronize()


class Graph:
    """Replays what was recorded, on the arrays and with the Python numbers of that moment."""

    def __init__(self, nodes):
        self._nodes = nodes

    def launch(self):
        DEVICE.forbid_in_capture("launching a graph")
        DEVICE.counts["graph launch"] += 1
        DEVICE.last_graph = [(name, bytes_moved) for _, name, bytes_moved in self._nodes]
        with np.errstate(all="ignore"):
            for work, *_ in self._nodes:
                work()


class Event:
    done = True

    def __init__(self, disable_timing=False):
        self._timed = not disable_timing

    def record(self):
        DEVICE.forbid_in_capture("recording an event")

    def synchronize(self):
        DEVICE.synchronize()


DEVICE = Device()
