"""Making members side by side: in processes on this machine, and in the other processes that torchrun started."""

import io
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import psutil
import torch
from torch import distributed

from eval.support.errors import InputError
from eval.support.files import atomic_write
from stepup.data.parallel import WORKER_ENVIRONMENT, start_worker_process, usable_cores
from stepup.experiment.member import FinishedMember, Task, make_member
from stepup.hardware import Hardware
from stepup.models.checkpoint import tensor_file

# A round of the default recipes trains this many members. Cores beyond that become threads of each member.
MEMBERS_PER_ROUND = 8
# The memory that one member may need.
WORKER_BYTES = 3e9
# On a GPU, one member runs at a time. It gets a share of the cores that still lets this many GPUs work side by side.
GPUS_PER_MACHINE = 4
ONE_AT_A_TIME = "Add --members-at-once 1, which keeps all work in one process"
CPU = torch.device("cpu")


def threads_per_member(hardware: Hardware) -> int:
    return max(1, usable_cores() // (GPUS_PER_MACHINE if hardware.is_gpu else MEMBERS_PER_ROUND))


def default_workers(hardware: Hardware, threads: int) -> int:
    """One per group of cores. A GPU, like each process of torchrun, takes one."""
    if hardware.is_gpu or hardware.world > 1:
        return 1
    return max(1, min(usable_cores() // threads, int(psutil.virtual_memory().available / WORKER_BYTES)))


class _Log(io.TextIOWrapper):
    """Several processes cannot share a terminal's progress bar, so each writes lines as it would to a log."""

    def isatty(self) -> bool:
        return False


def _start_worker(parent: int, hardware: Hardware) -> None:
    start_worker_process(parent)
    if sys.stderr.isatty():
        sys.stderr = _Log(sys.stderr.buffer, line_buffering=True)
    if hardware.is_gpu:
        torch.cuda.set_device(hardware.device)


def _send(message: object, rank: int) -> None:
    import cloudpickle  # Unlike pickle, it can carry the classes and functions of a user's recipe.

    distributed.send_object_list([cloudpickle.dumps(message)], rank, device=CPU)


def _receive(rank: int) -> Any:
    message: list[Any] = [None]
    distributed.recv_object_list(message, rank, device=CPU)
    return pickle.loads(message[0])


def serve_main_process(hardware: Hardware) -> None:
    """Under torchrun, make the members that the main process sends, until it has no more."""
    while task := _receive(0):
        try:
            fitted, last = make_member(task, hardware.alone), task.folder / "last.pt"
            _send((fitted, last.read_bytes() if task.member.steps else b""), 0)
        except InputError as error:
            _send(error, 0)


def _make_on_rank(task: Task, rank: int) -> FinishedMember:
    _send(task, rank)
    if isinstance(answer := _receive(rank), InputError):
        raise answer
    fitted, checkpoint = answer
    # The other process may be on a machine with a disk of its own.
    if checkpoint:
        with atomic_write(task.folder / "last.pt", tensor_file("checkpoint")) as stream:
            stream.write(checkpoint)
    return fitted


class Workers:
    """`local` members at once on this machine, and one in each other process of torchrun."""

    def __init__(self, hardware: Hardware, local: int) -> None:
        self.hardware, self.count = hardware, local + hardware.world - 1
        self.local, self.threads = local, ThreadPoolExecutor(hardware.world)
        self.processes: Any = None
        start_locally = self._here if self.count == 1 else self._in_process
        self.free: list[Callable[[Task], Future[FinishedMember]]] = [start_locally] * local
        self.free += [partial(self._on_rank, rank) for rank in range(1, hardware.world)]
        self.busy: dict[Future[FinishedMember], Callable[[Task], Future[FinishedMember]]] = {}

    def _here(self, task: Task) -> Future[FinishedMember]:
        done: Future[FinishedMember] = Future()
        try:
            done.set_result(make_member(task, self.hardware))
        except InputError as error:
            done.set_exception(error)
        return done

    def _in_process(self, task: Task) -> Future[FinishedMember]:
        import loky  # Its workers do not run the user's script again, so that needs no main guard.

        self.processes = self.processes or loky.ProcessPoolExecutor(
            self.local, initializer=_start_worker, initargs=(os.getpid(), self.hardware), env=WORKER_ENVIRONMENT
        )
        return self.processes.submit(make_member, task, self.hardware.alone)

    def _on_rank(self, rank: int, task: Task) -> Future[FinishedMember]:
        return self.threads.submit(_make_on_rank, task, rank)

    def start(self, task: Task) -> None:
        worker = self.free.pop()
        self.busy[worker(task)] = worker

    def next_finished(self) -> FinishedMember:
        done = wait(self.busy, return_when=FIRST_COMPLETED).done.pop()
        self.free.append(self.busy.pop(done))
        try:
            return done.result()
        except BrokenExecutor as error:
            raise InputError("a training process ended early, perhaps for lack of memory", ONE_AT_A_TIME) from error
        except pickle.PicklingError as error:
            raise InputError(
                "a recipe holds something that cannot be sent to another process", ONE_AT_A_TIME
            ) from error

    def close(self) -> None:
        if self.processes:
            self.processes.shutdown(kill_workers=True)
        self.threads.shutdown(wait=False)


@contextmanager
def others_serving(hardware: Hardware) -> Iterator[None]:
    """In the main process: the others wait for members until this block ends."""
    try:
        yield
    except InputError:
        _dismiss(hardware)
        raise
    _dismiss(hardware)


def _dismiss(hardware: Hardware) -> None:
    for rank in range(1, hardware.world):
        _send(None, rank)
