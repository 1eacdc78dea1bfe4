"""Lets Ctrl-C and SIGTERM wait for the end of a step, where the run can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields a list that collects the signals. When the block ends, the first takes its usual course.

    A second Ctrl-C does not wait. A second SIGTERM does, as schedulers often send one to each process twice.
    """
    received: list[int] = []

    def defer(number: int, frame: FrameType | None) -> None:
        if received and number == signal.SIGINT:
            received.clear()
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may handle signals
    handled = [
        n for n in STOP_SIGNALS if in_main_thread and signal.getsignal(n) not in (signal.SIG_IGN, None)
    ]
    usual = {number: signal.signal(number, defer) for number in handled}
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
