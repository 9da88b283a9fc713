"""What was costly to make, kept for the next request."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Drops what was used longest ago. Threads that want the same thing make it once."""

    def __init__(self, limit: int, cost: Callable[[Value], int] = lambda _: 1) -> None:
        self._limit, self._cost, self._lock = limit, cost, Lock()
        self._made = OrderedDict[Hashable, Value]()
        self._making: dict[Hashable, Future[Value]] = {}
        self.total = 0

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        own = Future[Value]()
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

    def _keep(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            self._made[key] = value
            self.total += self._cost(value)
            while self.total > self._limit:
                self.total -= self._cost(self._made.popitem(last=False)[1])
        return value
