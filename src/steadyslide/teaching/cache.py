"""Arrays that were costly to make."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import Any

from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


class ArrayCache:
    """Drops what was used longest ago. Threads that want the same thing make it once."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self.bytes, self._lock = max_bytes, 0, Lock()
        self._made = OrderedDict[Hashable, Arrays]()
        self._making: dict[Hashable, Future[Arrays]] = {}

    def get(self, key: Hashable, make: Callable[[], Arrays]) -> Arrays:
        own = Future[Arrays]()
        with self._lock:
            if key in self._made:
                self._made.move_to_end(key)
                return self._made[key]
            making = self._making.setdefault(key, own)
        if making is own:
            try:
                own.set_result(self._keep(key, make()))
            except BaseException as error:
                own.set_exception(error)
            finally:
                del self._making[key]
        return making.result()

    def _keep(self, key: Hashable, arrays: Arrays) -> Arrays:
        with self._lock:
            self._made[key] = arrays
            self.bytes += sum(one.nbytes for one in arrays)
            while self.bytes > self._max_bytes:
                self.bytes -= sum(one.nbytes for one in self._made.popitem(last=False)[1])
        return arrays
