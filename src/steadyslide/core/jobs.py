"""Running one function over many items: on this machine's threads, or on a Dask cluster."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from steadyslide.core.errors import SteadyslideError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # each holds a block and the network's activations, some 260 MB
_CONNECT_SECONDS = 10


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield results in order, working only a few items ahead so that memory stays flat."""
    # A cluster job or a container may be held to some of the machine's cores.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_jobs(
    work: Callable[[Item], Result], items: Sequence[Item], scheduler: str | None
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, as it is finished."""
    if scheduler is None:
        yield from ((item, work(item)) for item in items)
        return

    from distributed import Client, KilledWorker, as_completed
    from distributed.comm import CommClosedError

    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # our errors name the cause
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise SteadyslideError(
            f"No Dask scheduler answers at {scheduler}. Start it, or leave --scheduler out."
        ) from error
    with client:
        try:
            futures = {client.submit(work, item, pure=False): item for item in items}
            for future in as_completed(futures):
                yield futures[future], future.result()
        except KilledWorker as error:
            raise SteadyslideError(
                f"Every worker died that took {futures[future]}. Give workers more memory."
            ) from error
        except Exception as error:  # which one depends on what the client was doing
            is_cut_off = isinstance(error, CancelledError | CommClosedError)
            if client.status == "running" and not is_cut_off:
                raise
            raise SteadyslideError(
                f"The Dask scheduler at {scheduler} stopped answering. Finished slides are kept: "
                "start it again and repeat the command, or leave --scheduler out."
            ) from error
