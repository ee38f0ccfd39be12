"""What runs inside a worker. It imports little, so that workers start quickly."""

import os
import pickle
import signal
import threading
import time

from fcmsim.clustering.space import Space
from fcmsim.clustering.threads import one_blas_thread
from fcmsim.common import Array, InputError
from fcmsim.montecarlo.blocks import Task
from fcmsim.version import __version__

_space: Space | None = None  # a pool's worker is sent the data once


def become_worker(space: Space | None, parent: int) -> None:
    global _space
    _space = space
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def follow_parent() -> None:  # after kill -9 nobody else would stop this process
        while os.getppid() == parent or os.name == "nt":
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def in_worker(task: Task) -> Array:
    return _run(_space, task)


def on_cluster(space: Space | None, task: bytes, version: str) -> Array:
    """The version is checked with every task, since workers may join at any time."""
    if version != __version__:
        raise InputError(f"The Dask workers need fcmsim {version}, but one has {__version__}.")
    return _run(space, pickle.loads(task))


def _run(space: Space | None, task: Task) -> Array:
    one_blas_thread()  # and never restored: other tasks may be running beside this one
    return task.run(space)
