"""A lock between processes that the system releases when its holder dies."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gonet.errors import GonetError

logger = logging.getLogger(__name__)

LOCK_FILE = ".lock"

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _try_lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Be the only writer of `folder`. If there is another, wait for it or else raise GonetError."""
    with (folder / LOCK_FILE).open("ab") as file:
        announced = False
        while True:
            try:
                _try_lock(file.fileno())
                break
            except (BlockingIOError, PermissionError):
                if not wait:
                    raise GonetError(
                        f"another process is writing {folder}: let it finish, or choose another folder"
                    ) from None
                if not announced:
                    logger.info("Waiting for another process that is using %s", folder)
                    announced = True
                time.sleep(0.1)
        yield
