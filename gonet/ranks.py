"""The processes of one job, as mpiexec or srun started them. Without a launcher, there is one."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gonet.errors import GonetError
from gonet.extras import require
from gonet.machine import allowed_cores, usable_cores

Value = TypeVar("Value")

# Open MPI's, MPICH's and Intel's, MVAPICH's, and srun's. Not SLURM_NTASKS, which a lone batch script has too.
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
SECONDS_FOR_THE_LEADER = 3.0


class Seat(NamedTuple):
    """A rank's part of its machine."""

    number: int = 0  # among the ranks there, which picks its GPU
    threads: int | None = None  # None for all that it may use


class Ranks:
    """A job of one process. Every rank of a larger one must make the same calls, in the same order."""

    rank, size, seat = 0, 1, Seat()

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def share_of(self, count: int) -> slice:
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def gathered(self, value: Value) -> list[Value]:
        """Every rank's, in order."""
        return [value]

    def from_leader(self, work: Callable[[], Value]) -> Value:
        """Only the leader does `work`. All wait for it, and get its result."""
        return work()

    def largest(self, *numbers: float) -> tuple[float, ...]:
        """Each number's maximum over the ranks."""
        return numbers

    def add_up(self, vector: np.ndarray) -> None:
        """Replaces a host array by its sum over the ranks."""

    @contextmanager
    def as_one_job(self) -> Iterator[None]:
        """In the block only the leader logs, and an error on any rank ends them all."""
        yield


class _MpiRanks(Ranks):
    def __init__(self, launched: int) -> None:
        try:
            self._mpi = mpi = require("mpi4py.MPI", f"A job of {launched} ranks")
        except (ImportError, RuntimeError) as error:
            raise GonetError(
                "mpi4py finds no MPI library: load the cluster's, or python -m pip install mpich"
            ) from error
        self._world = mpi.COMM_WORLD
        self.rank, self.size = self._world.Get_rank(), self._world.Get_size()
        if self.size != launched:
            raise GonetError(
                f"{launched} ranks were started, but MPI joined {self.size}: "
                "use the launcher of mpi4py's own MPI library, or give srun --mpi=pmix or --mpi=pmi2"
            )
        machine, own = self._world.Split_type(mpi.COMM_TYPE_SHARED), allowed_cores()
        cores = machine.allgather(own)
        sharers = sum(bool(own & theirs) for theirs in cores)  # a launcher may have bound each to its own
        self.seat = Seat(machine.Get_rank(), usable_cores(sharers))
        machine.Free()

    def gathered(self, value: Value) -> list[Value]:
        return self._world.allgather(value)

    def from_leader(self, work: Callable[[], Value]) -> Value:
        result = work() if self.is_leader else None
        waiting = self._world.Ibarrier()
        while not waiting.Test():  # MPI's own wait would spin on the cores that the leader needs
            time.sleep(0.001)
        return self._world.bcast(result)

    def largest(self, *numbers: float) -> tuple[float, ...]:
        self._world.Allreduce(self._mpi.IN_PLACE, array := np.array(numbers, float), self._mpi.MAX)
        return tuple(array.tolist())

    def add_up(self, vector: np.ndarray) -> None:
        self._world.Allreduce(self._mpi.IN_PLACE, vector)

    @contextmanager
    def as_one_job(self) -> Iterator[None]:
        log = logging.getLogger("gonet")
        usual = log.level
        log.setLevel(usual if self.is_leader else logging.WARNING)
        try:
            yield
        except BaseException as error:
            # At exit, abort the job, where MPI would wait for ranks that are waiting for this one.
            run: Any = require("mpi4py.run", "MPI")
            run.set_abort_status(error)
            if isinstance(error, Exception) and not self.is_leader:
                time.sleep(SECONDS_FOR_THE_LEADER)  # most errors strike every rank, and one telling is enough
            raise
        finally:
            log.setLevel(usual)


ALONE = Ranks()


@cache
def launched_ranks() -> Ranks:
    """Joins the job that a launcher started, unless GONET_ALONE is set. Raises GonetError."""
    sizes = (int(size) for name in SIZE_VARIABLES if (size := os.environ.get(name, "")).isdecimal())
    launched = 1 if os.environ.get("GONET_ALONE") else next(sizes, 1)
    return _MpiRanks(launched) if launched > 1 else ALONE
